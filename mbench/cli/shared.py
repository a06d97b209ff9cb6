"""Flags that several commands have."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn

import click

from mbench.core.errors import printable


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
    help="An option for every plugin that declares KEY; benchmark.KEY is for benchmarks alone.",
)
precision = click.option("--precision", type=click.Choice(["auto", "fp32", "bf16"]), default="auto")
device = click.option("--device", default="auto", help="auto, cpu, cuda, cuda:1 or mps.")
dry_run = click.option(
    "--dry-run", is_flag=True, help="Say what is missing, and the time and memory; do nothing."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


def scoring_flags(command: Callable[..., None]) -> Callable[..., None]:
    flags = [
        click.option(
            "--benchmark",
            "-b",
            "benchmarks",
            multiple=True,
            required=True,
            help="A name, a table or a netCDF file.",
        ),
        click.option("--metric", help="Default: the benchmark's own."),
        click.option(
            "--protocol",
            default="standard",
            help="standard (default), paper, brain-score, lm-eval or a plugin's.",
        ),
        click.option(
            "--pooling",
            type=click.Choice(["mean", "first", "last"]),
            help="Default: the protocol's.",
        ),
        click.option("--layers", metavar="4,8", help="The layers to score. 0 is the embeddings."),
        click.option(
            "--control",
            "controls",
            multiple=True,
            metavar="MODEL",
            help="One more model to hold the score against, such as NAME-untrained.",
        ),
        precision,
        device,
        plugin_options,
        click.option(
            "--train", is_flag=True, help="Train a NAME-ft model that does not exist yet."
        ),
        dry_run,
        as_json,
    ]
    for flag in reversed(flags):
        command = flag(command)
    return command


def scoring_settings(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **{key: flags[key] for key in ("metric", "protocol", "options", "controls")},
        "extraction": {key: flags[key] for key in ("pooling", "layers", "precision", "device")},
    }


def review(account: Any, flags: Mapping[str, Any], as_json: bool) -> None:
    if flags["dry_run"]:
        show_account(account, as_json)
    account.approve(train=flags["train"], ask=ask_to_train if at_terminal() else None)


def echo(text: object, *, err: bool = False) -> None:
    """Names come from users' files, so no control code in them reaches the terminal."""
    click.echo(printable(str(text)), err=err)


def show(results: Iterable[Any], as_json: bool) -> None:
    for count, result in enumerate(results):
        if as_json:
            for note in result.notes:
                echo(f"Note: {note}", err=True)
            echo(result.to_json())
        else:
            echo(f"\n{result}" if count else str(result))


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def ask_to_train() -> bool:
    return click.confirm("Go ahead?", err=True)


def show_account(account: Any, as_json: bool) -> NoReturn:
    echo(json.dumps(account.to_dict()) if as_json else account)
    raise click.exceptions.Exit


def megabytes(n_bytes: int) -> str:
    return f"{n_bytes / 1e6:,.1f} MB"
