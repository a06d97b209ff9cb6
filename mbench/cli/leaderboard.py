"""mbench leaderboard"""

from pathlib import Path

import click

from mbench.cli.failures import Command
from mbench.cli.shared import echo

new_file = click.Path(dir_okay=False, path_type=Path)


@click.command(cls=Command)
@click.option("--output", type=new_file, metavar="FILE.json", help="Write the leaderboard as JSON.")
@click.option("--html", type=new_file, metavar="FILE.html", help="Write one self-contained page.")
@click.option("--csv", type=new_file, metavar="FILE.csv", help="Write a table.")
@click.option(
    "--merge",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Add another export; may be repeated.",
)
def leaderboard(
    output: Path | None, html: Path | None, csv: Path | None, merge: tuple[Path, ...]
) -> None:
    """Rank the stored results, like with like. Without a file to write, print them."""
    from mbench.reports.ranking.leaderboard import leaderboard

    board = leaderboard(output, html=html, csv=csv, merge=merge)
    if output or html or csv:
        echo(f"Wrote {len(board.results):,} results in {len(board.rankings):,} rankings.", err=True)
    else:
        echo(str(board))
