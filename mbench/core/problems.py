"""From a benchmark's data to what a metric is given: a target and its splits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import presentations_of, stimuli_of
from mbench.core.chunks import column_chunks
from mbench.core.contracts import Dataset, Metric
from mbench.core.errors import MbenchError, listing
from mbench.core.estimates import with_units
from mbench.core.protocols import Protocol, Split, sorted_groups

FEWEST_ROWS = {"last row": 5, "shuffled rows": 30}


@dataclass(frozen=True)
class Problem:
    target: xr.DataArray
    splits: list[Split]
    notes: list[str]
    subject: str | None = None
    trials: xr.DataArray | None = None  # before subjects were averaged and targets left out

    @property
    def tested_ids(self) -> set[str]:
        ids = self.target["stimulus_id"].values
        return {name for split in self.splits for name in ids[split.test]}


def pose(dataset: Dataset, metric: Metric, protocol: Protocol) -> tuple[list[Problem], list[str]]:
    """One problem, or one a subject, with notes on whatever was left out."""
    if dataset.train is not None:
        problem = _fixed_split(dataset.train, dataset.target, metric)
        return [problem], problem.notes
    target, notes = dataset.target, list[str]()
    if protocol.by_groups:
        target, notes = join_groups_sharing_texts(target)
    elif len(set(target["group"].values)) < len(set(target["stimulus_id"].values)):
        notes = [f"The {protocol.name} protocol ignores groups, so related texts can leak."]
    target, notes = _answered(with_units(target), notes)
    if protocol.splitting == "last row" and dataset.level == "group":
        raise MbenchError(f"The {protocol.name} protocol fits each subject apart. Leave level out.")
    if dataset.level == "group":
        problem = _cross_validated(target, metric, protocol)
        return [problem], notes + problem.notes
    if "subject" not in target.coords or target["subject"].dims != ("presentation",):
        raise MbenchError("level=subject needs a `subject` for each row, and this data has none.")

    problems, refusals = [], []
    for subject in sorted_groups(target["subject"].values):
        own = target.isel(presentation=target["subject"].values == subject)
        try:
            problems.append(_cross_validated(own, metric, protocol, subject))
            notes += [f"Subject {subject}: {note}" for note in problems[-1].notes]
        except MbenchError as error:
            refusals.append(f"Subject {subject} is left out. {error}")
    if not problems:
        raise MbenchError(f"No subject can be scored. {refusals[0].partition('left out. ')[2]}")
    return problems, notes + refusals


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


def join_groups_sharing_texts(target: xr.DataArray) -> tuple[xr.DataArray, list[str]]:
    """Make one group of those with a text in common, so that no text is fitted and tested."""
    pairs = presentations_of(target)[["stimulus", "group"]].drop_duplicates()
    shared = sorted(set(pairs["stimulus"][pairs["stimulus"].duplicated()]))
    if not shared:
        return target, []
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(pairs["group"])
    for pair in zip(
        pairs["group"], pairs.groupby("stimulus")["group"].transform("min"), strict=True
    ):
        groups.merge(*pair)
    name_of = {group: min(joined) for joined in groups.subsets() for group in joined}
    joined = np.array([name_of[group] for group in target["group"].values], dtype=object)
    note = (
        f"{len(shared)} text(s) occur in several groups, such as {shared[0]!r}. Those groups "
        f"are joined, leaving {groups.n_subsets} of {len(groups)}."
    )
    return target.assign_coords(group=("presentation", joined)), [note]


def as_they_are(dataset: Dataset, metric: Metric) -> Problem:
    """Every row as a test row, for a model that answers without any fitting."""
    rows = np.arange(len(target := average_subjects(dataset.target)))
    splits = [Split(rows[:0], rows)]
    target, notes = metric.usable(target, splits)
    return Problem(target, splits, notes)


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


def _cross_validated(
    trials: xr.DataArray, metric: Metric, protocol: Protocol, subject: str | None = None
) -> Problem:
    target = trials if subject and not protocol.by_groups else average_subjects(trials)
    if not (subject or protocol.by_groups):  # back in the order of first appearance
        order = pd.Index(target["stimulus_id"].values).get_indexer(
            pd.unique(trials["stimulus_id"].values)
        )
        target = target.isel(presentation=order)
    if not protocol.by_groups and len(target) < FEWEST_ROWS[protocol.splitting]:
        raise MbenchError(
            f"The {protocol.name} protocol needs {FEWEST_ROWS[protocol.splitting]} rows; "
            f"there are {len(target)}."
        )
    splits = protocol.splits(target["group"].values)
    if protocol.by_groups:
        _check_folds(target, splits, metric)
    target, notes = metric.usable(target, splits)
    if protocol.correlate_across == "targets" and target.sizes["neuroid"] < 3:
        raise MbenchError(
            f"The {protocol.name} protocol correlates across targets, so it needs at least 3; "
            f"there are {target.sizes['neuroid']}."
        )
    return Problem(target, splits, notes, subject, trials)


def _check_folds(target: xr.DataArray, splits: list[Split], metric: Metric) -> None:
    texts, groups, needed = (
        target["stimulus"].values,
        target["group"].values,
        metric.min_test_stimuli,
    )
    if (fewest := min(len(set(texts[split.test])) for split in splits)) < needed:
        raise MbenchError(
            f"Too few stimuli for {len(splits)} folds: {len(set(texts))} texts in "
            f"{len(set(groups))} groups leave {fewest} in the smallest fold (groups that share a "
            f"text count as one). {metric.name} needs {needed} in each, so at least "
            f"{needed * len(splits)} texts in {len(splits)} groups."
        )


def _fixed_split(train: xr.DataArray, test: xr.DataArray, metric: Metric) -> Problem:
    for name in ("stimulus_id", "stimulus"):
        if both := sorted(set(train[name].values) & set(test[name].values)):
            raise MbenchError(f"The training and test splits share `{name}`s: {listing(both)}.")
    train, test = average_subjects(train), average_subjects(test)
    rows = np.arange(len(train) + len(test))
    splits = [Split(rows[: len(train)], rows[len(train) :])]
    target, notes = metric.usable(with_units(join_rows([train, test])), splits)
    return Problem(target, splits, notes)


def join_rows(parts: list[xr.DataArray]) -> xr.DataArray:
    """Assemblies one below the other, with the coordinates that they all have."""
    if len(parts) == 1:
        return parts[0]
    common = set.intersection(*(set(part.coords) for part in parts))
    parts = [part.drop_vars(set(part.coords) - common) for part in parts]
    return xr.concat(parts, "presentation", coords="minimal", compat="equals", join="exact")
