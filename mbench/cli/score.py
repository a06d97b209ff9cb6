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
@click.option(
    "--by", multiple=True, metavar="COLUMN", help="Also score within each of this column's values."
)
@click.option(
    "--predictions", metavar="FILE.csv", help="Write each stimulus's observed and predicted value."
)
@click.option("--recompute", is_flag=True, help="Ignore stored results and cached activations.")
def score(
    models: tuple[str, ...],
    benchmarks: tuple[str, ...],
    unseen_by: tuple[str, ...],
    by: tuple[str, ...],
    predictions: str | None,
    recompute: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score each model on each benchmark. Repeat --model and --benchmark for several."""
    from mbench.scoring.jobs import plan
    from mbench.scoring.score import run
    from mbench.store.predictions import PredictionsFile

    settings: dict[str, Any] = {"by": by, "predictions": bool(predictions), "unseen_by": unseen_by}
    planned = plan(models, benchmarks, **settings, **shared.scoring_settings(flags))
    file = PredictionsFile(predictions)
    shared.review(planned.account, flags, as_json)
    shared.show(file.written(run(planned.make_ready(), recompute=recompute)), as_json)
