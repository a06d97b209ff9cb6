"""The ratings and the fMRI responses, trial by trial."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from mbench.core.assemblies import make_responses
from mbench.core.contracts import Dataset
from mbench.core.errors import MbenchError, listing
from mbench.neuro.regions import parcels_of
from mbench.neuro.sampling import sample_trials
from mbench.plugins.benchmarks.koster_hale import files
from mbench.plugins.benchmarks.koster_hale.archives import REPETITION_TIME, read_archive
from mbench.plugins.benchmarks.koster_hale.design import presentations, read_stories, read_trials

# For each sampling: how many parts of the story had been read, and the volumes after the onset.
# The parts end 6, 10, 14 and 18 s after it, and the response lags by about 6 s.
SAMPLINGS = {
    "avg": {4: range(3, 13)},
    "last": {4: range(12, 13)},
    "middle": {4: range(7, 8)},
    "sentences": {1: range(6, 7), 2: range(8, 9), 3: range(10, 11), 4: range(12, 13)},
}


def load_ratings(group: files.SubjectGroup) -> Dataset:
    trials, twins = read_trials(files.runs(group))
    trials = _without(trials, [run for same in twins for run in same[1:]])
    rated = trials[trials["key"] > 0].assign(part=4)
    notes = [f"{len(rated):,} ratings; {len(trials) - len(rated):,} trials have none."]
    if silent := sorted(set(trials["subject"]) - set(rated["subject"])):
        notes.append(f"No ratings at all from {listing(silent, 10)}.")
    notes += [f"{_named(same)} list the same trials: only the first counts." for same in twins]
    rows = presentations(rated, read_stories(files.stories().fetch()))
    target = make_responses(rated[["key"]].to_numpy(float), rows, {"neuroid_id": ["rating"]})
    return Dataset(target, notes=notes)


def load_fmri(region: str, group: files.SubjectGroup, sampling: str) -> Dataset:
    trials, twins = read_trials(files.runs(group))
    trials = _without(trials, [run for same in twins for run in same])
    notes = [f"{_named(same)} list the same trials, so neither is used." for same in twins]
    parcels, windows = parcels_of(region), SAMPLINGS[sampling]

    samples, kept, simulated = [], [], False
    for run, events in (
        (files.Run(*key), rows) for key, rows in trials.groupby(["subject", "run"])
    ):
        archive = read_archive(run.archive.fetch())
        onsets = (events["onset"].to_numpy() / REPETITION_TIME).astype(int)
        values, fits = sample_trials(archive.bold[:, parcels.index], onsets, list(windows.values()))
        if not fits.all():
            notes.append(
                f"{run} has only {len(archive.bold)} volumes: {(~fits).sum()} trials are dropped."
            )
        samples.append(values.reshape(-1, len(parcels)))
        kept.extend(events.index[fits])
        simulated |= archive.simulated

    sampled = trials.loc[kept].merge(pd.DataFrame({"part": list(windows)}), how="cross")
    if lost := sorted({run.subject for run in files.runs(group)} - set(sampled["subject"])):
        raise MbenchError(f"No trial of {listing(lost)} is usable. Fetch their files again.")
    responses = pd.DataFrame(np.concatenate(samples))
    responses -= responses.groupby([sampled["subject"], sampled["part"]]).transform("mean")
    rows = presentations(sampled, read_stories(files.stories().fetch()))
    target = make_responses(responses.to_numpy(), rows, parcels)
    return Dataset(target, simulated=simulated, notes=notes)


def _without(trials: pd.DataFrame, runs: list[files.Run]) -> pd.DataFrame:
    return trials[[run not in runs for run in zip(trials["subject"], trials["run"], strict=True)]]


def _named(runs: Iterable[files.Run]) -> str:
    return " and ".join(map(str, runs))
