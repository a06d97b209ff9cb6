"""The noise ceiling: how well any model could predict the mean of these subjects."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import presentations_of, target_weights
from mbench.core.design import is_running
from mbench.runtime.parallel import column_chunks
from mbench.stats.estimates import Jackknife, membership

SAMPLING_VARIANCE = "sampling_variance"  # of each row, where rows are means of unnamed people
N_SPLITS = 40
VALUES_AT_ONCE = 2**18


def noise_ceiling(
    trials: xr.DataArray, targets: np.ndarray | None = None, tested: Collection[str] | None = None
) -> float | None:
    """The root of the mean split-half reliability; None unless that is surely above 0.

    `targets` and `tested` are the ids of the targets and stimuli that count, if not all.
    """
    rows = presentations_of(trials)
    rows = rows if tested is None else rows[rows["stimulus_id"].isin(tested)]
    if SAMPLING_VARIANCE in rows and trials.shape[1] == 1:
        return _from_known_noise(trials.values[rows.index, 0], rows)
    by_subjects = _from_halves(trials, rows, targets, "subject")
    if by_subjects or not (is_running(trials) and "repeat" in rows):
        return by_subjects
    is_repeated = rows.groupby("stimulus_id")["repeat"].nunique() > 1
    return _from_halves(trials, rows, targets, "repeat") if is_repeated.all() else None


def _from_halves(
    trials: xr.DataArray, rows: pd.DataFrame, targets: np.ndarray | None, halved: str
) -> float | None:
    if halved not in rows or rows[halved].nunique() < 2:
        return None
    subjects, stimuli = (pd.factorize(rows[name], sort=True)[0] for name in (halved, "stimulus_id"))
    n_subjects, n_stimuli = subjects.max() + 1, stimuli.max() + 1
    random = np.random.default_rng(0)
    first = np.array([random.permutation(n_subjects) < n_subjects // 2 for _ in range(N_SPLITS)])

    counted = pd.Index(ids := trials["neuroid_id"].values).isin(ids if targets is None else targets)
    columns, weights = np.flatnonzero(counted), target_weights(trials["neuroid_id"][counted])
    influence, reliability = np.zeros(n_stimuli), 0.0
    shape = n_stimuli * max(N_SPLITS, n_subjects), len(columns)
    for chunk in column_chunks(shape, VALUES_AT_ONCE):
        cube = _cube(trials.values[:, columns[chunk]][rows.index], subjects, stimuli)
        r, parts = _split_half(cube, first)
        lifted = 1 + np.maximum(r, -0.99)  # Spearman-Brown has a pole at -1
        reliability += weights[chunk] @ (2 * r / lifted)
        influence += parts @ (weights[chunk] * 2 / lifted**2)

    return _root(reliability, influence, rows["unit"].groupby(stimuli).first().to_numpy())


def _from_known_noise(means: np.ndarray, rows: pd.DataFrame) -> float | None:
    """The reliability is the share of the means' variance that their sampling does not explain."""
    noise, squares = rows[SAMPLING_VARIANCE].to_numpy(float), np.square(means - means.mean())
    share = noise.mean() / means.var(ddof=1)
    influence = (share * squares - noise) / squares.sum()
    return _root(1 - share, influence, rows["unit"].to_numpy())


def _root(reliability: float, influence: np.ndarray, units: np.ndarray) -> float | None:
    names, by_unit = membership(units)
    estimate = Jackknife(reliability, pd.Series(by_unit @ influence, names), pd.DataFrame())
    return float(np.sqrt(reliability)) if estimate.sampled().interval()[0] > 0 else None


def _cube(values: np.ndarray, subjects: np.ndarray, stimuli: np.ndarray) -> np.ndarray:
    """(subject, stimulus, target): the mean of each subject's trials, or NaN."""
    sums, counts = np.zeros((2, subjects.max() + 1, stimuli.max() + 1, values.shape[1]))
    np.add.at(sums, (subjects, stimuli), np.nan_to_num(values))
    np.add.at(counts, (subjects, stimuli), 1.0 - np.isnan(values))
    return sums / np.where(counts, counts, np.nan)


def _split_half(cube: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (subject, stimulus, target): each target's mean r, and each stimulus's influence."""
    present = np.isfinite(cube)
    filled = np.where(present, cube, 0)
    sums, counts = (
        [np.tensordot(half * 1.0, x, 1) for half in (first, ~first)]
        for x in (filled, present * 1.0)
    )
    both = (counts[0] > 0) & (counts[1] > 0)
    n = both.sum(axis=1, keepdims=True)

    def unit(total: np.ndarray, count: np.ndarray) -> np.ndarray:
        means = total / np.maximum(count, 1) * both
        centred = (means - means.sum(axis=1, keepdims=True) / np.maximum(n, 1)) * both
        length = np.linalg.norm(centred, axis=1, keepdims=True)
        return centred / np.where((length > 0) & (n > 2), length, np.inf)

    x, y = map(unit, sums, counts, strict=True)
    r = (x * y).sum(axis=1, keepdims=True)
    n_usable = np.maximum((n > 2).sum(axis=0), 1)
    influence = (x * y - r * (x * x + y * y) / 2).sum(axis=0) / n_usable
    return (r.sum(axis=0) / n_usable)[0], influence
