"""mbench train"""

import os
from typing import Any

import click

from mbench.cli import shared
from mbench.cli.failures import Command


@click.command(cls=Command)
@click.option("--model", "-m", required=True, help="The base: a name, a folder or a Hub id.")
@click.option(
    "--recipe", "-r", default="ethics", show_default=True, help="A name, a table or a TOML file."
)
@click.option("--name", help="Default: MODEL-ft-RECIPE, with @TAG if that is taken.")
@click.option("--epochs", type=int, help="For each stage. Default: 3, or more for little data.")
@click.option("--seed", type=int, help="Default: 0.")
@click.option(
    "--cross-fit", is_flag=True, default=None, help="Also train a second model, on the other half."
)
@shared.precision
@shared.device
@shared.plugin_options
@shared.dry_run
@shared.as_json
def train(
    model: str,
    recipe: str,
    name: str | None,
    precision: Any,
    device: str,
    options: dict[str, str],
    dry_run: bool,
    as_json: bool,
    **flags: object,
) -> None:
    """Fine-tune a model. An interrupted run resumes, and a finished one is not repeated."""
    from mbench.training.train import account_of, checked_plan, ensure_trained

    plan = checked_plan(model, recipe, [options, flags], precision, device, name)
    if dry_run:
        shared.show_account(account_of(plan), as_json)
    trained = ensure_trained(plan)
    if os.environ.get("RANK", "0") != "0":
        return
    if as_json:
        shared.echo(trained.record.model_dump_json(ensure_ascii=True))
    else:
        shared.echo(f"{trained.name}\n  {trained.record.summary()}\n  in {trained.folder}")
