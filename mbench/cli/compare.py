"""mbench compare"""

from typing import Any

import click

from mbench.cli import shared
from mbench.cli.failures import Command


@click.command(cls=Command)
@click.argument("base", metavar="BASE[,...]")
@click.argument("other", metavar="OTHER[,...]")
@shared.scoring_flags
def compare(
    base: str, other: str, benchmarks: tuple[str, ...], as_json: bool, **flags: Any
) -> None:
    """Test whether OTHER is better than BASE. List several seeds' runs on a side with commas."""
    from mbench.scoring.compare import compare_runs

    bases, others = ([name.strip() for name in side.split(",")] for side in (base, other))
    settings = shared.scoring_settings(flags, as_json)
    shared.show(compare_runs(bases, others, list(benchmarks), **settings), as_json)
