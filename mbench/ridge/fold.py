"""One fold of cross-validated ridge, with all that its statistics need."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mbench.core.protocols import Split
from mbench.ridge.agreement import Correlation, r_squared
from mbench.ridge.partition import inner_products
from mbench.ridge.solver import (
    GroupRidge,
    by_group_size,
    decompose,
    squared_lengths,
    standardise,
    tells_apart,
)
from mbench.runtime.parallel import column_chunks

# Features are decomposed in float64. Products with the targets, once those are standardised, are
# twice as fast in float32 and lose nothing that shows in a score.
WORKING_DTYPE = np.float32


@dataclass
class FoldResult:
    """For a stack of layers."""

    score: np.ndarray  # (layers, targets)
    r2: np.ndarray  # (layers, targets)
    influence: np.ndarray  # (layers, units), of the units as test items
    interaction: np.ndarray  # (layers, units, units)
    training_error: np.ndarray | float = 0  # the left-out error, as a share of the variance
    products: np.ndarray | float = 0  # for the variance partition
    predicted: np.ndarray | None = None  # (layers, test rows, targets)


class Problem(NamedTuple):
    """All that the folds share."""

    responses: np.ndarray  # (rows, targets)
    groups: np.ndarray  # (rows)
    units: np.ndarray  # (units, rows): 1 where a row belongs to a unit
    weights: np.ndarray  # (targets), summing to 1
    penalties: np.ndarray
    keeps_predictions: bool = False


class Fold:
    def __init__(self, problem: Problem, split: Split) -> None:
        self._responses, groups, units, self._weights, self._penalties, self._keeps = problem
        order, self._blocks = by_group_size(groups[split.train])
        self._split = Split(split.train[order], split.test)
        self._tested = units[:, split.test].sum(axis=1) > 0
        self._all_units = units[:, split.test]
        self._test_units = self._all_units[self._tested]
        self._train_units = units[:, self._split.train]

    def fit(self, controls: list[np.ndarray], stacks: list[np.ndarray]) -> list[FoldResult]:
        """Each control's result, then each stack's, going through the targets in chunks."""
        features, chunks = [*controls, *stacks], column_chunks(self._responses.shape)
        targets, units = len(self._weights), len(self._tested)
        shapes = [(targets,), (targets,), (units,), (units, units)]
        results = [FoldResult(*(np.zeros((len(f), *shape)) for shape in shapes)) for f in features]
        if self._keeps:
            for result in results[len(controls) :]:
                shape = len(result.score), len(self._split.test), targets
                result.predicted = np.empty(shape, WORKING_DTYPE)
        # A decomposition is kept only if another chunk will need it.
        ridge = lru_cache(None if len(chunks) > 1 else 0)(lambda n: self._ridge(features[n]))
        for chunk in chunks:
            sides = standardise(*(self._responses[rows, chunk] for rows in self._split))
            known, observed = (side.astype(WORKING_DTYPE) for side in sides)
            stacked = [(known, observed)]
            for n, result in enumerate(results):
                predictions = self._add(result, *ridge(n), known, observed, chunk)
                if n < len(controls):
                    stacked.append(predictions)
                elif controls:
                    result.products += inner_products(
                        [*stacked, predictions], self._weights[chunk], self._all_units
                    )
        return results

    def _ridge(self, features: np.ndarray) -> tuple[GroupRidge, np.ndarray]:
        """The ridge of a stack of layers, and which of them can predict anything."""
        sides = [features.take(rows, axis=1) for rows in self._split]
        components = decompose(*standardise(*sides), WORKING_DTYPE)
        penalties = features.shape[-1] * self._penalties
        return GroupRidge(components, penalties, self._blocks), tells_apart(*sides)

    def _add(
        self,
        result: FoldResult,
        ridge: GroupRidge,
        can_predict: np.ndarray,
        known: np.ndarray,
        observed: np.ndarray,
        chunk: slice,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Enter a chunk's figures; return the predictions of left-out and of test rows."""
        fit, weights = ridge.fit(known), self._weights[chunk]
        correlation = Correlation(fit.predicted * can_predict[:, None, None], observed)
        result.score[:, chunk] = correlation.r
        if result.predicted is not None:
            known_rows = self._responses[self._split.train, chunk]
            result.predicted[..., chunk] = fit.predicted * known_rows.std(0) + known_rows.mean(0)
        result.r2[:, chunk] = r_squared(fit.predicted, observed)
        unexplained = squared_lengths(fit.left_out) / len(known)
        result.training_error += unexplained @ weights
        allowance = _sign_allowance(
            ridge.effective_rank(fit), (1 - unexplained) * len(self._tested)
        )
        as_tested = correlation.influence(self._test_units)
        result.influence[:, self._tested] += np.vecdot(as_tested, (weights * allowance)[:, None])
        gradient = correlation.gradient() * weights.astype(WORKING_DTYPE)
        result.interaction[:, self._tested] += ridge.training_influence(
            fit, gradient, self._test_units, self._train_units
        )
        return known - fit.left_out, fit.predicted


def _sign_allowance(directions: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """A factor on the error, for what no slope can show.

    With about one direction, training decides little but a sign. Near chance that sign flips
    between samples, which more than doubles the variance. `evidence` is R² × units.
    """
    few, unsure = ((3 - directions) / 2).clip(0, 1), 1 / (1 + (evidence.clip(0) / 3) ** 2)
    return np.sqrt(1 + 1.6 * few**2 * unsure)
