"""Time reading a network in each format, beside pyAgrum on the same file and beside our BIF reader."""

import math
import tempfile
from functools import partial
from pathlib import Path

import common
import pyagrum

import dslbn
from dslbn import formats

PYAGRUM_READS = (".bif", ".bifxml", ".net", ".xdsl", ".uai")


def best_time(call: partial[object]) -> float:
    """In a process of its own, after a first call that imports what it needs."""
    return common.isolated(partial(common.best_time, call, 4), seconds=30) or math.inf


def compare(name: str, source: Path, folder: Path) -> None:
    network = formats.read(source).network
    times = {}
    for suffix in (*PYAGRUM_READS, ".dsc", ".bn"):
        path = folder / f"{name}{suffix}"
        formats.write(network, path)
        ours = times[suffix] = best_time(partial(dslbn.load, path))
        peer = best_time(partial(pyagrum.loadBN, str(path))) if suffix in PYAGRUM_READS else math.inf
        cells = map(common.format_ratio, (peer / ours, ours / times[".bif"]))
        shown = common.format_seconds(peer) if suffix in PYAGRUM_READS else ""
        common.print_row(name, suffix, common.format_seconds(ours), shown, *cells)
    for label, text in (
        (".bn with a query", f"{path.read_text()}query loglik"),
        (".bn imported", f'import "{path.name}"'),
    ):
        (folder / "main.bn").write_text(text)
        ours = best_time(partial(dslbn.load, folder / "main.bn"))
        common.print_row(
            name, label, common.format_seconds(ours), "", "", common.format_ratio(ours / times[".bif"])
        )


def main() -> None:
    arguments = common.parser(__doc__, ["munin", "diabetes"]).parse_args()
    common.use_one_core()
    common.print_header("Network", "Format", "dslbn", "pyAgrum", "Faster by", "Time against BIF")
    with tempfile.TemporaryDirectory() as folder:
        for name, source in common.network_files(arguments).items():
            compare(name, source, Path(folder))


if __name__ == "__main__":
    main()
