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
@click.option(
    "--estimate", metavar="NAME", help="Compare this, such as beyond_controls, not the score."
)
def compare(
    base: str,
    other: str,
    benchmarks: tuple[str, ...],
    estimate: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Test whether OTHER is better than BASE. List several seeds' runs on a side with commas."""
    from mbench.scoring.compare import compare_runs

    bases, others = ([name.strip() for name in side.split(",")] for side in (base, other))
    review = partial(shared.review, flags=flags, as_json=as_json)
    settings = shared.scoring_settings(flags)
    found = compare_runs(bases, others, list(benchmarks), review, estimate, **settings)
    shared.show(found, as_json)
