"""Ridge regression for many targets and penalties from one decomposition.

In the basis Z of the training rows' principal components, with a column of ones for the
intercept, ridge is diagonal: the coefficients are gain × Zᵀy, with gain = 1 / (variance + penalty)
and no penalty on the intercept. The hat matrix is H = Z diag(gain) Zᵀ, and the residuals that a
group g would have if it were left out are (I − H_gg)⁻¹ (y − Hy)_g.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

RANK_TOLERANCE = 1e-11
TILE = 128
BY_ROW_UP_TO = 1500  # beyond this, summing each unit's rows first is the cheaper way to `pulls`


@dataclass(frozen=True)
class Components:
    train: np.ndarray  # (n_train, rank + 1), orthogonal columns; the first is all ones
    test: np.ndarray  # (n_test, rank + 1)
    variances: np.ndarray  # (rank + 1,), the squared lengths of the columns of `train`

    def gains(self, penalties: Sequence[float] | np.ndarray) -> np.ndarray:
        """(n_penalties, rank + 1)"""
        return 1 / (self.variances + np.outer(penalties, np.arange(len(self.variances)) > 0))


def standardise(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both on the scale of the training rows, in float64. A constant feature becomes 0."""
    varies = train.max(axis=0) > train.min(axis=0)
    train, test = centre(train, test)
    deviation = np.sqrt(np.einsum("ij,ij->j", train, train) / len(train))
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
    train *= scale
    return train, test * scale


