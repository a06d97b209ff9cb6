"""From a benchmark's data to what a metric is given: a target and its splits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from mbench.core.assemblies import presentations_of, stimuli_of
from mbench.core.benchmark import Dataset
from mbench.core.design import Design, is_running
from mbench.core.errors import MbenchError, listing
from mbench.core.metric import Metric
from mbench.core.protocols import Protocol, Split, Splitter, sorted_groups
from mbench.data import folds, gaps
from mbench.data.splitters import N_FOLDS, TRAINING, AllRows, GivenFolds
from mbench.data.stories.stretches import without_drift
from mbench.runtime.parallel import column_chunks
from mbench.stats.estimates import with_units
from mbench.stats.offsets import without_offsets

MIN_TRAINING_GROUPS = 3  # a penalty is chosen by leaving one out


@dataclass(frozen=True)
class SplitTarget:
    target: xr.DataArray
    splits: list[Split]
    notes: list[str]
    subject: str | None
    trials: xr.DataArray  # before subjects were averaged and targets left out
    offsets: Sequence[str]  # the coordinates whose offsets were removed
    design: Design | None = None

    def tested(self, coordinate: str) -> set[str]:
        values = self.target[coordinate].values
        return {value for split in self.splits for value in values[split.test]}


def make_splits(
    dataset: Dataset, metric: Metric, protocol: Protocol, *, fitted: bool = True
) -> tuple[list[SplitTarget], list[str]]:
    """One target with its splits, or one for each subject; and notes on what was left out."""
    trials, notes = folds.all_rows(dataset), list[str]()
    if dataset.splitter and protocol.splitter.needs_subjects:
        raise MbenchError(f"The {protocol.name} protocol cannot score these data. Leave it out.")
    splitter = dataset.splitter or splitter_for(trials, protocol.splitter)
    splitter, design = (splitter, dataset.design) if fitted else (AllRows(), None)
    if splitter.keeps_groups:
        trials, notes = folds.join_groups_sharing_texts(trials)
    elif len(set(trials["group"].values)) < len(set(trials["stimulus_id"].values)):
        notes = [f"The {protocol.name} protocol ignores groups, so related texts can leak."]
    trials, notes = _answered(trials, notes)
    trials = with_units(trials)
    if design and design.drift:
        trials = without_drift(trials, design.drift)
        notes.append("Slow drift is removed from the responses, in each story and fold apart.")

    def split(own: xr.DataArray, subject: str | None = None) -> SplitTarget:
        own, removed = remove_offsets(own, dataset.offsets if protocol.keeps_groups else ())
        target, dropped = _rows_to_split(own, splitter, by_subject=subject is not None)
        target, splits, unusable = _split(target, splitter, metric, protocol)
        return SplitTarget(target, splits, dropped + unusable, subject, own, removed, design)

    if dataset.level == "group":
        if protocol.splitter.needs_subjects:
            raise MbenchError(
                f"The {protocol.name} protocol fits each subject apart. Leave level out."
            )
        whole = split(trials)
        notes += [
            f"Texts differ by {name}, so each {name}'s offset is removed." for name in whole.offsets
        ]
        return [whole], notes + whole.notes
    if "subject" not in trials.coords or trials["subject"].dims != ("presentation",):
        raise MbenchError("level=subject needs a `subject` for each row, and this data has none.")
    subjects, refusals = [], []
    for subject in sorted_groups(trials["subject"].values):
        try:
            subjects.append(split(trials[trials["subject"].values == subject], subject))
            notes += [f"Subject {subject}: {note}" for note in subjects[-1].notes]
        except MbenchError as error:
            refusals.append(f"Subject {subject} is left out. {error}")
    if not subjects:
        raise MbenchError(f"No subject can be scored. {refusals[0].partition('left out. ')[2]}")
    return subjects, notes + refusals


def splitter_for(rows: xr.DataArray, usual: Splitter) -> Splitter:
    """A training split always holds, and the data's own folds hold wherever groups do."""
    has_own = "fold" in rows.coords and (usual.keeps_groups or TRAINING in rows["fold"].values)
    return GivenFolds() if has_own else usual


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
    keys = ["stimulus_id", "subject", *(["repeat"] if is_running(target) else [])]
    if repeats := presentations_of(target).filter(keys).duplicated().sum():
        notes = [*notes, f"{repeats:,} row(s) repeat a stimulus for one subject."]
    return target, notes


