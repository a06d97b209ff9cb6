"""mbench compare"""

from functools import partial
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
    review = partial(shared.review, flags=flags, as_json=as_json)
    found = compare_runs(bases, others, list(benchmarks), review, **shared.scoring_settings(flags))
    shared.show(found, as_json)
