"""Variance partitioning by stacking, which needs no further decomposition.

Each feature set has already predicted every row without seeing it. Weights from 0 to 1 for those
predictions are fitted on the training rows, one set for all targets, and judged on the test rows.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

PARTS = ("controls", "model", "both")
MAX_SWEEPS, TOLERANCE = 1000, 1e-7
# The influence counts a unit as a test item only. These allow for its part in training, and were
# set by simulation.
WIDENING, DOUBT = 1.3, 3


def inner_products(
    columns: Sequence[Sequence[np.ndarray]], weights: np.ndarray, test_units: np.ndarray
) -> np.ndarray:
    """Gram matrices for the training rows and then each unit's test rows. They add up over targets.

    `columns` are the standardised responses, the controls' predictions and the model's, each a
    pair of (..., rows, targets).
    """
    shape = *columns[-1][0].shape[:-2], 1 + len(test_units), len(columns), len(columns)
    grams, weights = np.empty(shape), weights.astype(columns[0][0].dtype)
    for i, j in combinations_with_replacement(range(len(columns)), 2):
        train, test = zip(columns[i], columns[j], strict=True)
        grams[..., 0, i, j] = np.einsum("...nt,...nt->...t", *train) @ weights
        grams[..., 1:, i, j] = (test[0] * test[1]) @ weights @ test_units.T
        grams[..., j, i] = grams[..., i, j]
    return grams


def partition(grams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The held-out R² (layer, part), and each unit's influence on what the model adds.

    `grams` is (layer, fold, ...), as `inner_products` gives them. Each weight is at most 1, as a
    ridge prediction has its right scale already. They are not held to a sum, so that confounds
    which add up are each counted in full.
    """
    train, tests = grams[:, :, :1], grams[:, :, 1:]
    tests = tests / tests[..., :1, :1].sum(axis=2, keepdims=True) / tests.shape[1]
    is_model = np.arange(1, train.shape[-1]) == train.shape[-1] - 1
    weights = _bounded_least_squares(train, np.array([~is_model, is_model, np.ones_like(is_model)]))
    error = np.concatenate([np.ones((*weights.shape[:-1], 1)), -weights], axis=-1)
    missed = np.einsum("lfpi,lfuij,lfpj->plfu", error, tests, error, optimize=True)

    # A weight of 0 adds exactly nothing, but is itself uncertain. So it counts with its error.
    slopes = np.einsum("lfi,lfui->lfu", error[:, :, 0], tests[..., -1])
    spread = tests[..., -1, -1].sum(axis=(1, 2)).clip(TOLERANCE**2)
    doubt = np.linalg.norm(slopes.sum(axis=1), axis=-1) / spread
    own = weights[:, :, -1, -1:]
    allowance = np.hypot(own, DOUBT * doubt[:, None, None]) - own
    gains = (missed[0] - missed[-1] + 2 * allowance * slopes).sum(axis=1)
    influence = gains - gains.sum(axis=1, keepdims=True) * tests[..., 0, 0].sum(axis=1)
    return 1 - missed.sum(axis=(2, 3)).T, WIDENING * influence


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
