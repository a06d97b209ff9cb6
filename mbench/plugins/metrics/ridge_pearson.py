"""The metric `ridge-pearson`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mbench.core.contracts import Metric
from mbench.core.errors import MbenchError, listing
from mbench.core.protocols import Protocol, Split

if TYPE_CHECKING:
    import xarray as xr


class RidgePearson(Metric):
    min_test_stimuli = 3  # two points always correlate perfectly

    def usable(
        self, target: xr.DataArray, splits: Sequence[Split]
    ) -> tuple[xr.DataArray, list[str]]:
        import numpy as np

        values, ids = target.values, target["neuroid_id"].values
        missing = ~np.isfinite(values).all(axis=0)
        flat = np.any([(values[s.test] == values[s.test[0]]).all(axis=0) for s in splits], axis=0)
        gaps = listing(target["stimulus_id"].values[~np.isfinite(values).all(axis=1)], 3)
        flaws = {
            f"no finite value for {gaps}": missing,
            "a single value in a fold": flat & ~missing,
        }
        notes = [
            f"{flawed.sum():,} of {len(ids):,} targets are not scored, having {flaw}: "
            f"{listing(ids[flawed])}."
            for flaw, flawed in flaws.items()
            if flawed.any()
        ]
        kept = ~(missing | flat)
        if "weight" in target.coords:
            kept &= target["weight"].values > 0
        if not kept.any():
            raise MbenchError(f"No target can be scored. {' '.join(notes)}")
        return target if kept.all() else target.isel(neuroid=kept), notes

    def evaluate(
        self,
        source: xr.DataArray,
        target: xr.DataArray,
        splits: Sequence[Split],
        protocol: Protocol,
    ) -> xr.Dataset:
        from mbench.plugins.metrics.encoding import cross_validate

        return cross_validate(source, target, splits, protocol)
