"""How well predictions agree with responses, for each column of (..., rows, columns)."""

from functools import cached_property

import numpy as np

from mbench.ridge.solver import squared_lengths

ROUNDING = {np.float32: 1e-5, np.float64: 1e-12}


class Correlation:
    """Pearson's r, which is 0 where a side is constant but for rounding."""

    def __init__(self, predicted: np.ndarray, observed: np.ndarray) -> None:
        (self._x, self._inverse_length), (self._y, _) = _unit(predicted), _unit(observed)

    @cached_property
    def r(self) -> np.ndarray:
        return np.einsum("...nt,...nt->...t", self._x, self._y)

    def gradient(self) -> np.ndarray:
        """The slope of each column's r in each of its predictions."""
        return (self._y - self._x * self.r[..., None, :]) * self._inverse_length

    def influence(self, units: np.ndarray) -> np.ndarray:
        """(..., unit, column): the jackknife of r, where `units` sums each unit's rows."""
        x, y, rest = self._x, self._y, 1 - units
        n = np.maximum(rest.sum(axis=1, keepdims=True), 1)
        sum_x, sum_y = rest @ x, rest @ y
        spread = (rest @ (x * x) - sum_x**2 / n) * (rest @ (y * y) - sum_y**2 / n)
        spread[spread <= ROUNDING[x.dtype.type]] = np.inf
        without = (rest @ (x * y) - sum_x * sum_y / n) / np.sqrt(spread)
        return (without.mean(axis=-2, keepdims=True) - without) * (1 - 1 / len(units)) ** 0.5


def r_squared(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The share of error saved over predicting 0; centre both on the training mean first."""
    return 1 - squared_lengths(observed - predicted) / squared_lengths(observed)


def _unit(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centred columns at length 1, and the factor that made them so."""
    centred = columns - columns.mean(axis=-2, keepdims=True)
    length = np.sqrt(squared_lengths(centred))
    varies = length > ROUNDING[columns.dtype.type] * np.sqrt(squared_lengths(columns))
    factor = np.divide(1, length, out=np.zeros_like(length), where=varies)[..., None, :]
    return centred * factor, factor
