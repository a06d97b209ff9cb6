"""mbench report"""

from pathlib import Path

import click

from mbench.cli.failures import Command
from mbench.cli.shared import echo


@click.command(cls=Command)
@click.option(
    "--output", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="DIR"
)
def report(output: Path) -> None:
    """Make the study's tables and figures from the stored results."""
    from mbench.reports.paper.report import write_report

    for gap in write_report(output):
        echo(f"Missing: {gap.title}. {gap.way_out}", err=True)
    echo(output / "index.html")
