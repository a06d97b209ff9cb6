"""The metrics `rsa` and `cka`, which compare how the two sides relate pairs of stimuli."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from mbench.core.design import is_running
from mbench.core.errors import MbenchError, listing
from mbench.core.metric import Capabilities, Metric
from mbench.core.outcome import Outcome
from mbench.core.protocols import Protocol, Split
from mbench.plugins.metrics.targets import usable_targets

if TYPE_CHECKING:
    import xarray as xr

MAX_STIMULI = 5000


class _Pairwise(Metric):
    method: Literal["rsa", "cka"]
    capabilities = Capabilities(bounds=(-1, 1), min_test_stimuli=3)
    min_targets = 1

    def usable(
        self, target: xr.DataArray, splits: Sequence[Split]
    ) -> tuple[xr.DataArray, list[str]]:
        if is_running(target):
            raise MbenchError(
                f"{self.name} cannot score running text, where neighbours are alike on both sides "
                "for no reason but their nearness. Use --metric ridge-pearson."
            )
        target, notes = usable_targets(target, [])
        if (n_targets := target.sizes["neuroid"]) < self.min_targets:
            raise MbenchError(
                f"{self.name} needs at least {self.min_targets} targets, and there are "
                f"{n_targets}. Use --metric ridge-pearson."
            )
        if len(target) > MAX_STIMULI:
            raise MbenchError(
                f"{self.name} takes at most {MAX_STIMULI:,} stimuli, and there are "
                f"{len(target):,}. Use --metric ridge-pearson."
            )
        return target, notes

    def evaluate(
        self,
        source: xr.DataArray,
        target: xr.DataArray,
        splits: Sequence[Split],
        protocol: Protocol,
    ) -> Outcome:
        from mbench.plugins.metrics.geometry import compare_geometries

        return compare_geometries(source, target, splits, self.method)


class Rsa(_Pairwise):
    method = "rsa"
    capabilities = replace(_Pairwise.capabilities, min_features=3)
    min_targets = 3  # two targets always correlate perfectly

    def usable(
        self, target: xr.DataArray, splits: Sequence[Split]
    ) -> tuple[xr.DataArray, list[str]]:
        from mbench.plugins.metrics.geometry import has_pattern

        target, notes = super().usable(target, splits)
        if (defined := has_pattern(target.values)).all():
            return target, notes
        note = (
            f"{(~defined).sum():,} stimuli are left out, having one value for all targets and so "
            f"no pattern: {listing(target['stimulus_id'].values[~defined], 3)}."
        )
        return target.isel(presentation=defined), [*notes, note]


class Cka(_Pairwise):
    method = "cka"
