"""Ridge regression for many targets and penalties from one decomposition.

In the basis Z of the training rows' principal components, with a column of ones for the
intercept, ridge is diagonal: the coefficients are gain × Zᵀy, with gain = 1 / (variance + penalty)
and no penalty on the intercept. The hat matrix is H = Z diag(gain) Zᵀ, and the residuals that a
group g would have if it were left out are (I − H_gg)⁻¹ (y − Hy)_g.

A leading `...` in a shape stands for a stack of layers, fitted at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mbench.runtime.parallel import chunks

RANK_TOLERANCE = 1e-11
BY_ROW_UP_TO = (
    1500  # beyond this, summing each unit's rows first is the cheaper way to `training_influence`
)
TILE = 128
# A rare word may leave only a trace in the training rows. Scaled up by that, it would swamp the
# test rows, so no feature's spread there may be more than this.
MAX_SPREAD = 10


@dataclass(frozen=True)
class Components:
    train: np.ndarray  # (..., n_train, rank + 1), orthogonal columns; the first is all ones
    test: np.ndarray  # (..., n_test, rank + 1)
    variances: np.ndarray  # (..., rank + 1), the squared lengths of the columns of `train`

    def gains(self, penalties: Sequence[float] | np.ndarray) -> np.ndarray:
        """(n_penalties, ..., rank + 1)"""
        penalised = np.arange(self.variances.shape[-1]) > 0
        return np.array([1 / (self.variances + penalty * penalised) for penalty in penalties])


def standardise(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both on the scale of the training rows, in float64. A constant feature becomes 0."""
    varies = (train != train[..., :1, :]).any(axis=-2)
    train, test = centre(train, test)
    deviation, tested = (
        np.sqrt(squared_lengths(rows) / max(rows.shape[-2], 1)) for rows in (train, test)
    )
    deviation = np.maximum(deviation, tested / MAX_SPREAD)
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)[..., None, :]
    train *= scale
    return train, test * scale


