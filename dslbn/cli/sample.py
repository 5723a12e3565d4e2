"""`dslbn sample`."""

from __future__ import annotations

from pathlib import Path

import click

from dslbn.cli import tables
from dslbn.cli.options import COUNT, PATH, Job, job_options
from dslbn.cli.terminal import progress
from dslbn.programs import read_program


@click.command("sample", short_help="Simulate a table.")
@click.argument("model", type=PATH)
@click.option("-n", type=COUNT, required=True, metavar="N", help="The number of rows.")
@tables.output_option
@click.option(
    "--node", "nodes", multiple=True, metavar="NODE", help="A column to write. Default: every node."
)
@tables.seed_option
@job_options
@tables.scheduler_option
def command(
    model: Path,
    n: int,
    output: Path,
    nodes: tuple[str, ...],
    seed: int | None,
    job: Job,
    scheduler: str | None,
) -> None:
    """Draw rows from MODEL, under its top-level evidence and that of -e, which may hold `do`."""
    with tables.guarded(output):
        with progress(f"reading {model}"):
            program = read_program(model, job.additions)
        case, network = tables.case_of(program, job, scheduler, n=n, seed=seed), program.network
        positions = list(dict.fromkeys(map(network.position, nodes or network.positions)))

        from dslbn.data.jobs import sample_file

        with tables.running(f"drawing {output}", case, scheduler) as run:
            backend, effective = sample_file(case, positions, n, output, run)
    how = f"an estimate: resampled, effective sample size {effective:,.0f}" if effective else "exact draws"
    tables.summarise(output, tables.written(output, n, f"{backend}, {how}", case))
