"""Folds for running text, the blocks within them, and removing drift from each fold apart."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import presentations_of
from mbench.core.design import PLACE
from mbench.core.errors import MbenchError, listing, suggestion
from mbench.data.splitters import N_FOLDS, TRAINING
from mbench.runtime.parallel import column_chunks
from mbench.stats.estimates import MIN_UNITS

GAP = 10  # seconds
BLOCK = 40  # seconds: the sample for penalties and intervals
DRIFT = 0.008  # Hz
MIN_STRETCH = 10  # rows


class Stretches(NamedTuple):
    table: pd.DataFrame  # each row's `fold` and `group`
    note: str


def stretches(rows: pd.DataFrame, block: float, test_story: str | None = None) -> Stretches:
    """`rows` has `story`, `text`, `set`, and `place`: how many rows into the text it lies."""
    sets, start = rows["set"], rows["place"].groupby(rows["text"]).transform("min")
    length = (rows["place"] - start).groupby(rows["text"]).transform("max") + 1
    share = (rows["place"] - start + 0.5) / length
    sizes = (
        length.groupby([sets, rows["text"]], sort=False).first().groupby("set", sort=False).sum()
    )
    n_stretches = pd.Series(1, rows.index)
    if test_story is not None:
        if test_story not in set(rows["story"]) or len(sizes) < 2:
            raise MbenchError(
                f"test_story={test_story} needs that story and another to fit on. "
                + suggestion(test_story, set(rows["story"]))
            )
        is_tested = sets == sets[rows["story"] == test_story].iloc[0]
        folds, note = np.where(is_tested, "test", TRAINING), f"Tested on the story {test_story}."
    elif len(sizes) >= N_FOLDS:
        folds, note = sets.map(_dealt(sizes)), "The folds are whole stories."
    else:
        if sets.nunique() < rows["text"].nunique():
            raise MbenchError(
                f"Stories that belong together or share passages must share a fold, such as "
                f"{listing(rows['story'][sets != rows['text']].unique(), 3)}. That leaves "
                f"{len(sizes)} of the {N_FOLDS} folds. Name a test_story, or score them apart."
            )
        counts = _shared_out(sizes)
        n_stretches = sets.map(counts)
        folds = sets.map(counts.cumsum() - counts) + (share * n_stretches).astype(int)
        note = "The folds are contiguous stretches, with a gap around the one that is tested."
        if (shortest := (sizes / counts).min()) < MIN_STRETCH:
            raise MbenchError(
                f"The data are too short: one of {N_FOLDS} stretches would have {shortest:.0f} "
                f"rows, and {MIN_STRETCH} are needed."
            )

    def groups(fewest: int) -> pd.Series:
        span = length / n_stretches
        n_blocks = np.maximum((span / block).round(), np.where(span >= block, fewest, 1))
        numbers = (share * n_stretches * n_blocks).astype(int)
        return (rows["text"] + numbers.map(" #{:04}".format)).mask(
            n_blocks * n_stretches == 1, sets
        )

    found = groups(1) if groups(1).nunique() >= MIN_UNITS else groups(2)
    return Stretches(pd.DataFrame({"fold": folds, "group": found}, rows.index), note)


def without_drift(trials: xr.DataArray, drift: float) -> xr.DataArray:
    """In each story and fold apart: a filter over a whole story would link its folds."""
    rows = presentations_of(trials)
    values = trials.values.astype(np.result_type(trials.dtype, np.float32))
    places, keys = rows[PLACE].to_numpy(), ["subject", "repeat", "story", "fold"]
    for own in rows.groupby(rows.columns.intersection(keys).tolist()).indices.values():
        cycles = (np.ptp(places[own]) + 1) * drift
        remove_cosines(values, own, places[own], 1, max(int(2 * cycles), cycles >= BLOCK * DRIFT))
    return trials.copy(data=values)


def remove_cosines(
    values: np.ndarray, rows: np.ndarray, times: np.ndarray, step: float, order: int
) -> None:
    """Take the mean and the `order` slowest cosines off these rows, in place."""
    phase = np.pi * (times - times.min() + step / 2) / (np.ptp(times) + step)
    orders = range(min(order, max(1, len(rows) // 4)) + 1)
    basis = np.linalg.qr(np.cos(np.outer(phase, orders)))[0]
    for chunk in column_chunks((len(rows), values.shape[1])):
        own = values[rows, chunk].astype(float)
        there = np.isfinite(own)
        own = np.where(there, own, 0)
        own = (own - own.sum(axis=0) / there.sum(axis=0).clip(1)) * there
        own -= basis @ (basis.T @ own)
        values[rows, chunk] = np.where(there & (len(rows) > 2), own, np.nan)


def _dealt(sizes: pd.Series) -> dict[str, int]:
    """The longest first, each to the fold that has least."""
    loads, folds = np.zeros(N_FOLDS), {}
    for name, size in sizes.sort_values(ascending=False, kind="stable").items():
        folds[name] = int(loads.argmin())
        loads[folds[name]] += size
    return folds


def _shared_out(sizes: pd.Series) -> pd.Series:
    """How many of the stretches each story gets."""
    counts = pd.Series(1, sizes.index)
    while counts.sum() < N_FOLDS:
        counts[(sizes / counts).idxmax()] += 1
    return counts
