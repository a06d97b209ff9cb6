"""How a model is read: what a readout must do, and what it returns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from mbench.core.features import Extraction, Features
from mbench.core.model import Model
from mbench.core.plugin import Plugin

if TYPE_CHECKING:
    import xarray as xr


class Readout(Plugin):
    """A way to read a model, chosen with `--option readout=NAME`. This one takes activations.

    mbench checks what `read` returns, and caches it for any model that has a fingerprint.

    Attributes:
        gives: "features", which the metric relates to the target; or "predictions" of the target
            itself. Nothing is fitted to predictions, so no training split is read for them.
    """

    gives: Literal["features", "predictions"] = "features"

    def suits(self, model: Model, task: str) -> bool:
        """Whether `model` can be read in this way for a benchmark's `task`."""
        return True

    def read(
        self, model: Model, stimuli: xr.DataArray, extraction: Extraction, task: str
    ) -> Features | xr.DataArray:
        """Features (layer, presentation, neuroid), or predictions (presentation).

        This one returns `Features`; an override may also return the assembly alone.

        Args:
            model: The model to read.
            stimuli: The texts, as for `Model.activations`.
            extraction: The pooling, layers, precision and device asked for.
            task: The benchmark's `task` for predictions. It is empty for features, which
                benchmarks with the same texts share.
        """
        return Features.of(model.activations(stimuli, extraction))