def centre(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = train.mean(axis=0, dtype=np.float64)
    return train - mean, test - mean


def decompose(
    train: np.ndarray, test: np.ndarray, dtype: type[np.floating] = np.float64
) -> Components:
    """The components of centred features, from the smaller of their two Gram matrices."""
    primal = train.shape[1] < len(train)
    variances, vectors = np.linalg.eigh(train.T @ train if primal else train @ train.T)
    null = np.count_nonzero(variances <= RANK_TOLERANCE * variances[-1])
    variances, vectors = variances[null:], vectors[:, null:]
    ours, theirs = (np.ones((len(part), len(variances) + 1), dtype) for part in (train, test))
    if primal:
        vectors = vectors.astype(dtype, copy=False)
        ours[:, 1:], theirs[:, 1:] = (part.astype(dtype) @ vectors for part in (train, test))
    else:
        ours[:, 1:] = vectors * np.sqrt(variances)
        theirs[:, 1:] = test @ train.T @ vectors / np.sqrt(variances)
    return Components(ours, theirs, np.append(len(train), variances))


def by_group_size(groups: np.ndarray) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """An order of the rows with equal-sized groups side by side, and each (n_groups, size)."""
    _, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    sizes, n_groups = np.unique(counts, return_counts=True)
    return np.lexsort([codes, counts[codes]]), list(zip(n_groups, sizes, strict=True))


class Fit(NamedTuple):
    predicted: np.ndarray  # (n_test, n_targets)
    left_out: np.ndarray  # (n_train, n_targets): each row's residual when its group is left out
    choice: np.ndarray  # (n_targets,): the index of the penalty


class GroupRidge:
    """Ridge in which each target takes the penalty with the least leave-one-group-out error.

    The training rows are in the order of `by_group_size`. It works in the components' dtype.
    """

    def __init__(
        self, components: Components, penalties: np.ndarray, blocks: list[tuple[int, int]]
    ) -> None:
        self._components, self._blocks = components, blocks
        self._gains = components.gains(penalties).astype(components.train.dtype)
        self._corrections = [self._corrections_for(z) for z in self._grouped(components.train)]

    def fit(self, responses: np.ndarray) -> Fit:
        z = self._components.train
        projected, errors = z.T @ responses, np.zeros((len(self._gains), responses.shape[1]))
        scaled, residuals = np.empty_like(projected), np.empty_like(responses)
        for k, gain in enumerate(self._gains):
            np.matmul(z, np.multiply(gain[:, None], projected, out=scaled), out=residuals)
            np.subtract(responses, residuals, out=residuals)
            for part, corrections in zip(self._grouped(residuals), self._corrections, strict=True):
                errors[k] += _squared_lengths(corrections[k], part)
        choice = errors.argmin(axis=0)
        coefficients = self._gains.T.take(choice, axis=1) * projected
        left_out = responses - z @ coefficients
        for part, corrections in zip(self._grouped(left_out), self._corrections, strict=True):
            _correct(part, corrections, choice)
        return Fit(self._components.test @ coefficients, left_out, choice)

    def pulls(
        self, fit: Fit, gradient: np.ndarray, test_units: np.ndarray, train_units: np.ndarray
    ) -> np.ndarray:
        """How much each training unit adds to a score through each test unit's predictions.

        Leaving a group out lowers the predictions by Z_test diag(gain) Z_groupᵀ left_out, and
        `gradient` is the score's slope in them. The units are matrices that sum rows.
        """
        train, test = self._components.train, self._components.test
        test = test - test.mean(axis=0)  # a correlation does not see a shift of the whole fold
        if len(train) <= BY_ROW_UP_TO:
            by_row = np.zeros((len(test), len(train)), train.dtype)
            for k in np.unique(fit.choice):
                own = fit.choice == k
                smoother = (test * self._gains[k]) @ train.T
                by_row += smoother * (gradient[:, own] @ fit.left_out[:, own].T)
            return test_units @ by_row @ train_units.T
        total = np.zeros((len(test_units), len(train_units)))
        tests = [(test[rows], gradient[rows]) for rows in test_units > 0]
        trains = [(train[rows], fit.left_out[rows]) for rows in train_units > 0]
        # Summed over a unit's rows, each side is (components, targets); a tile stays in the cache.
        for parts, some in product(_tiles(train.shape[1]), _tiles(gradient.shape[1])):
            slopes, shifts = (
                np.array([z[:, parts].T @ values[:, some] for z, values in side])
                for side in (tests, trains)
            )
            total += np.tensordot(
                slopes * self._gains[fit.choice[some], parts].T, shifts, ((1, 2), (1, 2))
            )
        return total

    def directions(self, fit: Fit) -> np.ndarray:
        """About how many directions in feature space each target's predictions draw on."""
        shares = np.square(self._gains * self._components.variances)[:, 1:]
        spread = np.square(shares.sum(axis=1)) / np.square(shares).sum(axis=1).clip(1e-300)
        return spread[fit.choice]

    def _grouped(self, rows: np.ndarray) -> list[np.ndarray]:
        """Views of shape (n_groups, size, columns), one for each size."""
        views, start = [], 0
        for n_groups, size in self._blocks:
            views.append(
                rows[start : (start := start + n_groups * size)].reshape(n_groups, size, -1)
            )
        return views

    def _corrections_for(self, z: np.ndarray) -> np.ndarray:
        """(I − H_gg)⁻¹ as (n_penalties, n_groups, size, size)."""
        if z.shape[1] == 1:
            return 1 / (1 - self._gains @ np.square(z[:, 0]).T)[..., None, None]
        identity = np.eye(z.shape[1], dtype=z.dtype)
        return np.array([np.linalg.inv(identity - (z * gain) @ z.mT) for gain in self._gains])


def _squared_lengths(corrections: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Of each target's corrected residuals. Those are (n_groups, size, targets), and get spoilt."""
    if residuals.shape[1] == 1:
        return np.square(corrections.ravel()) @ np.square(residuals, out=residuals)[:, 0]
    left_out = corrections @ residuals
    return np.einsum("gst,gst->t", left_out, left_out)


def _correct(residuals: np.ndarray, corrections: np.ndarray, choice: np.ndarray) -> None:
    """In place, each target with the corrections of its own penalty."""
    if residuals.shape[1] == 1:
        residuals[:, 0] *= corrections[:, :, 0, 0].T.take(choice, axis=1)
        return
    for k in np.unique(choice):
        residuals[..., choice == k] = corrections[k] @ residuals[..., choice == k]


def _tiles(length: int) -> list[slice]:
    return [slice(start, start + TILE) for start in range(0, length, TILE)]
