"""The metric `pearson`, for a model's own values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mbench.core.errors import MbenchError
from mbench.core.metric import Capabilities, Metric
from mbench.core.outcome import SCORE, Estimate, Outcome
from mbench.core.protocols import Protocol, Split
from mbench.plugins.metrics.targets import usable_targets
from mbench.runtime.parallel import column_chunks

if TYPE_CHECKING:
    import xarray as xr

MIN_STIMULI = 6


class Pearson(Metric):
    capabilities = Capabilities(
        meaning="The signed correlation with the responses. Nothing is fitted.",
        bounds=(-1, 1),
        is_correlation=True,
        has_ceiling=True,
        takes_predictions=True,
    )

    def usable(
        self, target: xr.DataArray, splits: Sequence[Split]
    ) -> tuple[xr.DataArray, list[str]]:
        if len(target) < MIN_STIMULI:
            raise MbenchError(f"Too few stimuli: {self.name} needs at least {MIN_STIMULI}.")
        return usable_targets(target, [])

    def evaluate(
        self,
        source: xr.DataArray,
        target: xr.DataArray,
        splits: Sequence[Split],
        protocol: Protocol,
    ) -> Outcome:
        import numpy as np
        import xarray as xr

        from mbench.core.assemblies import essential_coords, target_weights
        from mbench.ridge.agreement import Correlation
        from mbench.stats.estimates import membership

        if "neuroid" in source.dims:
            raise MbenchError(
                f"{self.name} fits nothing, so it cannot score activations. Add --option "
                "readout=answer or readout=surprisal, or leave the metric out."
            )
        (units, by_unit), weights = membership(target["unit"].values), target_weights(target)
        own, r = source.values[..., None].astype(float), []
        influence = np.zeros((len(own), len(units)))
        for some in column_chunks(target.shape):
            correlation = Correlation(own, target.values[:, some].astype(float))
            r.append(correlation.r.clip(-1, 1))
            influence += correlation.influence(by_unit) @ weights[some]
        layers = {"layer": source["layer"].values}
        coords = layers | essential_coords(target["neuroid_id"])
        return Outcome(
            xr.DataArray(np.hstack(r)[:, None], coords, ("layer", "fold", "neuroid")),
            {SCORE: Estimate(xr.DataArray(influence, layers | {"unit": units}))},
            predictions=source,
        )
