"""How well predictions agree with responses, for each column."""

import numpy as np

ROUNDING = 1e-12


def pearson(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The correlation, or 0 where a side is constant but for rounding."""
    return np.einsum("it,it->t", _unit(predicted), _unit(observed))


def r_squared(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The share of error saved over predicting 0; centre both on the training mean first."""
    return 1 - np.square(observed - predicted).sum(axis=0) / np.square(observed).sum(axis=0)


def _unit(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    length = np.linalg.norm(centred, axis=0)
    varies = length > ROUNDING * np.linalg.norm(columns, axis=0)
    return centred * np.divide(1, length, out=np.zeros_like(length), where=varies)
