"""Variance partitioning by stacking, which needs no further decomposition.

Each feature set has already predicted every row without seeing it. Weights from 0 to 1 for those
predictions are fitted on the training rows, one set for all targets, and judged on the test rows.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

PARTS = ("controls", "model", "both")
MAX_SWEEPS, TOLERANCE = 1000, 1e-7


def inner_products(columns: Sequence[Sequence[np.ndarray]], weights: np.ndarray) -> np.ndarray:
    """Gram matrices for the training and the test rows, which add up over chunks of targets.

    `columns` are the standardised responses, the controls' predictions and the model's, each a
    pair of (..., rows, targets).
    """
    grams = np.empty((*columns[-1][0].shape[:-2], 2, len(columns), len(columns)))
    for i, j in combinations_with_replacement(range(len(columns)), 2):
        for side, pair in enumerate(zip(columns[i], columns[j], strict=True)):
            product = np.einsum("...nt,...nt->...t", *pair) @ weights
            grams[..., side, i, j] = grams[..., side, j, i] = product
    return grams


def partition(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The held-out R² of each of PARTS, from stacks of Gram matrices: (..., parts).

    Each weight is at most 1, as a ridge prediction has its right scale already. They are not held
    to a sum, so that confounds which add up are each counted in full.
    """
    is_model = np.arange(1, train.shape[-1]) == train.shape[-1] - 1
    weights = _bounded_least_squares(
        train[..., None, :, :], np.array([~is_model, is_model, np.ones_like(is_model)])
    )
    error = np.concatenate([np.ones((*weights.shape[:-1], 1)), -weights], axis=-1)
    return 1 - np.einsum("...pi,...ij,...pj->...p", error, test, error) / test[..., :1, 0]


def _bounded_least_squares(gram: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Weights from 0 to `most` that fit index 0 with the rest, by coordinate descent."""
    wanted, among = gram[..., 0, 1:], gram[..., 1:, 1:]
    weights = np.zeros(np.broadcast_shapes(wanted.shape, most.shape))
    for _ in range(MAX_SWEEPS):
        before = weights.copy()
        for n in range(most.shape[1]):
            slope = wanted[..., n] - np.vecdot(among[..., n, :], weights)
            step = slope / np.maximum(among[..., n, n], TOLERANCE * gram[..., 0, 0])
            weights[..., n] = np.minimum(np.maximum(weights[..., n] + step, 0), most[:, n])
        if np.abs(weights - before).max() < TOLERANCE:
            break
    return weights
