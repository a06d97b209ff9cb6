"""Variance partitioning by stacking, which needs no further decomposition.

Each feature set has already predicted every row without seeing it. Weights from 0 to 1 for those
predictions are fitted on the training rows, one set for all targets, and judged on the test rows.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import lsq_linear

from mbench.core.protocols import Split


class Stacking:
    PARTS = ("controls", "model", "both")

    def __init__(
        self,
        controls: Sequence[np.ndarray],
        responses: np.ndarray,
        split: Split,
        weights: np.ndarray,
    ) -> None:
        """Predictions are (rows, targets), relative to the training mean."""
        train = responses[split.train]
        self._split, self._scale = split, np.sqrt(weights) / train.std(axis=0)
        columns = [responses - train.mean(axis=0), *controls]
        self._columns = [np.array([self._flat(c, rows) for c in columns]) for rows in split]
        self._grams = [own @ own.T for own in self._columns]

    def partition(self, model: np.ndarray) -> np.ndarray:
        """The held-out R² of each of PARTS."""
        grams = []
        for rows, columns, gram in zip(self._split, self._columns, self._grams, strict=True):
            own = self._flat(model, rows)
            products = columns @ own
            grams.append(np.block([[gram, products[:, None]], [products, own @ own]]))
        last = len(grams[0]) - 1
        sets = [list(range(1, last)), [last], list(range(1, last + 1))]
        return np.array([_stacked_r2(grams[0], grams[1], members) for members in sets])

    def _flat(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (values[rows] * self._scale).ravel()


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
