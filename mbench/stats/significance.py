"""Whether one score is above another, paired over units."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from mbench.runtime.parallel import chunks
from mbench.stats.estimates import ALPHA, Jackknife, Sampled, jackknife_variance

ROWS_AT_ONCE = 512


def paired_difference(base: Sequence[Jackknife], other: Sequence[Jackknife]) -> Sampled:
    """Each side may hold several seeds' runs, whose variance is then counted too."""
    sampled = (Jackknife.mean(other) - Jackknife.mean(base)).sampled()
    return sampled.widened([e.value for e in base]).widened([e.value for e in other])


def differ(values: np.ndarray, influence: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For every two scores, whether the interval of their `paired_difference` leaves out 0.

    `influence` is (score, unit), and `pairs` has each score's `pair_terms`.
    """
    n_units = influence.shape[1]
    critical = special.stdtrit(n_units - 1, 1 - ALPHA / 2) ** 2
    terms = influence - influence.mean(axis=1, keepdims=True), pairs
    lengths = [np.vecdot(one, one) for one in terms]
    apart = np.empty((len(values), len(values)), bool)
    for rows in chunks(len(values), ROWS_AT_ONCE):
        squares = [
            (length[rows, None] + length - 2 * one[rows] @ one.T).clip(0)
            for one, length in zip(terms, lengths, strict=True)
        ]
        variances = jackknife_variance(squares[0], squares[1], n_units).clip(1e-18)
        apart[rows] = np.square(values - values[rows, None]) > critical * variances
    return apart
