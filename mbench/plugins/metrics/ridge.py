"""Ridge regression for many targets and penalties from one decomposition.

In the basis Z of the training rows' principal components, with a column of ones for the
intercept, ridge is diagonal: the coefficients are gain × Zᵀy, with gain = 1 / (variance + penalty)
and no penalty on the intercept. The hat matrix is H = Z diag(gain) Zᵀ, and the residuals that a
group g would have if it were left out are (I − H_gg)⁻¹ (y − Hy)_g.
"""

from dataclasses import dataclass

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
    mean = train.mean(axis=0, dtype=np.float64)
    train, test = train - mean, test - mean
    deviation = np.sqrt(np.einsum("ij,ij->j", train, train) / len(train))
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
    return train * scale, test * scale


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


class GroupRidge:
    """Ridge in which each target takes the penalty with the least leave-one-group-out error."""

    def __init__(self, components: Components, penalties: np.ndarray, blocks: list[np.ndarray]):
        self._components = components
        self._gains = 1 / (components.variances + penalties[:, None])  # (n_penalties, rank + 1)
        self._gains[:, 0] = 1 / components.variances[0]
        self._blocks = [(rows, components.train[rows]) for rows in blocks]
        self._corrections = [
            [np.linalg.inv(np.eye(z.shape[1]) - (z * gain) @ z.mT) for gain in self._gains]
            for _, z in self._blocks
        ]

    def fit_predict(self, responses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Predictions (n_test, n_targets), and each target's left-out squared error."""
        projected = self._components.train.T @ responses
        errors = self._left_out_errors(responses, projected)
        coefficients = self._gains[errors.argmin(axis=0)].T * projected
        return self._components.test @ coefficients, errors.min(axis=0)

    def _left_out_errors(self, responses: np.ndarray, projected: np.ndarray) -> np.ndarray:
        errors = np.zeros((len(self._gains), responses.shape[1]))
        for (rows, z), corrections in zip(self._blocks, self._corrections, strict=True):
            observed, flat = responses[rows.ravel()], z.reshape(rows.size, -1)
            for error, gain, correction in zip(errors, self._gains, corrections, strict=True):
                residuals = flat @ (gain[:, None] * projected)
                residuals -= observed
                left_out = correction @ residuals.reshape(*rows.shape, -1)
                error += np.einsum("gmt,gmt->t", left_out, left_out)
        return errors
