"""Flags that several commands have."""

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
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


def megabytes(n_bytes: int) -> str:
    return f"{n_bytes / 1e6:,.1f} MB"
