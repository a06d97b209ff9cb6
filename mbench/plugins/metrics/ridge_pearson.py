"""The metric `ridge-pearson`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mbench.core.limits import MAX_PREDICTIONS_HELD
from mbench.core.metric import Capabilities, Metric
from mbench.core.outcome import BEYOND, SCORE, Estimate, LayerChoice, Outcome
from mbench.core.protocols import Protocol, Split
from mbench.plugins.metrics.targets import usable_targets
from mbench.runtime.parallel import column_chunks
from mbench.runtime.progress import progress

if TYPE_CHECKING:
    import xarray as xr

    from mbench.ridge.cross_validation import RidgeScores


class RidgePearson(Metric):
    capabilities = Capabilities(
        meaning="How well the responses can be read out of the model, not whether it agrees with "
        "people.",
        bounds=(-1, 1),
        has_ceiling=True,
        min_test_stimuli=3,  # two points always correlate perfectly
    )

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
    ) -> Outcome:
        return self.evaluate_with_controls(source, [], target, splits, protocol)[0]

    def evaluate_with_controls(
        self,
        source: xr.DataArray,
        controls: Sequence[xr.DataArray],
        target: xr.DataArray,
        splits: Sequence[Split],
        protocol: Protocol,
    ) -> list[Outcome]:
        from mbench.plugins.metrics.reproduction import reproduce

        if protocol.keeps_groups:
            own, *rest = _cross_validated(source, controls, target, splits, protocol)
        else:
            own, *rest = (reproduce(one, target, splits, protocol) for one in (source, *controls))
        if source.sizes["neuroid"] == 1:  # the fit hides the sign, so it is reported
            own = replace(own, feature_correlation=_feature_correlation(source, target))
        return [own, *rest]


def _cross_validated(
    source: xr.DataArray,
    controls: Sequence[xr.DataArray],
    target: xr.DataArray,
    splits: Sequence[Split],
    protocol: Protocol,
) -> list[Outcome]:

    from mbench.core.assemblies import target_weights
    from mbench.ridge.cross_validation import cross_validate_ridge

    with progress("Fitting ridge") as update:
        found = cross_validate_ridge(
            source.values,
            target.values,
            splits,
            protocol.penalties,
            groups=target["group"].values,
            units=target["unit"].values,
            weights=target_weights(target),
            controls=[control.values[0] for control in controls],
            predictions=len(source) * target.size <= MAX_PREDICTIONS_HELD,
            update=update,
        )
    theirs = (_outcome(control, ["all"], target) for control in found.controls)
    return [_outcome(found, source["layer"].values.tolist(), target), *theirs]


def _outcome(found: RidgeScores, layers: list[str], target: xr.DataArray) -> Outcome:
    import xarray as xr

    from mbench.core.assemblies import DIMS, essential_coords, target_weights
    from mbench.ridge.partition import PARTS

    def by_layer(values: Any, **coords: Any) -> xr.DataArray:
        return xr.DataArray(values, {"layer": layers, **coords}, ("layer", *coords))

    folds, units = range(found.r.shape[1]), found.units
    coords = {"layer": layers, "fold": folds, **essential_coords(target["neuroid_id"])}
    scores = xr.DataArray(found.r, coords, ("layer", "fold", "neuroid"))
    pairs = by_layer(found.interaction, unit=units, partner=units)
    estimates = {SCORE: Estimate(by_layer(found.influence, unit=units), pairs)}
    if found.partition is not None:
        added = by_layer(found.partition[:, -1] - found.partition[:, 0])
        estimates[BEYOND] = Estimate(by_layer(found.beyond_influence, unit=units), value=added)
    return Outcome(
        scores,
        estimates,
        LayerChoice(
            by_layer(found.training_error, split=folds),
            by_layer(found.r @ target_weights(target), split=folds),
        ),
        scores.copy(data=found.r2),
        None if found.partition is None else by_layer(found.partition, explained_by=list(PARTS)),
        predictions=None
        if found.predictions is None
        else xr.DataArray(found.predictions, dims=DIMS),
    )


def _feature_correlation(source: xr.DataArray, target: xr.DataArray) -> xr.DataArray:
    import numpy as np
    import xarray as xr

    from mbench.ridge.agreement import Correlation

    feature, columns = source.values.astype(float), column_chunks(target.shape)
    each = [Correlation(feature, target.values[:, some].astype(float)).r for some in columns]
    return xr.DataArray(np.hstack(each), dims=("layer", "neuroid"))
