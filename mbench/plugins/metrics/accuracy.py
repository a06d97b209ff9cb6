"""The metric `accuracy`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mbench.core.errors import MbenchError
from mbench.core.metric import Capabilities, Metric
from mbench.core.outcome import SCORE, Estimate, Outcome
from mbench.core.protocols import Protocol, Split

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import xarray as xr

# Each row is also a training row of the other folds. Near chance, that doubles the variance.
CROSS_VALIDATION_ERROR = 2**0.5
EXACT_MATCH = "exact_match"  # the coordinate that names each row's set, and the estimate


class Accuracy(Metric):
    capabilities = Capabilities(
        "labels", default_layers=("last",), bounds=(0, 1), is_share=True, takes_predictions=True
    )

    def usable(
        self, target: xr.DataArray, splits: Sequence[Split]
    ) -> tuple[xr.DataArray, list[str]]:
        if any(len(set(target.values[split.train])) == 1 for split in splits):
            raise MbenchError("The training rows all have one label; a probe needs two or more.")
        return target, []

    def evaluate(
        self,
        source: xr.DataArray,
        target: xr.DataArray,
        splits: Sequence[Split],
        protocol: Protocol,
    ) -> Outcome:
        import numpy as np
        import pandas as pd
        import xarray as xr

        labels, groups = target.values, target["group"].values
        if "neuroid" in source.dims and (source.values == source.values[:, :1]).all():
            return self._commonest(source["layer"].values[-1], target, splits, protocol)
        if "neuroid" in source.dims:
            from mbench.plugins.metrics.probe import probe

            n_fitted = len(splits[0].train)
            notes = [f"Answered by a logistic probe, fitted on {n_fitted:,} training rows."]
            answers = [
                [probe(layer[fit], labels[fit], groups[fit], layer[test]) for fit, test in splits]
                for layer in source.values
            ]
        else:
            notes = []
            answers = [[layer[split.test] for split in splits] for layer in source.values]
        tested = target.isel(presentation=np.concatenate([split.test for split in splits]))
        predictions = np.array([np.concatenate(row) for row in answers])
        right = pd.DataFrame((predictions == tested.values).T)
        folds = np.repeat(range(len(splits)), [len(split.test) for split in splits])
        score = right.groupby(folds).mean().to_numpy()
        shares = (right - score[folds]) / (np.bincount(folds)[folds, None] * len(splits))
        layers = source["layer"].values
        estimates = {SCORE: Estimate(_by_group(shares, tested["group"].values, layers))}
        if _is_cross_validated(source, splits):
            estimates[SCORE] = Estimate(estimates[SCORE].influence * CROSS_VALIDATION_ERROR)
        if EXACT_MATCH in tested.coords:
            estimates[EXACT_MATCH] = _whole_sets(right, tested, layers)
        return Outcome(
            xr.DataArray(score.T, {"layer": layers, "fold": range(len(splits))}),
            estimates,
            notes=notes,
            predictions=xr.DataArray(predictions, dims=("layer", "presentation")),
        )

    def chance(self, target: xr.DataArray, splits: Sequence[Split], protocol: Protocol) -> Outcome:
        return self._commonest("majority", target, splits, protocol)

    def _commonest(
        self, name: str, target: xr.DataArray, splits: Sequence[Split], protocol: Protocol
    ) -> Outcome:
        """Always giving the commonest test label, which no guess that ignores the text can beat."""
        import numpy as np

        tested = np.concatenate([target.values[split.test] for split in splits])
        labels, counts = np.unique(tested, return_counts=True)
        always = target.copy(data=np.full(len(target), labels[counts.argmax()]))
        outcome = self.evaluate(always.expand_dims(layer=[name]), target, splits, protocol)
        return replace(outcome, notes=["Answered with the commonest test label."])


def _is_cross_validated(source: xr.DataArray, splits: Sequence[Split]) -> bool:
    """A probe's predictions, when they are scored again within a condition, keep their `fold`."""
    if "neuroid" in source.dims:
        return len(splits) > 1
    return "fold" in source.coords and len(set(source["fold"].values)) > 1


def _by_group(shares: pd.DataFrame, groups: np.ndarray, layers: np.ndarray) -> xr.DataArray:
    import xarray as xr

    influence = shares.groupby(groups).sum()
    return xr.DataArray(influence.values.T, {"layer": layers, "unit": list(influence.index)})


def _whole_sets(right: pd.DataFrame, tested: xr.DataArray, layers: np.ndarray) -> Estimate:
    """The share of sets in which every row is right."""
    import xarray as xr

    sets = right.assign(group=tested["group"].values).groupby(tested[EXACT_MATCH].values)
    whole = sets[list(right)].all().astype(float)
    influence = _by_group((whole - whole.mean()) / len(whole), sets["group"].first().values, layers)
    return Estimate(influence, value=xr.DataArray(whole.mean().values, dims="layer"), is_share=True)
