"""Cross-validated ridge from every layer to every target, with all that its statistics need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
import xarray as xr

from mbench.core.assemblies import essential_coords, target_weights
from mbench.core.chunks import column_chunks
from mbench.core.estimates import membership
from mbench.core.parallel import WORKING_BYTES, run_on_cores
from mbench.core.protocols import Protocol, Split
from mbench.plugins.metrics.agreement import pearson, pearson_gradient, pearson_influence, r_squared
from mbench.plugins.metrics.partition import PARTS, inner_products, partition
from mbench.plugins.metrics.ridge import GroupRidge, by_group_size, decompose, standardise

# Features are decomposed in float64. Products with the targets, once those are standardised, are
# twice as fast in float32 and lose nothing that shows in a score.
WORKING_DTYPE = np.float32


@dataclass
class FoldResult:
    score: np.ndarray  # (targets,)
    r2: np.ndarray  # (targets,)
    influence: np.ndarray  # (units,), of the units as test items
    interaction: np.ndarray  # (units, units)
    training_error: float = 0  # the left-out error, as a share of the targets' variance
    products: np.ndarray | float = 0  # for the variance partition


def cross_validate(
    source: xr.DataArray,
    controls: Sequence[xr.DataArray],
    target: xr.DataArray,
    splits: Sequence[Split],
    protocol: Protocol,
) -> list[xr.Dataset]:
    """The source's outcome, then each control's."""
    baselines, layers = [control.values[0] for control in controls], list(source.values)
    # A fold keeps its layers' ridges while it goes through several chunks, so it takes only as
    # many at once as memory allows.
    sizes = np.unique(target["group"].values, return_counts=True)[1]
    each = 4 * (layers[0].size + len(protocol.penalties) * int(sizes @ sizes))
    kept = len(column_chunks(target.shape)) > 1
    at_once = min(len(layers), max(1, WORKING_BYTES // 2 // each)) if kept else len(layers)
    batches = [layers[start : start + at_once] for start in range(0, len(layers), at_once)]
    widest = max(features.size for features in (layers[0], *baselines))
    jobs = run_on_cores(
        lambda batch, split: Fold(target, split, protocol).fit(baselines, batch),
        list(product(batches, splits)),
        "Fitting ridge",
        bytes_each=30 * widest + each * (at_once + len(controls) if kept else 1),
    )
    by_batch = [
        list(zip(*jobs[start : start + len(splits)], strict=True))
        for start in range(0, len(jobs), len(splits))
    ]
    results, fitted = by_batch[0], [layer for own in by_batch for layer in own[len(controls) :]]
    own = _outcome(fitted, source, target)
    if controls:
        grams = np.array([[fold.products for fold in layer] for layer in fitted])
        own["partition"] = (
            ("layer", "explained_by"),
            partition(grams[:, :, 0], grams[:, :, 1]).mean(axis=1),
        )
        own = own.assign_coords(explained_by=list(PARTS))
    return [own, *(_outcome([results[n]], one, target) for n, one in enumerate(controls))]


class Fold:
    def __init__(self, target: xr.DataArray, split: Split, protocol: Protocol) -> None:
        order, self._blocks = by_group_size(target["group"].values[split.train])
        self._responses, self._split = target.values, Split(split.train[order], split.test)
        self._weights, self._penalties = target_weights(target), np.array(protocol.penalties)
        units = membership(target["unit"].values)[1].astype(WORKING_DTYPE)
        self._tested = units[:, split.test].sum(axis=1) > 0
        self._test_units = units[self._tested][:, split.test]
        self._train_units = units[:, self._split.train]

    def fit(self, controls: list[np.ndarray], layers: list[np.ndarray]) -> list[FoldResult]:
        """Each control's result, then each layer's, going through the targets in chunks."""
        features, chunks = [*controls, *layers], column_chunks(self._responses.shape)
        n_targets, n_units = len(self._weights), len(self._tested)
        results = [
            FoldResult(
                np.empty(n_targets),
                np.empty(n_targets),
                np.zeros(n_units),
                np.zeros((n_units, n_units)),
            )
            for _ in features
        ]
        # A decomposition is kept only if another chunk will need it.
        ridge = lru_cache(None if len(chunks) > 1 else 0)(lambda n: self._ridge(features[n]))
        for chunk in chunks:
            sides = standardise(*(self._responses[rows, chunk] for rows in self._split))
            known, observed = (side.astype(WORKING_DTYPE) for side in sides)
            stacked = [(known, observed)]
            for n, result in enumerate(results):
                predictions = self._add(result, ridge(n), known, observed, chunk)
                if n < len(controls):
                    stacked.append(predictions)
                elif controls:
                    result.products += inner_products([*stacked, predictions], self._weights[chunk])
        return results

    def _ridge(self, features: np.ndarray) -> GroupRidge:
        sides = standardise(*(features[rows] for rows in self._split))
        penalties = features.shape[1] * self._penalties
        return GroupRidge(decompose(*sides, WORKING_DTYPE), penalties, self._blocks)

    def _add(
        self,
        result: FoldResult,
        ridge: GroupRidge,
        known: np.ndarray,
        observed: np.ndarray,
        chunk: slice,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Enter a chunk's figures; return the predictions of left-out and of test rows."""
        fit, weights = ridge.fit(known), self._weights[chunk]
        result.score[chunk] = pearson(fit.predicted, observed)
        result.r2[chunk] = r_squared(fit.predicted, observed)
        unexplained = np.einsum("nt,nt->t", fit.left_out, fit.left_out) / len(known)
        result.training_error += weights @ unexplained
        as_tested = pearson_influence(fit.predicted, observed, self._test_units)
        allowance = _sign_allowance(ridge.directions(fit), (1 - unexplained) * len(self._tested))
        result.influence[self._tested] += as_tested @ (weights * allowance)
        gradient = pearson_gradient(fit.predicted, observed) * weights.astype(WORKING_DTYPE)
        result.interaction[self._tested] += ridge.pulls(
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


def _outcome(
    results: Sequence[Sequence[FoldResult]], source: xr.DataArray, target: xr.DataArray
) -> xr.Dataset:
    def gathered(name: str) -> np.ndarray:
        return np.array([[getattr(fold, name) for fold in layer] for layer in results])

    units, interaction = np.unique(target["unit"].values), gathered("interaction").mean(axis=1)
    influence = gathered("influence").mean(axis=1) + interaction.sum(axis=1)
    return xr.Dataset(
        {
            "score": (("layer", "fold", "neuroid"), gathered("score")),
            "r2": (("layer", "fold", "neuroid"), gathered("r2")),
            "held_out": (("layer", "split"), gathered("score") @ target_weights(target)),
            "training_error": (("layer", "split"), gathered("training_error")),
            "influence": (("layer", "unit"), influence),
            "interaction": (("layer", "unit", "partner"), interaction),
        },
        {
            **essential_coords(target["neuroid_id"]),
            "layer": source["layer"].values,
            "fold": range(len(results[0])),
            "unit": units,
            "partner": units,
        },
    )
