"""Cross-validated ridge from every layer to every target, with all that its statistics need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from mbench.core.assemblies import essential_coords, target_weights
from mbench.core.estimates import membership
from mbench.core.parallel import run_on_cores
from mbench.core.protocols import Protocol, Split
from mbench.plugins.metrics.agreement import pearson, pearson_gradient, pearson_influence, r_squared
from mbench.plugins.metrics.partition import Stacking
from mbench.plugins.metrics.ridge import GroupRidge, decompose, rows_by_group_size, standardise

TARGETS_AT_ONCE = 512


@dataclass
class FoldResult:
    score: np.ndarray  # (targets,)
    r2: np.ndarray  # (targets,)
    predictions: np.ndarray  # (rows, targets): held out if test rows, left out if training rows
    training_error: float  # the left-out error, as a share of the targets' variance
    influence: np.ndarray  # (units,)
    interaction: np.ndarray  # (units, units)
    partition: np.ndarray | None = None  # R² of the controls, the model and both


def cross_validate(
    source: xr.DataArray,
    controls: Sequence[xr.DataArray],
    target: xr.DataArray,
    splits: Sequence[Split],
    protocol: Protocol,
) -> list[xr.Dataset]:
    """The source's outcome, then each control's."""
    folds = [Fold(target, split, protocol) for split in splits]

    def fit_all(
        layers: Sequence[np.ndarray], stackings: Sequence[Stacking] = (), *, whole: bool = False
    ) -> list[list[FoldResult]]:
        def fit(layer: int, fold: int) -> FoldResult:
            result = folds[fold].fit(layers[layer])
            if stackings:
                result.partition = stackings[fold].partition(result.predictions)
            if not whole:
                result.predictions = result.predictions[splits[fold].test]
            return result

        jobs = list(np.ndindex(len(layers), len(folds)))
        memory = 8 * 8 * max((layer.size for layer in layers), default=0) + 4 * target.size
        results = run_on_cores(fit, jobs, "Fitting ridge", memory)
        return [results[start : start + len(folds)] for start in range(0, len(jobs), len(folds))]

    baselines = fit_all([control.values[0] for control in controls], whole=True)
    stackings = [
        Stacking(
            [own[k].predictions for own in baselines], target.values, split, target_weights(target)
        )
        for k, split in enumerate(splits if controls else ())
    ]
    for own in baselines:
        for result, split in zip(own, splits, strict=True):
            result.predictions = result.predictions[split.test]
    fitted = [fit_all(list(source.values), stackings), *([own] for own in baselines)]
    return [
        _outcome(r, one, target, splits) for r, one in zip(fitted, (source, *controls), strict=True)
    ]


class Fold:
    def __init__(self, target: xr.DataArray, split: Split, protocol: Protocol) -> None:
        self._responses, self._split = target.values, split
        self._weights, self._penalties = target_weights(target), np.array(protocol.penalties)
        self._blocks = rows_by_group_size(target["group"].values[split.train])
        _, units = membership(target["unit"].values)
        self._tested = units[:, split.test].sum(axis=1) > 0
        self._test_units, self._train_units = (
            units[self._tested][:, split.test],
            units[:, split.train],
        )

    def fit(self, features: np.ndarray) -> FoldResult:
        (train, test), responses, n_units = self._split, self._responses, len(self._tested)
        components = decompose(*standardise(features[train], features[test]))
        ridge = GroupRidge(components, features.shape[1] * self._penalties, self._blocks)
        score, r2 = np.empty((2, responses.shape[1]))
        result = FoldResult(
            score,
            r2,
            np.empty(responses.shape, np.float32),
            0,
            np.zeros(n_units),
            np.zeros((n_units, n_units)),
        )
        for start in range(0, responses.shape[1], TARGETS_AT_ONCE):
            chunk = slice(start, start + TARGETS_AT_ONCE)
            mean, weights = (
                responses[train, chunk].mean(axis=0, dtype=np.float64),
                self._weights[chunk],
            )
            known, observed = responses[train, chunk] - mean, responses[test, chunk] - mean
            fit = ridge.fit(known)
            score[chunk], r2[chunk] = (
                pearson(fit.predicted, observed),
                r_squared(fit.predicted, observed),
            )
            result.predictions[test, chunk] = fit.predicted
            result.predictions[train, chunk] = known - fit.left_out
            learnt = r_squared(known - fit.left_out, known)
            result.training_error += weights @ (1 - learnt)
            as_tested = pearson_influence(fit.predicted, observed, self._test_units)
            allowance = _sign_allowance(ridge.directions(fit), learnt * len(self._train_units))
            result.influence[self._tested] += as_tested @ (weights * allowance)
            gradient = pearson_gradient(fit.predicted, observed) * weights
            result.interaction[self._tested] += ridge.pulls(
                fit, gradient, self._test_units, self._train_units
            )
        result.influence += result.interaction.sum(axis=0)
        return result


def _sign_allowance(directions: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """A factor on the error, for what no slope can show.

    With about one direction, training decides little but a sign. Near chance that sign flips
    between samples, which more than doubles the variance. `evidence` is R² × training units.
    """
    few, unsure = ((3 - directions) / 2).clip(0, 1), 1 / (1 + (evidence.clip(0) / 3) ** 2)
    return np.sqrt(1 + 1.6 * few**2 * unsure)


def _outcome(
    results: list[list[FoldResult]],
    source: xr.DataArray,
    target: xr.DataArray,
    splits: Sequence[Split],
) -> xr.Dataset:
    def gathered(name: str) -> np.ndarray:
        return np.array([[getattr(fold, name) for fold in layer] for layer in results])

    predictions = np.full((len(results), *target.shape), np.nan, np.float32)
    for (train, test), column in zip(splits, zip(*results, strict=True), strict=True):
        own = [fold.predictions for fold in column]
        predictions[:, test] = own + target.values[train].mean(axis=0)
    units = np.unique(target["unit"].values)
    outcome = xr.Dataset(
        {
            "score": (("layer", "fold", "neuroid"), gathered("score")),
            "r2": (("layer", "fold", "neuroid"), gathered("r2")),
            "prediction": (("layer", "presentation", "neuroid"), predictions),
            "held_out": (("layer", "split"), gathered("score") @ target_weights(target)),
            "training_error": (("layer", "split"), gathered("training_error")),
            "influence": (("layer", "unit"), gathered("influence").mean(axis=1)),
            "interaction": (("layer", "unit", "partner"), gathered("interaction").mean(axis=1)),
        },
        {
            **essential_coords(target),
            "layer": source["layer"].values,
            "fold": range(len(splits)),
            "unit": units,
            "partner": units,
        },
    )
    if results[0][0].partition is None:
        return outcome
    explained = (("layer", "explained_by"), gathered("partition").mean(axis=1))
    return outcome.assign(partition=explained).assign_coords(explained_by=list(Stacking.PARTS))
