"""mbench study"""

from pathlib import Path
from typing import Any

import click

from mbench.cli import shared
from mbench.cli.failures import Command


@click.command(cls=Command)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Check the file and list the cells; run nothing.")
@click.option("--workers", type=click.IntRange(1), help="Start this many Dask workers here.")
@click.option("--scheduler", metavar="ADDRESS", help="Join this Dask cluster.")
@shared.as_json
def study(
    file: Path, dry_run: bool, workers: int | None, scheduler: str | None, as_json: bool
) -> None:
    """Train and score the grid in a TOML file. What is stored already is skipped."""
    from mbench.study.assignments import assignments_of
    from mbench.study.cluster import on_cluster
    from mbench.study.file import read_study
    from mbench.study.work import work

    if workers and scheduler:
        raise click.UsageError("Give --workers or --scheduler, not both.")
    assignments = assignments_of(read_study(file))
    if dry_run:
        _list_cells(assignments)
        return
    in_process = (outcome for assignment in assignments for outcome in work(assignment))
    done, failures = [], []
    for outcome in (
        on_cluster(assignments, workers, scheduler) if workers or scheduler else in_process
    ):
        if outcome.score is None:
            failures.append(f"  {outcome.model} on {outcome.cell}: {outcome.failure}")
            shared.echo(f"failed  {outcome.model} on {outcome.cell}", err=True)
            continue
        done.append(outcome.was_stored)
        flags = " (stored)" if outcome.was_stored else ""
        flags += " [simulated]" if outcome.score.simulated else ""
        line = f"{float(outcome.score):6.3f}  {outcome.model} on {outcome.cell}{flags}"
        shared.echo(outcome.score.to_json() if as_json else line)
    shared.echo(
        f"{done.count(False)} computed, {sum(done)} stored already, {len(failures)} failed.",
        err=True,
    )
    if failures:
        raise click.ClickException("\n".join(["These cells failed:", *failures]))


def _list_cells(assignments: list[Any]) -> None:
    from mbench.study.work import stored_cells

    n_left = 0
    for assignment in assignments:
        stored = stored_cells(assignment)
        n_left += stored.count(False)
        shared.echo(str(assignment))
        for cell, is_stored in zip(assignment.cells, stored, strict=True):
            shared.echo(f"  {'stored' if is_stored else 'to do ':6}  {cell}")
    n_cells, n_tuned = (
        sum(len(assignment.cells) for assignment in assignments),
        sum(bool(u.recipe) for u in assignments),
    )
    shared.echo(f"{len(assignments)} models ({n_tuned} tuned), {n_cells} cells, {n_left} to do.")
