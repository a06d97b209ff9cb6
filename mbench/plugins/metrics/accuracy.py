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
    import xarray as xr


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

            note = (
                f"Answered by a logistic probe, fitted on {len(splits[0].train):,} training rows."
            )
            answers = [
                [probe(layer[fit], labels[fit], groups[fit], layer[test]) for fit, test in splits]
                for layer in source.values
            ]
        else:
            note = "Answered by the model's own head, so --layers and --pooling do not apply."
            answers = [[layer[split.test] for split in splits] for layer in source.values]
        tested = target.isel(presentation=np.concatenate([split.test for split in splits]))
        predictions = np.array([np.concatenate(row) for row in answers])
        right = pd.DataFrame((predictions == tested.values).T)
        folds = np.repeat(range(len(splits)), [len(split.test) for split in splits])
        score = right.groupby(folds).mean().to_numpy()
        shares = (right - score[folds]) / (np.bincount(folds)[folds, None] * len(splits))
        influence = shares.groupby(tested["group"].values).sum()
        layers, units = source["layer"].values, list(influence.index)
        return Outcome(
            xr.DataArray(score.T, {"layer": layers, "fold": range(len(splits))}),
            {SCORE: Estimate(xr.DataArray(influence.values.T, {"layer": layers, "unit": units}))},
            notes=[note],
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
