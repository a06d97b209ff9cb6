"""The built-in readouts."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from mbench.core.features import Extraction, Features
from mbench.core.model import Model
from mbench.core.plugin import Register, hookimpl
from mbench.core.readout import Readout
from mbench.plugins.readouts.answer import Answer
from mbench.plugins.readouts.surprisal import FittedSurprisal, Surprisal

if TYPE_CHECKING:
    import xarray as xr


class Probe(Readout):
    reads_text_only = True


class OwnHead(Probe):
    gives = "predictions"

    def suits(self, model: Model, task: str) -> bool:
        return model.answers(task)

    def read(
        self, model: Model, stimuli: xr.DataArray, extraction: Extraction, task: str
    ) -> Features | xr.DataArray:
        found = Features.of(model.predictions(stimuli, task, extraction))
        note = "Answered by the model's own head, so --layers and --pooling do not apply."
        return replace(found, notes=[*found.notes, note])


@hookimpl
def mbench_register_readouts(register: Register) -> None:
    register("probe", Probe, "Activations, which the metric relates to the responses or labels")
    register("head", OwnHead, "The labels that the model's own head gives")
    register("answer", Answer, "What the model says when it is asked")
    register("surprisal", Surprisal, "How unexpected the model finds each text")
    register(
        "fitted-surprisal", FittedSurprisal, "Surprisal as a feature, with delays and controls"
    )
