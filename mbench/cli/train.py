"""mbench train"""

import os

import click

from mbench.cli import shared
from mbench.cli.failures import Command


@click.command(cls=Command)
@click.option("--model", "-m", required=True, help="The base: a name, a folder or a Hub id.")
@click.option("--recipe", "-r", default="ethics", show_default=True, help="A name or a TOML file.")
@click.option("--name", help="Default: MODEL-ft-RECIPE, with @TAG if that is taken.")
@click.option("--epochs", type=int, help="For each stage. Default: 3, or more for little data.")
@click.option("--seed", type=int, help="Default: 0.")
@click.option("--cross-fit", is_flag=True, default=None, help="Train a twin on the other half.")
@shared.precision
@shared.device
@shared.plugin_options
@shared.as_json
def train(
    model: str, recipe: str, name: str | None, options: dict[str, str], as_json: bool, **flags: str
) -> None:
    """Fine-tune a model. An interrupted run resumes, and a finished one is not repeated."""
    from mbench.workflows.train import train

    given = {key: value for key, value in flags.items() if value is not None}
    trained = train(model, recipe, name=name, options=options, **given)  # type: ignore[arg-type]
    if os.environ.get("RANK", "0") != "0":
        return
    if as_json:
        shared.echo(trained.record.model_dump_json(ensure_ascii=True))
    else:
        shared.echo(f"{trained.name}\n  {trained.record.summary()}\n  in {trained.folder}")
