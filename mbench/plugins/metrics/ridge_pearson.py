"""The metric `ridge-pearson`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mbench.core.contracts import Metric
from mbench.core.protocols import Protocol, Split
from mbench.plugins.metrics.targets import usable_targets
from mbench.runtime.parallel import column_chunks

if TYPE_CHECKING:
    import xarray as xr


class RidgePearson(Metric):
    meaning = (
        "How well the responses can be read out of the model, not whether it agrees with people."
    )
    bounds = (-1, 1)
    has_ceiling = True
    min_test_stimuli = 3  # two points always correlate perfectly

    def usable(
        self, target: xr.DataArray, splits: Sequence[Split]
    ) -> tuple[xr.DataArray, list[str]]:
        return usable_targets(target, [split.test for split in splits if len(split.test) > 1])

    def evaluate(
        self,
        source: xr.DataArray,
        target: xr.DataArray,
        splits: Sequence[Split],
        protocol: Protocol,
    ) -> xr.Dataset:
        return self.evaluate_with_controls(source, [], target, splits, protocol)[0]

    def evaluate_with_controls(
        self,
        source: xr.DataArray,
        controls: Sequence[xr.DataArray],
        target: xr.DataArray,
        splits: Sequence[Split],
        protocol: Protocol,
    ) -> list[xr.Dataset]:
        import numpy as np

        from mbench.plugins.metrics import reproduction
        from mbench.ridge import cross_validation
        from mbench.ridge.agreement import Correlation

        if protocol.by_groups:
            joined = [_as_one_layer(control) for control in controls]
            own, *rest = cross_validation.cross_validate(source, joined, target, splits, protocol)
        else:
            own, *rest = (
                reproduction.reproduce(one, target, splits, protocol) for one in (source, *controls)
            )
        if source.sizes["neuroid"] == 1:  # the fit hides the sign, so it is reported
            feature, chunks = source.values.astype(float), column_chunks(target.shape)
            each = [Correlation(feature, target.values[:, c].astype(float)).r for c in chunks]
            own["feature_correlation"] = ("layer", "neuroid"), np.hstack(each)
        return [own, *rest]


def _as_one_layer(control: xr.DataArray) -> xr.DataArray:
    """Variance is partitioned among sets of features, so a control's layers stand side by side."""
    import xarray as xr

    if control.sizes["layer"] == 1:
        return control
    layers = [layer.drop_vars("layer") for layer in control]
    return xr.concat(layers, "neuroid").expand_dims(layer=["all"])
