"""The effect of a factor: a difference of two means, with units of texts as the sample."""

import numpy as np

from mbench.stats.estimates import MIN_UNITS, Sampled, membership


def mean_difference(values: np.ndarray, is_level: np.ndarray, units: np.ndarray) -> Sampled | None:
    """The mean where `is_level` less that of the rest; None if there are too few units to tell.

    A unit is left out of both sides at once, so versions of one story are paired.
    """
    _, by_unit = membership(units)
    counts = [by_unit @ side for side in (is_level, ~is_level)]
    fewest = min(map(np.count_nonzero, counts))
    if len(by_unit) < MIN_UNITS or fewest < MIN_UNITS // 2:
        return None
    sums = [by_unit @ (values * side) for side in (is_level, ~is_level)]
    without = [(s.sum() - s) / (n.sum() - n) for s, n in zip(sums, counts, strict=True)]
    error = np.std(without[0] - without[1]) * (len(by_unit) - 1) ** 0.5
    difference = values[is_level].mean() - values[~is_level].mean()
    return Sampled(float(difference), float(error), int(fewest) - 1)
