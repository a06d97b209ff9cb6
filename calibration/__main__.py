import argparse

from joblib import Parallel, delayed

from calibration.study import repeat, summarise
from calibration.worlds import WORLDS

parser = argparse.ArgumentParser(description="Check the intervals and tests on simulated data.")
parser.add_argument("--repeats", type=int, default=1000)
parser.add_argument("--metric", default="ridge-pearson")
parser.add_argument("--world", default="", help="only the worlds whose name has this")
arguments = parser.parse_args()

for world in (world for world in WORLDS if arguments.world in world.name):
    jobs = (delayed(repeat)(world, arguments.metric, seed) for seed in range(arguments.repeats))
    print(f"{world.name} (simulated; {arguments.metric}; {arguments.repeats} repeats)")
    print(
        summarise(Parallel(n_jobs=-1)(jobs)).round(3).to_string(na_rep=""), end="\n\n", flush=True
    )