def tells_apart(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """(...): whether the test rows differ in a feature that varies in training.

    If not, their prediction is constant, and varies only by rounding that correlates by chance.
    """
    varies = [(rows != rows[..., :1, :]).any(axis=-2) for rows in (train, test)]
    return (varies[0] & varies[1]).any(axis=-1)


def centre(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    train = train.astype(np.float64)
    train -= (mean := train.mean(axis=-2, keepdims=True))
    return train, test - mean


def squared_lengths(columns: np.ndarray) -> np.ndarray:
    return np.einsum("...nt,...nt->...t", columns, columns)


def decompose(
    train: np.ndarray, test: np.ndarray, dtype: type[np.floating] = np.float64
) -> Components:
    """The components of centred features, from the smaller of their two Gram matrices."""
    primal = train.shape[-1] < train.shape[-2]
    variances, vectors = np.linalg.eigh(train.mT @ train if primal else train @ train.mT)
    real = variances > RANK_TOLERANCE * variances[..., -1:]
    null = real.shape[-1] - real.sum(axis=-1).max()  # what a layer lacks of the rest becomes 0
    variances, vectors = (variances * real)[..., null:], (vectors * real[..., None, :])[..., null:]
    if primal:
        vectors = vectors.astype(dtype, copy=False)
        scores = [part.astype(dtype, copy=False) @ vectors for part in (train, test)]
    else:
        lengths = np.sqrt(variances)[..., None, :]
        scores = [vectors * lengths, test @ train.mT @ vectors / np.where(lengths, lengths, 1)]
    ours, theirs = (np.insert(part.astype(dtype, copy=False), 0, 1, axis=-1) for part in scores)
    return Components(ours, theirs, np.insert(variances, 0, train.shape[-2], axis=-1))


def by_group_size(groups: np.ndarray) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """An order of the rows with equal-sized groups side by side, and each (n_groups, size)."""
    _, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    sizes, n_groups = np.unique(counts, return_counts=True)
    return np.lexsort([codes, counts[codes]]), list(zip(n_groups, sizes, strict=True))


def best_penalties(errors: np.ndarray, *, shared: bool = False) -> np.ndarray:
    """From errors (n_penalties, ..., n_targets): each target's penalty, or the same for all."""
    counted = errors.sum(axis=-1, keepdims=True) if shared else errors
    return np.broadcast_to(counted.argmin(axis=0), errors.shape[1:])


class Fit(NamedTuple):
    predicted: np.ndarray  # (..., n_test, n_targets)
    left_out: np.ndarray  # (..., n_train, n_targets): the residuals with each group left out
    chosen: np.ndarray  # (..., n_penalties, n_targets): 1 for a target's penalty, else 0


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

    def errors(self, responses: np.ndarray, projected: np.ndarray | None = None) -> np.ndarray:
        """The squared leave-one-group-out error as (n_penalties, ..., n_targets)."""
        z, penalties = self._components.train, range(len(self._gains))
        if 4 * len(responses) <= responses.shape[1]:  # few rows: first find what maps them
            identity = np.eye(len(responses), dtype=z.dtype)
            each = (self._left_out(k, identity, z.mT) @ responses for k in penalties)
        else:
            projected = z.mT @ responses if projected is None else projected
            each = (self._left_out(k, responses, projected) for k in penalties)
        return np.array(list(map(squared_lengths, each)))

    def fit(self, responses: np.ndarray, choice: np.ndarray | None = None) -> Fit:
        """`choice` gives each target's penalty, if that is not to be the one of least error."""
        z, penalties = self._components.train, range(len(self._gains))
        projected = z.mT @ responses
        if choice is None:
            choice = best_penalties(self.errors(responses, projected))
        chosen = (choice[..., None, :] == np.c_[penalties]).astype(z.dtype)

        coefficients = _picked(self._gains, chosen) * projected
        left_out = responses - z @ coefficients
        for part, corrections in zip(self._grouped(left_out), self._corrections, strict=True):
            if part.shape[-2] == 1:
                part[..., 0, :] *= _picked(corrections[..., 0, 0], chosen)
            else:
                for k, some, own in _choosers(chosen):
                    before = part.take(some, axis=-1)
                    part[..., some] = np.where(
                        own[..., None, :, :], corrections[k] @ before, before
                    )
        return Fit(self._components.test @ coefficients, left_out, chosen)

    def training_influence(
        self, fit: Fit, gradient: np.ndarray, test_units: np.ndarray, train_units: np.ndarray
    ) -> np.ndarray:
        """How much each training unit adds to a score through each test unit's predictions.

        Leaving a group out lowers the predictions by Z_test diag(gain) Z_groupᵀ left_out, and
        `gradient` is the score's slope in them. The units are matrices that sum rows.
        """
        train, test = self._components.train, self._components.test
        test = test - test.mean(axis=-2, keepdims=True)  # a correlation does not see a shift
        if train.shape[-2] <= BY_ROW_UP_TO:
            by_row: Any = sum(
                (test * self._gains[k][..., None, :] @ train.mT)
                * (gradient[..., some] * own @ fit.left_out[..., some].mT)
                for k, some, own in _choosers(fit.chosen)
            )
            return test_units @ by_row @ train_units.T
        total = np.zeros((*train.shape[:-2], len(test_units), len(train_units)))
        tests = [(test[..., rows, :], gradient[..., rows, :]) for rows in test_units > 0]
        trains = [(train[..., rows, :], fit.left_out[..., rows, :]) for rows in train_units > 0]
        # Summed over a unit's rows, each side is (components, targets); a tile stays in the cache.
        for parts, some in product(*(chunks(side.shape[-1], TILE) for side in (train, gradient))):
            slopes, shifts = (
                np.stack([z[..., parts].mT @ values[..., some] for z, values in side], axis=-3)
                for side in (tests, trains)
            )
            slopes *= _picked(self._gains[..., parts], fit.chosen[..., some])[..., None, :, :]
            slopes, shifts = (one.reshape(*one.shape[:-2], -1) for one in (slopes, shifts))
            total += slopes @ shifts.mT
        return total

    def effective_rank(self, fit: Fit) -> np.ndarray:
        """About how many directions in feature space each target's predictions draw on."""
        shares = np.square(self._gains * self._components.variances)[..., 1:]
        spread = np.square(shares.sum(axis=-1)) / np.square(shares).sum(axis=-1).clip(1e-300)
        return _picked(spread[..., None], fit.chosen)[..., 0, :]

    def _left_out(self, penalty: int, responses: np.ndarray, projected: np.ndarray) -> np.ndarray:
        residuals = self._components.train @ (self._gains[penalty][..., None] * projected)
        np.subtract(responses, residuals, out=residuals)
        for part, corrections in zip(self._grouped(residuals), self._corrections, strict=True):
            apply = np.multiply if part.shape[-2] == 1 else np.matmul
            apply(corrections[penalty], part, out=part)
        return residuals

    def _grouped(self, rows: np.ndarray) -> list[np.ndarray]:
        """Views of shape (..., n_groups, size, columns), one for each size."""
        ends = np.cumsum([n_groups * size for n_groups, size in self._blocks])
        return [
            part.reshape(*rows.shape[:-2], *block, -1, copy=False)
            for part, block in zip(np.split(rows, ends[:-1], axis=-2), self._blocks, strict=True)
        ]

    def _corrections_for(self, z: np.ndarray) -> np.ndarray:
        """(I − H_gg)⁻¹ as (n_penalties, ..., n_groups, size, size)."""
        if z.shape[-2] == 1:
            leverages = np.square(z[..., 0, :]) @ np.moveaxis(self._gains, 0, -1)
            return 1 / (1 - np.moveaxis(leverages, -1, 0)[..., None, None])
        identity, gains = np.eye(z.shape[-2], dtype=z.dtype), self._gains[..., None, None, :]
        return np.array([np.linalg.inv(identity - (z * gain) @ z.mT) for gain in gains])


def _picked(by_penalty: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """From (n_penalties, ..., n) to (..., n, n_targets), by each target's own penalty."""
    return np.moveaxis(by_penalty, 0, -1) @ chosen


def _choosers(chosen: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each penalty that is used, the targets that take it in any layer, and in which they do."""
    for k, own in enumerate(np.moveaxis(chosen, -2, 0)):
        if len(some := np.flatnonzero(own.reshape(-1, own.shape[-1]).any(axis=0))):
            yield k, some, own[..., None, some]
