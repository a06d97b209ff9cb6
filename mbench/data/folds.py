"""Folds as data. Dealt, given and fixed splits are all a coordinate, and pass the same checks."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import join_rows, normalise, presentations_of
from mbench.core.benchmark import Dataset
from mbench.core.design import is_running
from mbench.core.errors import MbenchError, listing
from mbench.data.splitters import TRAINING
from mbench.data.texts import letters


def checked(dataset: Dataset) -> Dataset:
    """With normalised assemblies, and with any rows of the fold `train` as the training split."""
    target = normalise(dataset.target)
    train = None if dataset.train is None else normalise(dataset.train)
    if train is None and "fold" in target.coords and (rows := target["fold"] == TRAINING).any():
        if rows.all():
            raise MbenchError(f"Every row is in the fold `{TRAINING}`, so none can be tested.")
        train, target = target[rows.values], target[~rows.values]
    return replace(dataset, target=target, train=train)


def all_rows(dataset: Dataset) -> xr.DataArray:
    """The target, below any training split, which becomes a fold."""
    train, test = dataset.train, dataset.target
    if train is None:
        return test
    if both := sorted(set(train["stimulus_id"].values) & set(test["stimulus_id"].values)):
        raise MbenchError(f"The training and test splits share `stimulus_id`s: {listing(both)}.")
    tested = test if "fold" in test.coords else _in_fold(test, "test")
    return join_rows([_in_fold(train, TRAINING), tested])


def linked(*labels: pd.Series | np.ndarray) -> np.ndarray:
    """A number for each row, shared by rows that have a label in common, directly or not."""
    codes = [pd.factorize(own)[0] for own in labels]
    sets = np.arange(len(codes[0]))
    if len(codes) == 1 or all((own == codes[0]).all() for own in codes):
        return pd.factorize(np.where(codes[0] < 0, -1 - sets, codes[0]))[0]
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    # Each row points to the first one with its label. A missing label links to nothing.
    firsts = [
        np.where(own < 0, sets, pd.Series(sets).groupby(own).transform("min")) for own in codes
    ]
    pairs = np.tile(sets, len(firsts)), np.concatenate(firsts)
    links = sparse.csr_array((np.ones(len(pairs[0])), pairs), (len(sets), len(sets)))
    return connected_components(links, directed=False)[1]


def same_texts(texts: pd.Series) -> np.ndarray:
    """A number for each row, shared by texts that differ only in spacing, case or punctuation."""
    codes, distinct = pd.factorize(texts)
    return pd.factorize(np.array([letters(str(text)) for text in distinct], object))[0][codes]


def join_groups_sharing_texts(target: xr.DataArray) -> tuple[xr.DataArray, list[str]]:
    """Make one group of those with a text in common, so that no text is fitted and tested."""
    if is_running(target):  # stories with the same words share a fold already
        return target, []
    rows = presentations_of(target)
    check_apart(rows)
    groups, texts = rows["group"], same_texts(rows["stimulus"])
    if "fold" in rows:  # training rows are never tested, so they can stay as they are
        texts = np.where(rows["fold"] == TRAINING, texts.max() + 1 + rows.index, texts)
    shared = groups.groupby(texts).transform("nunique") > 1
    if not shared.any():
        return target, []
    joined = groups.groupby(linked(groups, texts)).transform("min")
    note = (
        f"{len(set(texts[shared]))} text(s) occur in several groups or spellings, such as "
        f"{rows['stimulus'][shared].min()[:200]!r}. Those groups are joined, leaving "
        f"{joined.nunique()} of {groups.nunique()}."
    )
    return target.assign_coords(group=("presentation", joined.to_numpy(object))), [note]


def check_apart(rows: pd.DataFrame) -> None:
    """Refuse given folds that part a group, or a text from itself."""
    if "fold" not in rows:
        return
    for name, same in (("stimulus", same_texts(rows["stimulus"])), ("group", rows["group"])):
        if (parted := rows["fold"].groupby(same).transform("nunique") > 1).any():
            sides = "training and test splits" if TRAINING in set(rows["fold"]) else "folds"
            shown = listing((str(value)[:80] for value in rows[name][parted].unique()), 3)
            raise MbenchError(
                f"The {sides} share `{name}`s, so they would leak: {shown}. Keep each on one side."
            )


def _in_fold(rows: xr.DataArray, name: str) -> xr.DataArray:
    return rows.assign_coords(fold=("presentation", np.full(len(rows), name, object)))


def without_texts(
    train: pd.DataFrame, tests: Iterable[pd.DataFrame]
) -> tuple[pd.DataFrame, list[str]]:
    """The training rows whose texts no test split has."""
    tested = {letters(text) for test in tests for text in test["stimulus"]}
    leaks = train["stimulus"].map(letters).isin(tested)
    if leaks.all():
        raise MbenchError("Every training row is also a test row. Give a real training split.")
    notes = [f"{leaks.sum():,} training rows are left out, as they are test rows too."]
    return train[~leaks], notes if leaks.any() else []
