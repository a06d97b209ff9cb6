"""Flags that several commands have."""

import sys
from typing import Any

import click


def _pairs(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> dict[str, str]:
    options: dict[str, str] = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"{item!r} is not of the form KEY=VALUE.")
        if options.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} is given twice, as {options[key]} and as {value}.")
    return options


plugin_options = click.option(
    "--option",
    "-o",
    "options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_pairs,
    help="An option for every plugin that declares KEY.",
)
precision = click.option("--precision", type=click.Choice(["auto", "fp32", "bf16"]), default="auto")
device = click.option("--device", default="auto", help="auto, cpu, cuda, cuda:1 or mps.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def ask_to_train(plan: Any) -> bool:
    if not at_terminal():
        return False
    from mbench.workflows.train import estimate_seconds

    click.echo(f"{plan.plain_name} has not been trained like this. Timing a step...", err=True)
    minutes = estimate_seconds(plan) / 60
    time = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{max(minutes, 1):.0f} minute(s)"
    return click.confirm(f"Train it now? That takes about {time} here.", err=True)


def megabytes(n_bytes: int) -> str:
    return f"{n_bytes / 1e6:,.1f} MB"
