"""mbench data import-bids"""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from mbench.cli.failures import Command
from mbench.cli.shared import echo
from mbench.neuro.bids.settings import Settings


def _settings_as_flags(command: Callable[..., None]) -> Callable[..., None]:
    for name, field in reversed(Settings.model_fields.items()):
        is_flag, kind = field.annotation is bool, field.annotation
        default = f" Default: {field.default}." if isinstance(field.default, str | float) else ""
        command = click.option(
            f"--{name.replace('_', '-')}",
            is_flag=is_flag,
            default=None,
            type=click.Choice(get_args(kind)) if get_origin(kind) is Literal else None,
            help=f"{field.description}.{default}",
        )(command)
    return command


@click.command("import-bids", cls=Command)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", required=True, type=click.Path(path_type=Path), metavar="FILE.nc")
@click.option(
    "--preset",
    metavar="NAME",
    help="Rebuild a benchmark's own files, such as koster-hale; the output is then a folder.",
)
@_settings_as_flags
def import_bids(folder: Path, output: Path, preset: str | None, **settings: Any) -> None:
    """Make a benchmark of a BIDS FOLDER with fMRIPrep derivatives."""
    from mbench.neuro.bids.importer import import_bids

    echo(import_bids(folder, output, preset=preset, **settings))
    place = shlex.quote(str(output))
    echo(f"Use it with MBENCH_DATA={place}" if preset else f"Score it with --benchmark {place}")
