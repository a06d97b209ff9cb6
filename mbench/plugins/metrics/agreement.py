"""How well predictions agree with responses, for each column."""

import numpy as np

ROUNDING = {"float32": 1e-5, "float64": 1e-12}


def pearson(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The correlation, or 0 where a side is constant but for rounding."""
    return np.einsum("it,it->t", _unit(predicted)[0], _unit(observed)[0])


def r_squared(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The share of error saved over predicting 0; centre both on the training mean first."""
    return 1 - np.square(observed - predicted).sum(axis=0) / np.square(observed).sum(axis=0)


def pearson_gradient(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The slope of each column's correlation in each of its predictions."""
    (x, inverse_length), (y, _) = _unit(predicted), _unit(observed)
    return (y - x * np.einsum("it,it->t", x, y)) * inverse_length


def pearson_influence(predicted: np.ndarray, observed: np.ndarray, units: np.ndarray) -> np.ndarray:
    """(unit, column): the jackknife of the correlation, where `units` sums each unit's rows."""
    (x, _), (y, _) = _unit(predicted), _unit(observed)
    rest = 1 - units
    n = np.maximum(rest.sum(axis=1, keepdims=True), 1)
    sum_x, sum_y = rest @ x, rest @ y
    spread = (rest @ (x * x) - sum_x**2 / n) * (rest @ (y * y) - sum_y**2 / n)
    without = (rest @ (x * y) - sum_x * sum_y / n) / np.sqrt(
        np.where(spread > ROUNDING[x.dtype.name], spread, np.inf)
    )
    return (without.mean(axis=0) - without) * (1 - 1 / len(units)) ** 0.5


def _unit(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centred columns at length 1, and the factor that made them so."""
    centred = columns - columns.mean(axis=0)
    length = np.linalg.norm(centred, axis=0)
    varies = length > ROUNDING[columns.dtype.name] * np.linalg.norm(columns, axis=0)
    factor = np.divide(1, length, out=np.zeros_like(length), where=varies)
    return centred * factor, factor
