"""The metric `accuracy`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from mbench.core.contracts import Metric
from mbench.core.errors import MbenchError
from mbench.core.protocols import Protocol, Split

if TYPE_CHECKING:
    import xarray as xr

    from mbench.stats.estimates import Sampled


class Accuracy(Metric):
    needs = "labels"
    bounds = (0, 1)
    default_layers = ("last",)

    class Options(BaseModel):
        readout: Literal["auto", "probe"] = Field(
            "auto", description="auto answers with the model's own head, if it has one"
        )

    @property
    def takes_predictions(self) -> bool:  # type: ignore[override]
        return self.options.readout == "auto"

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
    ) -> xr.Dataset:
        import numpy as np
        import pandas as pd
        import xarray as xr

        from mbench.core.assemblies import essential_coords

        labels, groups = target.values, target["group"].values
        if "neuroid" in source.dims and (source.values == source.values[:, :1]).all():
            return self.chance(target, splits, protocol).assign_coords(
                layer=source["layer"].values[-1:]
            )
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
        return xr.Dataset(
            {
                "score": (("layer", "fold"), score.T),
                "prediction": (("layer", "presentation"), predictions),
                "influence": (("layer", "unit"), influence.to_numpy().T),
            },
            {
                **essential_coords(tested),
                "layer": source["layer"].values,
                "fold": range(len(splits)),
                "unit": list(influence.index),
            },
            {"notes": [note]},
        )

    def chance(
        self, target: xr.DataArray, splits: Sequence[Split], protocol: Protocol
    ) -> xr.Dataset:
        """Always giving the commonest test label, which no guess that ignores the text can beat."""
        import numpy as np

        tested = np.concatenate([target.values[split.test] for split in splits])
        labels, counts = np.unique(tested, return_counts=True)
        always = target.copy(data=np.full(len(target), labels[counts.argmax()]))
        outcome = self.evaluate(always.expand_dims(layer=["majority"]), target, splits, protocol)
        return outcome.assign_attrs(notes=["Answered with the commonest test label."])

    def interval(self, sampled: Sampled) -> tuple[float, float]:
        """Wilson's, for the number of independent rows that would give the same error."""
        share, (low, high) = sampled.value, sampled.interval()
        # z² / n. With no error to go by, each group counts as one row.
        k = (
            ((high - low) / 2) ** 2 / (share * (1 - share))
            if sampled.error
            else 1.96**2 / (sampled.df + 1)
        )
        centre, reach = share + k / 2, (k * share * (1 - share) + k**2 / 4) ** 0.5
        return max(0, (centre - reach) / (1 + k)), min(1, (centre + reach) / (1 + k))
