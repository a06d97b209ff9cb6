"""mbench list"""

import json

import click

from mbench.cli import shared
from mbench.cli.failures import Command

SECTIONS = ("models", "benchmarks", "metrics", "readouts", "protocols", "recipes", "plugins")


@click.command("list", cls=Command)
@click.argument("section", type=click.Choice(SECTIONS), required=False)
@shared.as_json
def list_(section: str | None, as_json: bool) -> None:
    """Show what is installed, and which models have been trained."""
    from mbench.registry.catalogue import catalogue

    for count, name in enumerate([section] if section else SECTIONS):
        items = catalogue(name.removesuffix("s"))
        if as_json:
            for item in items:
                shared.echo(json.dumps(item))
            continue
        click.secho(("\n" if count else "") + name.capitalize(), bold=True)
        width = max((len(item["name"]) for item in items), default=0)
        for item in items:
            shared.echo(f"  {item['name']:{width}}  {item['description']}")
