"""Ranks, with the range of ranks that the data cannot tell apart."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mbench.core.result import Score
from mbench.stats.estimates import pair_terms
from mbench.stats.significance import differ
from mbench.store.results import jackknife_terms


def rank_ranges(ranked: Sequence[Score]) -> list[tuple[int, int] | None]:
    """Each result's best and worst rank, given the others that are surely above or below it.

    Two results are tied if the interval that `compare` gives for them includes 0. A merged result
    has no pair terms, so its test is a little stricter.
    """
    briefs = [result.provenance["influence"] or [] for result in ranked]
    n_units = max(map(len, briefs), default=0)
    tested = [n for n, brief in enumerate(briefs) if len(brief) == n_units > 1]
    scores = np.array([float(ranked[n]) for n in tested])
    stored = [jackknife_terms(ranked[n]) if len(tested) > 1 else None for n in tested]
    here = np.flatnonzero([terms is not None for terms in stored])

    apart = np.zeros((len(tested), len(tested)), bool)
    if len(here) < len(tested):
        apart = differ(scores, np.array([briefs[n] for n in tested]), np.zeros((len(tested), 0)))
    if len(here):
        apart[np.ix_(here, here)] = differ(scores[here], *_aligned([stored[n] for n in here]))
    ranges: list[tuple[int, int] | None] = [None] * len(ranked)
    for n, score, others in zip(tested, scores, apart, strict=True):
        above = int((scores[others] > score).sum())
        ranges[n] = 1 + above, len(ranked) - (int(others.sum()) - above)
    return ranges


def _aligned(stored: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The results' influences and pair terms, on the units that any of them has."""
    names = sorted({unit for units, _, _ in stored for unit in units})
    place, has_pairs = (
        {name: n for n, name in enumerate(names)},
        any(s[2] is not None for s in stored),
    )
    influences = np.zeros((len(stored), len(names)))
    pairs = np.zeros((len(stored), math.comb(len(names), 2) if has_pairs else 0))
    for row, (units, influence, interaction) in enumerate(stored):
        own = [place[unit] for unit in units]
        influences[row, own] = influence
        if interaction is not None:
            whole = np.zeros((len(names), len(names)))
            whole[np.ix_(own, own)] = interaction
            pairs[row] = pair_terms(whole)
    return influences, pairs
