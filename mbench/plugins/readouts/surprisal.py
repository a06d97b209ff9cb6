"""The readout `surprisal`: in bits, the mean over a text's tokens or the sum over a word's."""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from mbench.core.benchmark import Benchmark, Dataset
from mbench.core.design import parted
from mbench.core.errors import MbenchError, listing
from mbench.core.features import Extraction, Features
from mbench.core.model import Model
from mbench.core.needs import Workload
from mbench.core.readout import Predictions, Readout
from mbench.data.texts import word_count

if TYPE_CHECKING:
    import xarray as xr


class Surprisal(Readout):
    gives: Literal["features", "predictions"] = "predictions"
    meaning = "Above 0, the responses are higher where the model finds a text less expected."
    reads_text_only = True
    _sums = False

    def set_for(self, model: Model, benchmark: Benchmark) -> Readout:
        if benchmark.kind != "responses":
            raise MbenchError(
                f"Surprisal is a number, and {benchmark.name} has labels. Try readout=answer."
            )
        return self

    def prepared(self, dataset: Dataset) -> tuple[Readout, Dataset]:
        is_timed = dataset.stimuli is not None and "onset" in dataset.stimuli.coords
        if is_timed and self.gives == "predictions":
            raise MbenchError(
                "A signal in time lags behind the words, so their surprisal must be fitted to it. "
                "Use --option readout=fitted-surprisal."
            )
        own = copy.copy(self)
        own._sums = dataset.design is not None
        return own, dataset

    def read(
        self, model: Model, stimuli: xr.DataArray, extraction: Extraction, task: str
    ) -> Features:
        """Two features: a text's log-probability, and its length."""
        import numpy as np

        from mbench.core.assemblies import make_activations
        from mbench.plugins.readouts.likelihoods import log_probabilities

        texts = stimuli.values.tolist()
        befores, texts = parted(stimuli) if extraction.context else ([""] * len(texts), texts)
        found = log_probabilities(model, befores, texts, extraction)
        if (impossible := np.isinf(found.assembly.values)).any():
            ids = stimuli["stimulus_id"].values[impossible]
            raise MbenchError(f"{model.name} gives no probability to {listing(ids, 3)}.")
        notes, lengths = list(found.notes), found.assembly.coords.get("n_tokens")
        if lengths is None:
            notes.append("The model does not count its tokens, so the figures are for each word.")
        counts = list(map(word_count, texts)) if lengths is None else lengths.values
        values = np.column_stack([found.assembly.values, counts])[None]
        return replace(found, assembly=make_activations(values, stimuli), notes=notes)

    def predict(self, assembly: xr.DataArray) -> Predictions:
        logs, lengths = (assembly.isel(layer=0, neuroid=n, drop=True).astype(float) for n in (0, 1))
        perplexity = math.exp(min(float(-logs.sum() / lengths.sum()), 700))
        bits = -logs / (1 if self._sums else lengths) / math.log(2)
        return Predictions(bits, perplexity=perplexity)

    def workload(self, work: Workload) -> Workload:
        return replace(work, precision="fp32") if work.precision == "auto" else work


class FittedSurprisal(Surprisal):
    gives = "features"
    meaning = "How well the responses can be predicted from the model's surprisal alone."

    def read(
        self, model: Model, stimuli: xr.DataArray, extraction: Extraction, task: str
    ) -> Features:
        from mbench.core.assemblies import make_activations

        found = super().read(model, stimuli, extraction, task)
        bits = self.predict(found.assembly).values.values[None, :, None]
        return replace(found, assembly=make_activations(bits, stimuli, [self.name]))

    def provenance(self) -> dict[str, Any]:
        return {"summed": self._sums}
