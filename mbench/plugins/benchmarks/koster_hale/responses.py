"""The ratings and the fMRI responses, trial by trial."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mbench.core.assemblies import make_responses
from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError, listing
from mbench.data.sources import fetch
from mbench.neuro.regions import parcels_of
from mbench.plugins.benchmarks.koster_hale import files
from mbench.plugins.benchmarks.koster_hale.archives import REPETITION_TIME, read_archive
from mbench.plugins.benchmarks.koster_hale.design import presentations, read_events, read_stories

WHOLE = 4


class Treatment(NamedTuple):
    # For each sampling: the last part of the story that had been read, and volumes after the onset.
    samplings: dict[str, dict[int, range]]
    corrected: bool


TREATMENTS = {
    # The parts end 6, 10, 14 and 18 s after the onset, and the response lags by about 6 s.
    "corrected": Treatment(
        {
            "avg": {WHOLE: range(3, 13)},
            "last": {WHOLE: range(12, 13)},
            "middle": {WHOLE: range(7, 8)},
            "sentences": {1: range(6, 7), 2: range(8, 9), 3: range(10, 11), 4: range(12, 13)},
        },
        corrected=True,
    ),
    # Rated trials of complete runs, copied tables and all, uncentred; `sentences` has parts alone.
    "published": Treatment(
        {
            "avg": {WHOLE: range(11)},
            "last": {WHOLE: range(8, 9)},
            "middle": {WHOLE: range(5, 6)},
            "sentences": {1: range(3, 4), 2: range(2, 3), 3: range(2, 3), 4: range(8, 9)},
        },
        corrected=False,
    ),
}


def read_trials(runs: Sequence[files.Run]) -> tuple[pd.DataFrame, list[list[files.Run]]]:
    """Every trial, and the sets of a subject's runs whose event tables are copies.

    A copy has the same stories at the same times. Ratings are not compared, since the two tables
    of sub-46 differ in one.
    """
    tables = [read_events(path) for path in fetch([run.events for run in runs])]
    alike: dict[object, list[files.Run]] = {}
    for run, table in zip(runs, tables, strict=True):
        alike.setdefault((run.subject, *(trial[:3] for trial in table)), []).append(run)
    rows = [(*run, *trial) for run, table in zip(runs, tables, strict=True) for trial in table]
    trials = pd.DataFrame(rows, columns=["subject", "run", "onset", "item", "intent", "key"])
    return trials, [same for same in alike.values() if len(same) > 1]


def load_ratings(group: files.SubjectGroup) -> Dataset:
    trials, twins = read_trials(files.runs(group))
    trials = _without(trials, [run for same in twins for run in same[1:]])
    rated = trials[trials["key"] > 0].assign(part=WHOLE)
    notes = [f"{len(rated):,} ratings; {len(trials) - len(rated):,} trials have none."]
    if silent := sorted(set(trials["subject"]) - set(rated["subject"])):
        notes.append(f"No ratings at all from {listing(silent, 10)}.")
    notes += [f"{_named(same)} list the same trials: only the first counts." for same in twins]
    rows = presentations(rated, read_stories(files.stories().fetch()))
    target = make_responses(rated[["key"]].to_numpy(float), rows, {"neuroid_id": ["rating"]})
    return Dataset(target, notes=notes, offsets=())


def load_fmri(
    region: str, group: files.SubjectGroup, sampling: str, treatment: Treatment
) -> Dataset:
    trials, twins = read_trials(files.runs(group))
    if treatment.corrected:
        trials = _without(trials, [run for same in twins for run in same])
        notes = [f"{_named(same)} list the same trials, so neither is used." for same in twins]
    else:
        notes = ["Trials are taken as in the published code: only rated ones, and at its timing."]
    parcels, windows = parcels_of(region), treatment.samplings[sampling]

    samples, kept, simulated, origins = [], [], False, {}
    for key, events in trials.groupby(["subject", "run"]):
        archive = read_archive((run := files.Run(*key)).archive.fetch())
        onsets = (events["onset"].to_numpy() / REPETITION_TIME).astype(int)
        values, fits = sample_trials(archive.bold[:, parcels.index], onsets, list(windows.values()))
        used = fits if treatment.corrected else fits.all() & (events["key"].to_numpy() > 0)
        if not fits.all():
            notes.append(
                f"{run} has only {len(archive.bold)} volumes: {(~used).sum()} trials are dropped."
            )
        samples.append(values[used[fits]].reshape(-1, len(parcels)))
        kept.extend(events.index[used])
        simulated |= archive.simulated
        origins[archive.rebuilt] = run
    notes += _origin_notes(origins)

    sampled = trials.loc[kept].merge(pd.DataFrame({"part": list(windows)}), how="cross")
    if lost := sorted({run.subject for run in files.runs(group)} - set(sampled["subject"])):
        if treatment.corrected:
            raise MbenchError(f"No trial of {listing(lost)} is usable. Fetch their files again.")
        notes.append(f"No rated trials from {listing(lost, 10)}.")
    responses = pd.DataFrame(np.concatenate(samples))
    if treatment.corrected:
        responses -= responses.groupby([sampled["subject"], sampled["part"]]).transform("mean")
    alone = len(windows) > 1 and not treatment.corrected
    rows = presentations(sampled, read_stories(files.stories().fetch()), parts_alone=alone)
    target = make_responses(responses.to_numpy(), rows, parcels)
    return Dataset(target, simulated=simulated, notes=notes, offsets=())


def _origin_notes(origins: dict[str | None, files.Run]) -> list[str]:
    """`origins` has a run for each way in which archives were made."""
    if len(origins) > 1:
        kinds = (
            f"{run} is {f'rebuilt ({how})' if how else 'published'}" for how, run in origins.items()
        )
        raise MbenchError(f"The fMRI archives are of several kinds: {listing(kinds)}. Rebuild all.")
    return [f"The fMRI was rebuilt from fMRIPrep's output with {how}." for how in origins if how]


def _without(trials: pd.DataFrame, runs: list[files.Run]) -> pd.DataFrame:
    return trials[[run not in runs for run in zip(trials["subject"], trials["run"], strict=True)]]


def _named(runs: Iterable[files.Run]) -> str:
    return " and ".join(map(str, runs))


def sample_trials(
    series: np.ndarray, onsets: np.ndarray, windows: Sequence[range]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each window of volumes after each onset, for the trials that fit in the run.

    Returns (n_fitting, n_windows, n_parcels), and which of the trials fit.
    """
    fits = onsets + max(window[-1] for window in windows) < len(series)
    means = [series[onsets[fits, None] + window].mean(axis=1, dtype=float) for window in windows]
    return np.stack(means, axis=1), fits
