"""Simulated subjects, each of whom reads one version of every story."""

from pathlib import Path

import numpy as np
import pandas as pd

from mbench.core.assemblies import make_responses
from mbench.core.benchmark import Dataset

N_SUBJECTS = 20
N_PARCELS = 24
NOISE = 2.5  # the deviation of a single trial; the signal's is about 1


def simulate(*, responsive: bool) -> Dataset:
    stories = pd.read_csv(Path(__file__).with_name("stories.csv"))
    trials = pd.DataFrame({"subject": range(1, N_SUBJECTS + 1)}).merge(stories, how="cross")
    knew = (trials["subject"] + trials["item"]) % 2 == 0
    harm = trials["type"] == "harm"
    causes = np.column_stack([knew, harm, knew & harm]).astype(float)

    random = np.random.default_rng(int(responsive))
    tuning = random.normal(size=(causes.shape[1], N_PARCELS)) * responsive
    values = causes @ tuning + random.normal(0, NOISE, (len(trials), N_PARCELS))

    intent = knew.map({True: "intentional", False: "accidental"})
    presentations = {
        "stimulus": trials["story"] + " " + trials["intentional"].where(knew, trials["accidental"]),
        "stimulus_id": trials["item"].astype(str).str.zfill(2) + "-" + intent,
        "group": trials["item"],
        "subject": trials["subject"],
        "story_type": trials["type"],
        "intent": intent,
    }
    parcels = {"neuroid_id": [f"simulated-{n}" for n in range(1, N_PARCELS + 1)]}
    return Dataset(make_responses(values, presentations, parcels), simulated=True, offsets=())
