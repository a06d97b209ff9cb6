"""mbench score"""

from typing import Any

import click

from mbench.cli import shared
from mbench.cli.failures import Command


@click.command(cls=Command)
@click.option(
    "--model", "-m", "models", multiple=True, required=True, help="A name, a folder or a Hub id."
)
@shared.scoring_flags
@click.option(
    "--unseen-by",
    multiple=True,
    metavar="MODEL",
    help="Leave out what this tuned model has seen too.",
)
@click.option("--recompute", is_flag=True, help="Ignore stored results and cached activations.")
def score(
    models: tuple[str, ...],
    benchmarks: tuple[str, ...],
    unseen_by: tuple[str, ...],
    recompute: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score each model on each benchmark. Repeat --model and --benchmark for several."""
    from mbench.scoring.jobs import plan
    from mbench.scoring.score import run

    planned = plan(models, benchmarks, unseen_by=unseen_by, **shared.scoring_settings(flags))
    shared.review(planned.account, flags, as_json)
    shared.show(run(planned.make_ready(), recompute=recompute), as_json)
