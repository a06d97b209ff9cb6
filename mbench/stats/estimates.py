"""A score's sampling error over fresh sets of stories, from each story's part in it.

A story moves a cross-validated score twice: as a test item, and as a training item for the other
folds. Its `influence` is the sum of both, as the jackknife would find it. The sum of squared
influences counts each pair of stories twice, which doubles the variance near chance, so the pairs'
own terms (`interaction`) are taken off again. Both are linear in the score, so the same arithmetic
gives the error of any mean or paired difference of scores.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, variance
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from mbench.core.protocols import sorted_groups

ALPHA = 0.05
POWER = 0.8
# Taking off all of the pair term is about unbiased, but leaves no room for its own noise or for
# that of choosing penalties. This share was set by simulation.
PAIR_CREDIT = 0.6
MAX_UNITS = 120  # a multiple of the number of folds, so that units and folds nest
MIN_UNITS = 12  # two a fold: one alone shows no spread


@dataclass(frozen=True)
class Sampled:
    """A value with its standard error, and Student's t with `df` degrees of freedom."""

    value: float
    error: float
    df: float

    def interval(self) -> tuple[float, float]:
        reach = float(special.stdtrit(self.df, 1 - ALPHA / 2)) * self.error
        return self.value - reach, self.value + reach

    def wilson_interval(self) -> tuple[float, float]:
        """For a share, as if of the number of independent rows that would give the same error."""
        share, (low, high) = self.value, self.interval()
        # z² / n. With no error to go by, each group counts as one row.
        k = (
            ((high - low) / 2) ** 2 / (share * (1 - share))
            if self.error
            else 1.96**2 / (self.df + 1)
        )
        centre, reach = share + k / 2, (k * share * (1 - share) + k**2 / 4) ** 0.5
        return (centre - reach) / (1 + k), (centre + reach) / (1 + k)

    def as_fisher_z(self) -> Sampled:
        """For a correlation, whose error is nearly normal on this scale."""
        r = min(max(self.value, -1 + 1e-12), 1 - 1e-12)
        return Sampled(math.atanh(r), self.error / (1 - r**2), self.df)

    def p_two_tailed(self) -> float:
        return min(1, 2 * replace(self, value=abs(self.value)).p_above_zero())

    def p_above_zero(self) -> float:
        if self.error == 0:
            return float(self.value <= 0)
        return float(special.stdtr(self.df, -self.value / self.error))

    def detectable(self, alpha: float) -> float:
        """The true value that a one-tailed test at `alpha` would find four times in five."""
        return float(special.stdtrit(self.df, [1 - alpha, POWER]).sum()) * self.error

    def widened(self, runs: Sequence[float]) -> Sampled:
        """With the variance of the mean of several seeds' scores added (Welch)."""
        if len(runs) < 2 or not (added := variance(runs) / len(runs)):
            return self
        total = self.error**2 + added
        df = total**2 / (self.error**4 / self.df + added**2 / (len(runs) - 1))
        return replace(self, error=total**0.5, df=df)


@dataclass(frozen=True)
class Jackknife:
    value: float
    influence: pd.Series  # by unit
    interaction: pd.DataFrame  # unit × unit, not symmetric; empty if nothing was fitted

    @classmethod
    def of(cls, value: float, details: Mapping[Any, xr.DataArray], name: str = "") -> Jackknife:
        influence, interaction = term_names(name)
        pairs = details[interaction].to_pandas() if interaction in details else pd.DataFrame()
        return cls(value, details[influence].to_pandas(), pairs)

    @classmethod
    def mean(cls, estimates: Sequence[Jackknife]) -> Jackknife:
        total = _sum(estimates, [1 / len(estimates)] * len(estimates))
        return replace(total, value=fmean(estimate.value for estimate in estimates))

    def __sub__(self, other: Jackknife) -> Jackknife:
        return _sum([self, other], [1, -1])

    def variables(self, name: str = "") -> xr.Dataset:
        (influence, interaction), units = term_names(name), list(self.influence.index)
        unit, partner = (influence.removesuffix("influence") + dim for dim in ("unit", "partner"))
        stored = xr.Dataset({influence: (unit, self.influence.to_numpy())}, {unit: units})
        if self.interaction.empty:
            return stored
        pairs = (unit, partner), self.interaction.loc[units, units].to_numpy()
        return stored.assign({interaction: pairs}).assign_coords({partner: units})

    def brief_influence(self) -> list[float]:
        """Few enough digits and units to travel with a result, for marking ties."""
        pooled = np.bincount(
            np.arange(len(self.influence)) % MAX_UNITS, self.influence.sort_index()
        )
        return [float(f"{value:.3g}") for value in pooled]

    def sampled(self) -> Sampled:
        n, pairs = len(self.influence), pair_terms(self.interaction.to_numpy(float))
        spread = np.square(self.influence - self.influence.mean()).sum()
        error = jackknife_variance(spread, np.square(pairs).sum(), n) ** 0.5
        return Sampled(self.value, float(error), max(n - 1, 1))


def term_names(estimate: str) -> tuple[str, str]:
    """Under which an estimate is stored. That of the score has no name."""
    prefix = estimate and re.sub(r"\W", "_", estimate) + "_"
    return f"{prefix}influence", f"{prefix}interaction"


def pair_terms(interaction: np.ndarray) -> np.ndarray:
    """One term for each pair of different units."""
    return (interaction + interaction.T)[np.triu_indices(len(interaction), 1)]


def jackknife_variance(influences: Any, pairs: Any, n_units: int) -> Any:
    """From the sums of squares of the centred influences and of the pair terms."""
    plain = influences * n_units / max(n_units - 1, 1)
    return plain - PAIR_CREDIT * np.minimum(pairs, plain / 2)


def with_units(target: xr.DataArray) -> xr.DataArray:
    """Add the coordinate `unit`: the group, or if there are many, a set of groups in one fold."""
    groups = target["group"].values
    given = target["fold"].values if "fold" in target.coords else [""] * len(groups)
    fold_of = dict(zip(groups, given, strict=True))
    by_fold: dict[str, list[str]] = {}
    for group in sorted_groups(groups):
        by_fold.setdefault(fold_of[group], []).append(group)
    each = MAX_UNITS if len(fold_of) <= MAX_UNITS else max(1, MAX_UNITS // len(by_fold))
    unit_of = {name: own[rank % each] for own in by_fold.values() for rank, name in enumerate(own)}
    return target.assign_coords(
        unit=("presentation", np.array([*map(unit_of.get, groups)], object))
    )


def membership(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, and a matrix (label, row) that sums rows by label."""
    names, codes = np.unique(labels, return_inverse=True)
    return names, (codes == np.arange(len(names))[:, None]).astype(float)


def _sum(estimates: Sequence[Jackknife], weights: Sequence[float]) -> Jackknife:
    units = pd.Index(sorted({unit for estimate in estimates for unit in estimate.influence.index}))
    terms = list(zip(estimates, weights, strict=True))
    pairs = [
        w * e.interaction.reindex(index=units, columns=units, fill_value=0)
        for e, w in terms
        if not e.interaction.empty
    ]
    return Jackknife(
        sum(w * e.value for e, w in terms),
        sum(w * e.influence.reindex(units, fill_value=0) for e, w in terms),
        sum(pairs) if pairs else pd.DataFrame(),
    )
