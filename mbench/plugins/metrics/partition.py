"""Variance partitioning by stacking, which needs no further decomposition.

Each feature set has already predicted every row without seeing it. Weights from 0 to 1 for those
predictions are fitted on the training rows, one set for all targets, and judged on the test rows.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy.optimize import lsq_linear

PARTS = ("controls", "model", "both")


def inner_products(columns: Sequence[Sequence[np.ndarray]], weights: np.ndarray) -> np.ndarray:
    """Gram matrices for the training and the test rows, which add up over chunks of targets.

    `columns` are the standardised responses, the controls' predictions and the model's, each a
    pair of (rows, targets).
    """
    grams = np.empty((2, len(columns), len(columns)))
    for i, j in combinations_with_replacement(range(len(columns)), 2):
        for gram, one, other in zip(grams, columns[i], columns[j], strict=True):
            gram[i, j] = gram[j, i] = np.einsum("nt,nt->t", one, other) @ weights
    return grams


def partition(train: np.ndarray, test: np.ndarray) -> list[float]:
    """The held-out R² of each of PARTS."""
    last = len(train) - 1
    sets = [list(range(1, last)), [last], list(range(1, last + 1))]
    return [_stacked_r2(train, test, members) for members in sets]


def _stacked_r2(train: np.ndarray, test: np.ndarray, members: list[int]) -> float:
    """From Gram matrices of the response (index 0) and the predictions.

    Each weight is at most 1, as a ridge prediction has its right scale already. They are not held
    to a sum, so that confounds which add up are each counted in full.
    """
    values, vectors = np.linalg.eigh(train)
    root = (vectors * np.sqrt(values.clip(0))).T  # the same inner products, in a few dimensions
    error = np.zeros(len(test))
    error[0], error[members] = 1, -lsq_linear(root[:, members], root[:, 0], (0, 1), "bvls").x
    return float(1 - error @ test @ error / test[0, 0])
