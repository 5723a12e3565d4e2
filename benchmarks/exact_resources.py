"""The exact engine's whole command and peak memory beside pyAgrum's, its threads and limits, and UAI.

For `--parts uai`, `--networks` is a folder of `.uai` files with their `.evid`.
"""

import argparse
import ctypes
import gzip
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import common
import numpy as np
from common import format_ratio, format_seconds, print_header, print_row
from exact import NETWORKS

import dslbn

LIMITS = (4, 8, 16, 32)  # megabytes

AGRUM_SCRIPT = """
import sys, pyagrum
pyagrum.setNumberOfThreads(1)
net = pyagrum.loadBN(sys.argv[1])
engine = pyagrum.LazyPropagation(net)
engine.makeInference()
for node in net.nodes():
    print(net.variable(node).name(), engine.posterior(node).tolist())
"""

# A child's `ru_maxrss` starts from its parent's, so each command is started by a small process of its own.
MEASURE = """
import os, resource, subprocess, sys, time
resource.setrlimit(resource.RLIMIT_AS, (12 << 30, 12 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[1]),) * 2)
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL).pid, 0)
print(*(["inf", "inf"] if status else [time.perf_counter() - start, usage.ru_maxrss / 1024]))
"""


def measure(arguments: list[str], patience: int, repeats: int = 1) -> tuple[float, float]:
    """The least seconds and the peak megabytes of a Python command, or infinity if it fails."""
    command = [sys.executable, "-c", MEASURE, str(patience), sys.executable, *arguments]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    runs: list[tuple[float, float]] = []
    while len(runs) < repeats and sum(seconds for seconds, _ in runs) < 1:
        seconds, megabytes = subprocess.run(command, capture_output=True, env=environment).stdout.split()
        runs.append((float(seconds), float(megabytes)))
    return min(runs)


def format_megabytes(megabytes: float) -> str:
    return f"{megabytes:,.0f} MB" if np.isfinite(megabytes) else ""


def command(arguments: argparse.Namespace) -> None:
    """Load a BIF file and print every marginal, process start included."""
    print_header("Network", "dslbn", "pyAgrum", "Ratio", "Our peak", "Its peak")
    ratios = []
    for name, source in common.network_files(arguments).items():
        with tempfile.TemporaryDirectory() as folder:
            path, data = Path(folder, f"{name}.bif"), source.read_bytes()
            path.write_bytes(gzip.decompress(data) if source.suffix == ".gz" else data)
            ours = measure(["-m", "dslbn", "run", str(path), "--threads", "1"], arguments.patience, 3)
            theirs = measure(["-c", AGRUM_SCRIPT, str(path)], arguments.patience, 3)
        ratios.append(theirs[0] / ours[0])
        times = format_seconds(ours[0]), format_seconds(theirs[0]), format_ratio(ratios[-1])
        print_row(name, *times, format_megabytes(ours[1]), format_megabytes(theirs[1]))
    common.print_summary(ratios)


def threads(arguments: argparse.Namespace) -> None:
    """All marginals with half of the leaves observed: the median of five rounds over three cases."""
    print_header("Network", "One thread", "Two threads", "Ratio")
    for name, path in common.network_files(arguments).items():
        model = dslbn.load(path)
        cases = common.random_cases(model.network, common.leaves(model.network), 0.5, 4)
        rounds = [
            [common.time_per_case(partial(model.marginals, threads=count), cases) for count in (1, 2)]
            for _ in range(5)
        ]
        for one, two in zip(rounds[0][0][1], rounds[0][1][1]):
            np.testing.assert_array_equal(one.to_numpy(), two.to_numpy())
        one, two = (statistics.median(seconds for seconds, _ in column) for column in zip(*rounds))
        print_row(name, format_seconds(one), format_seconds(two), format_ratio(one / two))


def status(field: str) -> float:
    """One of Linux's figures for this process, in megabytes."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def limits(arguments: argparse.Namespace) -> None:
    """How far all marginals with half of the leaves observed raise the resident memory, on Linux."""

    def rise(model: dslbn.Model, case: dict[str, str], limit: int) -> str:
        ctypes.CDLL(None).malloc_trim(0)  # or the query would fill memory that is free but resident
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = status("VmRSS") - status("RssFile")
        try:
            seconds, _ = common.timed(partial(model.marginals, case, using="exact", memory=f"{limit}MB"))
        except dslbn.Error:
            return "refused"
        return f"{status('VmHWM') - status('RssFile') - before:.1f} MB, {format_seconds(seconds)}"

    print_header("Network", *(f"{limit} MB" for limit in LIMITS))
    for name, path in common.network_files(arguments).items():
        model = dslbn.load(path)
        (case,) = common.random_cases(model.network, common.leaves(model.network), 0.5, 1)
        model.query("cliques", case)  # compiles the network
        rises = (common.isolated(partial(rise, model, case, limit), arguments.patience) for limit in LIMITS)
        print_row(name, *(found or "no result" for found in rises))


def uai(arguments: argparse.Namespace) -> None:
    """The marginals and `logz` of each instance in one command."""
    print_header("Instance", "Time", "Peak memory")
    for name, path in common.network_files(arguments, "*.uai").items():
        options = ["--evidence-file", f"{path}.evid", "--using", "exact", "-q", "logz", "-q", "marginals"]
        seconds, megabytes = measure(["-m", "dslbn", "run", str(path), *options, "--threads", "1"], 60)
        print_row(name, format_seconds(seconds), format_megabytes(megabytes))


PARTS = {"command": command, "threads": threads, "limits": limits, "uai": uai}

if __name__ == "__main__":
    parser = common.parser(__doc__, NETWORKS)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=["threads", "command"])
    parser.add_argument("--patience", type=int, default=20, help="seconds that a command may take")
    chosen = parser.parse_args()
    for part in chosen.parts:
        PARTS[part](chosen)
