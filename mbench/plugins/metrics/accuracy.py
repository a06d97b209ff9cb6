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


class Accuracy(Metric):
    needs = "labels"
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
        import xarray as xr

        from mbench.core.assemblies import essential_coords

        labels, groups = target.values, target["group"].values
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
        score = [
            [
                np.mean(answer == labels[split.test])
                for answer, split in zip(row, splits, strict=True)
            ]
            for row in answers
        ]
        tested = target.isel(presentation=np.concatenate([split.test for split in splits]))
        return xr.Dataset(
            {
                "score": (("layer", "fold"), score),
                "prediction": (("layer", "presentation"), [np.concatenate(row) for row in answers]),
            },
            {
                **essential_coords(tested),
                "layer": source["layer"].values,
                "fold": range(len(splits)),
            },
            {"notes": [note]},
        )
