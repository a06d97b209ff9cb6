"""The command line: one thin module a command."""

import atexit
import gc
import sys

import click

from mbench.cli.cache import cache
from mbench.cli.compare import compare
from mbench.cli.data import data
from mbench.cli.failures import Group
from mbench.cli.leaderboard import leaderboard
from mbench.cli.listing import list_
from mbench.cli.plugin import plugin
from mbench.cli.report import report
from mbench.cli.roi import roi
from mbench.cli.score import score
from mbench.cli.study import study
from mbench.cli.train import train


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="moral-brain-bench", prog_name="mbench")
def main() -> None:
    """Measure how closely language models match human moral judgements and brain responses.

    \b
    Try:  mbench score --model bert-base-cased --benchmark demo.tom
    """
    atexit.register(_spare_last_collection)


def _spare_last_collection() -> None:
    """Python would search all of torch's objects for garbage. Triton complains if it does not."""
    if "triton" not in sys.modules:
        gc.freeze()


for command in (score, train, compare, study, leaderboard, report, roi, plugin, list_, data, cache):
    main.add_command(command)
