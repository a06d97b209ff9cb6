"""Ranks, with the range of ranks that the data cannot tell apart."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from mbench.core.result import Score
from mbench.stats.estimates import ALPHA

ROWS_AT_ONCE = 512


def rank_ranges(ranked: Sequence[Score]) -> list[tuple[int, int] | None]:
    """Each result's best and worst rank, given the others that are surely above or below it.

    The test is two-sided and paired, with the plain jackknife: a little stricter than `compare`.
    """
    influences = [result.provenance.get("influence") or [] for result in ranked]
    if (n_units := max(map(len, influences), default=0)) < 2:
        return [None] * len(ranked)
    # A result with no sampling error is NaN here, and so is apart from nothing.
    influence = np.array([one if len(one) == n_units else [np.nan] * n_units for one in influences])
    scores = np.array([float(result) for result in ranked])
    influence -= influence.mean(axis=1, keepdims=True)
    lengths = np.square(influence).sum(axis=1)
    critical = special.stdtrit(n_units - 1, 1 - ALPHA / 2) ** 2 * n_units / (n_units - 1)
    ranges: list[tuple[int, int] | None] = []
    for rows in (
        slice(start, start + ROWS_AT_ONCE) for start in range(0, len(ranked), ROWS_AT_ONCE)
    ):
        variances = lengths[rows, None] + lengths - 2 * influence[rows] @ influence.T
        gaps = scores - scores[rows, None]
        apart = gaps**2 > critical * variances.clip(1e-18)
        above, below = (apart & (gaps > 0)).sum(axis=1), (apart & (gaps < 0)).sum(axis=1)
        ranges += zip((1 + above).tolist(), (len(ranked) - below).tolist(), strict=True)
    return [
        None if np.isnan(length) else span for span, length in zip(ranges, lengths, strict=True)
    ]
