"""Ridge regression for many targets and penalties from one decomposition.

In the basis Z of the training rows' principal components, with a column of ones for the
intercept, ridge is diagonal: the coefficients are gain × Zᵀy, with gain = 1 / (variance + penalty)
and no penalty on the intercept. The hat matrix is H = Z diag(gain) Zᵀ, and the residuals that a
group g would have if it were left out are (I − H_gg)⁻¹ (y − Hy)_g.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

RANK_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Components:
    train: np.ndarray  # (n_train, rank + 1), orthogonal columns; the first is all ones
    test: np.ndarray  # (n_test, rank + 1)
    variances: np.ndarray  # (rank + 1,), the squared lengths of the columns of `train`


def standardise(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both on the scale of the training rows, in float64. A constant feature becomes 0."""
    varies = train.max(axis=0) > train.min(axis=0)
    train, test = centre(train, test)
    deviation = np.sqrt(np.einsum("ij,ij->j", train, train) / len(train))
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
    return train * scale, test * scale


def centre(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = train.mean(axis=0, dtype=np.float64)
    return train - mean, test - mean


def decompose(train: np.ndarray, test: np.ndarray) -> Components:
    """The components of centred features, from the smaller of their two Gram matrices."""
    primal = train.shape[1] < len(train)
    variances, vectors = np.linalg.eigh(train.T @ train if primal else train @ train.T)
    null = np.count_nonzero(variances <= RANK_TOLERANCE * variances[-1])
    variances, vectors = variances[null:], vectors[:, null:]
    if primal:
        scores = train @ vectors, test @ vectors
    else:
        scores = vectors * np.sqrt(variances), test @ train.T @ vectors / np.sqrt(variances)
    with_ones = [np.column_stack([np.ones(len(part)), part]) for part in scores]
    return Components(with_ones[0], with_ones[1], np.append(len(train), variances))


def rows_by_group_size(groups: np.ndarray) -> list[np.ndarray]:
    """For each size that occurs, the rows of the groups of that size: (n_groups, size)."""
    _, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(codes, kind="stable")
    sizes = counts[codes[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(counts)]


class Fit(NamedTuple):
    predicted: np.ndarray  # (n_test, n_targets)
    left_out: np.ndarray  # (n_train, n_targets): each row's residual when its group is left out
    choice: np.ndarray  # (n_targets,): the index of the penalty


class GroupRidge:
    """Ridge in which each target takes the penalty with the least leave-one-group-out error."""

    def __init__(self, components: Components, penalties: np.ndarray, blocks: list[np.ndarray]):
        self._components = components
        self._gains = 1 / (components.variances + penalties[:, None])  # (n_penalties, rank + 1)
        self._gains[:, 0] = 1 / components.variances[0]
        self._blocks = blocks
        self._corrections = [
            [np.linalg.inv(np.eye(z.shape[1]) - (z * gain) @ z.mT) for gain in self._gains]
            for z in (components.train[rows] for rows in blocks)
        ]

    def errors(self, responses: np.ndarray) -> np.ndarray:
        """The left-out squared error, (n_penalties, n_targets)."""
        projected = self._components.train.T @ responses
        each = (self._left_out(responses, projected, k) for k in range(len(self._gains)))
        return np.array([np.einsum("nt,nt->t", residuals, residuals) for residuals in each])

    def fit(self, responses: np.ndarray, penalty: int | None = None) -> Fit:
        """With each target's best penalty, or else the one given."""
        n_targets = responses.shape[1]
        choice = (
            self.errors(responses).argmin(axis=0)
            if penalty is None
            else np.full(n_targets, penalty)
        )
        projected, left_out = self._components.train.T @ responses, np.empty_like(responses)
        for k in np.unique(choice):
            own = choice == k
            left_out[:, own] = self._left_out(responses[:, own], projected[:, own], k)
        return Fit(self._components.test @ (self._gains[choice].T * projected), left_out, choice)

    def pulls(
        self, fit: Fit, gradient: np.ndarray, test_units: np.ndarray, train_units: np.ndarray
    ) -> np.ndarray:
        """How much each training unit adds to a score through each test unit's predictions.

        Leaving a group out lowers the predictions by Z_test diag(gain) Z_groupᵀ left_out, and
        `gradient` is the score's slope in them. The units are matrices that sum rows.
        """
        train, test = self._components.train, self._components.test
        test = test - test.mean(axis=0)  # a correlation does not see a shift of the whole fold
        by_row = np.zeros((len(test), len(train)))
        for k in np.unique(fit.choice):
            own = fit.choice == k
            smoother = (test * self._gains[k]) @ train.T
            smoother *= gradient[:, own] @ fit.left_out[:, own].T
            by_row += smoother
        return test_units @ by_row @ train_units.T

    def directions(self, fit: Fit) -> np.ndarray:
        """About how many directions in feature space each target's predictions draw on."""
        shares = np.square(self._gains * self._components.variances)[:, 1:]
        spread = np.square(shares.sum(axis=1)) / np.square(shares).sum(axis=1).clip(1e-300)
        return spread[fit.choice]

    def _left_out(self, responses: np.ndarray, projected: np.ndarray, penalty: int) -> np.ndarray:
        residuals = responses - self._components.train @ (self._gains[penalty, :, None] * projected)
        for rows, corrections in zip(self._blocks, self._corrections, strict=True):
            residuals[rows] = corrections[penalty] @ residuals[rows]
        return residuals
