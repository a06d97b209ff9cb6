"""The built-in readouts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mbench.core.features import Extraction, Features
from mbench.core.model import Model
from mbench.core.plugin import Register, hookimpl
from mbench.core.readout import Readout

if TYPE_CHECKING:
    import xarray as xr


class OwnHead(Readout):
    gives = "predictions"

    def suits(self, model: Model, task: str) -> bool:
        return model.answers(task)

    def read(
        self, model: Model, stimuli: xr.DataArray, extraction: Extraction, task: str
    ) -> Features | xr.DataArray:
        return model.predictions(stimuli, task, extraction)


@hookimpl
def mbench_register_readouts(register: Register) -> None:
    register("probe", Readout, "Activations, which the metric relates to the responses or labels")
    register("head", OwnHead, "The labels that the model's own head gives")
