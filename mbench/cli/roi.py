"""mbench roi"""

import shlex
from pathlib import Path

import click

from mbench.cli.failures import Command
from mbench.cli.shared import echo


@click.command(cls=Command)
@click.argument("words", metavar="TERM|MAP.nii.gz", nargs=-1, required=True)
@click.option(
    "--output", default=".", type=click.Path(file_okay=False, path_type=Path), metavar="DIR"
)
@click.option(
    "--data",
    type=click.Path(exists=True, dir_okay=False),
    metavar="FILE.nc",
    help="Use the atlas of these imported data. Default: Koster-Hale's.",
)
@click.option("--threshold", type=float, help="Take a map's voxels above this.")
def roi(words: tuple[str, ...], output: Path, data: str | None, threshold: float | None) -> None:
    """Build and draw a region, from a term of the NeuroSynth literature or from a map."""
    from mbench.reports.region import roi

    made = roi(spec := " ".join(words), output, data=data, threshold=threshold)
    benchmark = f"{data or 'koster-hale'}@{spec if threshold is None else made.mask}"
    echo(f"{made}\nScore it with --benchmark {shlex.quote(benchmark)}")
