"""From a benchmark's data to what a metric is given: a target and its splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import presentations_of, stimuli_of
from mbench.core.contracts import Dataset, Metric
from mbench.core.errors import MbenchError, listing
from mbench.core.protocols import Protocol, Split, sorted_groups
from mbench.data import folds, gaps
from mbench.runtime.parallel import column_chunks
from mbench.stats.estimates import with_units
from mbench.stats.offsets import without_offsets

MIN_ROWS = {"last row": 5, "shuffled rows": 30}


@dataclass(frozen=True)
class Problem:
    target: xr.DataArray
    splits: list[Split]
    notes: list[str]
    subject: str | None = None
    trials: xr.DataArray | None = None  # before subjects were averaged and targets left out
    offsets: Sequence[str] = ()  # the coordinates whose offsets were removed

    def tested(self, coordinate: str) -> set[str]:
        values = self.target[coordinate].values
        return {value for split in self.splits for value in values[split.test]}


def make_splits(
    dataset: Dataset, metric: Metric, protocol: Protocol
) -> tuple[list[Problem], list[str]]:
    """One problem, or one a subject, with notes on whatever was left out."""
    trials, notes = folds.all_rows(dataset), list[str]()
    by_folds = protocol.by_groups or dataset.train is not None
    if by_folds:
        trials, notes = folds.join_groups_sharing_texts(trials)
    elif len(set(trials["group"].values)) < len(set(trials["stimulus_id"].values)):
        notes = [f"The {protocol.name} protocol ignores groups, so related texts can leak."]
    trials, notes = _answered(trials, notes)
    trials = with_units(trials)

    def problem_of(own: xr.DataArray, subject: str | None = None) -> Problem:
        own, removed = remove_offsets(own, dataset.offsets if protocol.by_groups else ())
        split = _in_folds if by_folds else _as_published
        problem = split(own, metric, protocol, subject)
        return replace(problem, subject=subject, trials=own, offsets=removed)

    if dataset.level == "group":
        if protocol.splitting == "last row":
            raise MbenchError(
                f"The {protocol.name} protocol fits each subject apart. Leave level out."
            )
        problem = problem_of(trials)
        notes += [
            f"Texts differ by {name}, so each {name}'s offset is removed."
            for name in problem.offsets
        ]
        return [problem], notes + problem.notes
    if "subject" not in trials.coords or trials["subject"].dims != ("presentation",):
        raise MbenchError("level=subject needs a `subject` for each row, and this data has none.")

    problems, refusals = [], []
    for subject in sorted_groups(trials["subject"].values):
        try:
            problems.append(problem_of(trials[trials["subject"].values == subject], subject))
            notes += [f"Subject {subject}: {note}" for note in problems[-1].notes]
        except MbenchError as error:
            refusals.append(f"Subject {subject} is left out. {error}")
    if not problems:
        raise MbenchError(f"No subject can be scored. {refusals[0].partition('left out. ')[2]}")
    return problems, notes + refusals


def as_they_are(dataset: Dataset, metric: Metric) -> Problem:
    """Every row as a test row, for a model that answers without any fitting."""
    trials, joined = folds.join_groups_sharing_texts(dataset.target)
    rows = np.arange(len(target := average_subjects(trials).drop_vars("fold", errors="ignore")))
    splits = [Split(rows[:0], rows)]
    target, notes = metric.usable(target, splits)
    return Problem(target, splits, joined + notes)


def remove_offsets(trials: xr.DataArray, names: Sequence[str]) -> tuple[xr.DataArray, list[str]]:
    """The responses without the offsets of these coordinates, and which of them had any."""
    removed = []
    for name in names if "neuroid" in trials.dims else ():
        if name in trials.coords and trials[name].dims == ("presentation",):
            before, trials = trials, without_offsets(trials, name)
            if trials is not before:
                removed.append(name)
    return trials, removed


def average_subjects(target: xr.DataArray) -> xr.DataArray:
    """One row a stimulus, sorted by id: the mean over the subjects who have a value for it."""
    stimuli, rows = stimuli_of(target), presentations_of(target)
    if len(stimuli) == len(rows):
        order = pd.Index(rows["stimulus_id"]).get_indexer(stimuli["stimulus_id"].values)
        return target.isel(presentation=order)
    if "neuroid" not in target.dims:
        repeated = rows["stimulus_id"][rows["stimulus_id"].duplicated()]
        raise MbenchError(f"Each stimulus needs one label, but {listing(repeated)} repeat.")
    keys = [rows[name] for name in ("stimulus_id", "subject") if name in rows]
    means = np.empty((len(stimuli), target.shape[1]), np.result_type(target.dtype, np.float32))
    for chunk in column_chunks(target.shape):
        own = pd.DataFrame(target.values[:, chunk], dtype=float).groupby(keys).mean()
        means[:, chunk] = own.groupby(level=0).mean().loc[stimuli["stimulus_id"].values]
    coords = {**stimuli.coords, **target["neuroid_id"].coords}
    return xr.DataArray(means, coords, target.dims)


def _answered(target: xr.DataArray, notes: list[str]) -> tuple[xr.DataArray, list[str]]:
    """Without the missed trials, and with a note on them and on repeated ones."""
    missed = pd.isna(target.values).reshape(len(target), -1).all(axis=1)
    if missed.all():
        raise MbenchError("No row has a response.")
    if missed.any():
        notes = [*notes, f"{missed.sum():,} row(s) with no response are left out."]
        target = target.isel(presentation=~missed)
    if repeats := presentations_of(target).filter(["stimulus_id", "subject"]).duplicated().sum():
        notes = [*notes, f"{repeats:,} row(s) repeat a stimulus for one subject."]
    return target, notes


def _in_folds(trials: xr.DataArray, metric: Metric, protocol: Protocol, _: str | None) -> Problem:
    target, notes = gaps.without_sparse_rows(average_subjects(trials))
    target = folds.with_folds(target, protocol.n_folds)
    folds.check_size(target, splits := folds.splits_of(target), metric)
    target, filled = gaps.with_gaps_filled(target)

    fold_of = pd.Series(target["fold"].values, target["stimulus_id"].values)
    target, unusable = metric.usable(target.drop_vars("fold"), splits)
    if len(target) < len(fold_of):
        rest = target.assign_coords(fold=("presentation", fold_of[target["stimulus_id"].values]))
        folds.check_size(rest, splits := folds.splits_of(rest), metric)
    return Problem(target, splits, notes + filled + unusable)


def _as_published(
    trials: xr.DataArray, metric: Metric, protocol: Protocol, subject: str | None
) -> Problem:
    """Rows in the order of their first appearance, split as the protocol says."""
    target = trials.drop_vars("fold", errors="ignore")
    if not subject:
        target = average_subjects(target)
        ids = pd.unique(trials["stimulus_id"].values)
        target = target.isel(presentation=pd.Index(target["stimulus_id"].values).get_indexer(ids))
    if len(target) < MIN_ROWS[protocol.splitting]:
        raise MbenchError(
            f"The {protocol.name} protocol needs {MIN_ROWS[protocol.splitting]} rows; "
            f"there are {len(target)}."
        )
    splits = protocol.splits(target["group"].values)
    target, notes = metric.usable(target, splits)
    if protocol.correlate_across == "targets" and target.sizes["neuroid"] < 3:
        raise MbenchError(
            f"The {protocol.name} protocol correlates across targets, so it needs at least 3; "
            f"there are {target.sizes['neuroid']}."
        )
    return Problem(target, splits, notes)
