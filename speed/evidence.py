"""The share of a first bert-base-cased score that its statistics take.

The same command is timed with activations cached, once whole and once reduced to the bare fit.
"""

import os
import tempfile
from pathlib import Path

from speed.measure import measure, real_data, report
from tests.support import archives

SCORE = "import sys, mbench; mbench.score('bert-base-cased', sys.argv[1])"
WITHOUT_STATISTICS = """
import mbench, numpy as np
from mbench.plugins.metrics import encoding, ridge, ridge_pearson
mbench.ResponseBenchmark.controls = lambda self: ()
ridge_pearson.RidgePearson.has_ceiling = False
ridge.GroupRidge.pulls = lambda *arguments: 0
encoding.pearson_influence = lambda predicted, _, units: np.zeros((len(units), predicted.shape[1]))
"""

with tempfile.TemporaryDirectory() as folder:
    scratch, table = Path(folder), real_data() / "tuckute2024/bold_response_LH.csv"
    archives.plant(archives.link_design(scratch / "data", real_data()), archives.by_condition(1))
    os.environ["MBENCH_DATA"] = str(scratch / "data")
    for number, benchmark in enumerate(["koster-hale.tom", table]):
        stores, again = scratch / str(number), []
        first = measure("-c", SCORE, benchmark, scratch=stores)
        for attempt, program in enumerate([SCORE, WITHOUT_STATISTICS + SCORE]):
            (stores / "home").rename(stores / f"home-{attempt}")
            again.append(measure("-c", program, benchmark, scratch=stores).seconds)
        cost = again[0] - again[1]
        added = f"statistics {cost:.2f} s, adding {cost / (first.seconds - cost):.0%}"
        report(f"First score on {Path(benchmark).name}", first, added)
