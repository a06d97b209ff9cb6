"""mbench score"""

import click

from mbench.cli import shared
from mbench.cli.failures import Command


@click.command(cls=Command)
@click.option(
    "--model", "-m", "models", multiple=True, required=True, help="A name, a folder or a Hub id."
)
@click.option(
    "--benchmark",
    "-b",
    "benchmarks",
    multiple=True,
    required=True,
    help="A name, a table or a netCDF file.",
)
@click.option("--metric", help="Default: the benchmark's own.")
@click.option("--protocol", default="standard", show_default=True)
@click.option("--pooling", type=click.Choice(["mean", "first", "last"]), help="Default: mean.")
@click.option("--layers", metavar="4,8", help="The layers to score. 0 is the embeddings.")
@shared.precision
@shared.device
@shared.plugin_options
@click.option("--train", is_flag=True, help="Train a NAME-ft model that does not exist yet.")
@click.option("--unseen-by", metavar="MODEL", help="Leave out what this tuned model has seen too.")
@click.option("--recompute", is_flag=True, help="Ignore stored results and cached activations.")
@shared.as_json
def score(
    models: tuple[str, ...],
    benchmarks: tuple[str, ...],
    metric: str | None,
    protocol: str,
    options: dict[str, str],
    train: bool,
    unseen_by: str | None,
    recompute: bool,
    as_json: bool,
    **extraction: str | None,
) -> None:
    """Score each model on each benchmark. Repeat --model and --benchmark for several."""
    from mbench.workflows.jobs import plan
    from mbench.workflows.score import run

    jobs = plan(
        models,
        benchmarks,
        metric=metric,
        protocol=protocol,
        extraction=extraction,
        options=options,
        unseen_by=[unseen_by] if unseen_by else [],
        consent=(lambda plan: True) if train else shared.ask_to_train,
    )
    for count, result in enumerate(run(jobs, recompute=recompute)):
        if as_json:
            for note in result.notes:
                click.echo(f"Note: {note}", err=True)
            click.echo(result.to_json())
        else:
            click.echo(f"\n{result}" if count else str(result))