def _rows_to_split(
    trials: xr.DataArray, splitter: Splitter, *, by_subject: bool
) -> tuple[xr.DataArray, list[str]]:
    """One row for each stimulus. A splitter that ignores groups gets rows in the data's order."""
    if splitter.keeps_groups:
        return gaps.without_sparse_rows(average_subjects(trials))
    if by_subject:
        return trials, []
    target = average_subjects(trials)
    ids = pd.unique(trials["stimulus_id"].values)
    return target.isel(presentation=pd.Index(target["stimulus_id"].values).get_indexer(ids)), []


def _split(
    target: xr.DataArray, splitter: Splitter, metric: Metric, protocol: Protocol
) -> tuple[xr.DataArray, list[Split], list[str]]:
    if len(target) < splitter.min_rows:
        raise MbenchError(
            f"The {protocol.name} protocol needs {splitter.min_rows} rows; there are {len(target)}."
        )
    splits, filled = [_as_split(*own) for own in splitter.split(target)], list[str]()
    target, ids = target.drop_vars("fold", errors="ignore"), target["stimulus_id"].values
    is_checked = splitter.keeps_groups and not isinstance(splitter, AllRows)
    if is_checked:
        _check(target, splits, metric)
        target, filled = gaps.with_gaps_filled(target, splits)
    target, unusable = metric.usable(target, splits)
    if len(target) < len(ids):
        splits = _on_rest(splits, pd.Index(target["stimulus_id"].values).get_indexer(ids))
        if is_checked:
            _check(target, splits, metric)
    if protocol.correlate_across == "targets" and target.sizes["neuroid"] < 3:
        raise MbenchError(
            f"The {protocol.name} protocol correlates across targets, so it needs at least 3; "
            f"there are {target.sizes['neuroid']}."
        )
    return target, splits, filled + unusable


def _as_split(*sides: ArrayLike) -> Split:
    """From row numbers or masks, as scikit-learn's splitters may give them."""
    arrays = map(np.asarray, sides)
    return Split(*(np.flatnonzero(a) if a.dtype == bool else a.astype(int) for a in arrays))


def _on_rest(splits: list[Split], places: np.ndarray) -> list[Split]:
    """The splits after rows were left out. `places` has each row's new number, or -1."""
    moved = (Split(*(places[rows][places[rows] >= 0] for rows in split)) for split in splits)
    return [split for split in moved if len(split.test)]


def _check(target: xr.DataArray, splits: list[Split], metric: Metric) -> None:
    """However the rows are split, as many must be tested as the standard folds need."""
    texts, groups = (
        target[n].values for n in ("stimulus_id" if is_running(target) else "stimulus", "group")
    )
    tested = np.array([row for split in splits for row in split.test], int)
    if len(set(tested)) < len(tested) or any(
        set(groups[split.train]) & set(groups[split.test]) for split in splits
    ):
        raise MbenchError(
            "The splitter puts a group on both sides of a split, or tests a row twice. Correct it, "
            "or set keeps_groups = False, which gives scores without intervals."
        )
    n_texts, n_groups = len(set(texts[tested])), len(set(groups[tested]))
    smallest = min((len(set(texts[split.test])) for split in splits), default=0)
    each = metric.capabilities.min_test_stimuli
    if n_groups < N_FOLDS and is_running(target):
        raise MbenchError(
            f"Too little to test: {n_groups} sentence(s) or block(s) of about 40 s, where "
            f"{N_FOLDS} are needed."
        )
    if n_groups < N_FOLDS or n_texts < each * N_FOLDS or smallest < each:
        raise MbenchError(
            f"Too few stimuli to test: {n_texts} text(s) in {n_groups} group(s), with {smallest} "
            f"in the smallest fold (groups that share a text count as one). {metric.name} needs "
            f"at least {each * N_FOLDS} texts in {N_FOLDS} groups, and {each} in each fold."
        )
    if (fewest := min(len(set(groups[split.train])) for split in splits)) < MIN_TRAINING_GROUPS:
        raise MbenchError(
            f"Too few stimuli to train on: a fold leaves {fewest} group(s), and "
            f"{MIN_TRAINING_GROUPS} are needed."
        )
