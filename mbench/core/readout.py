"""How a model is read: what a readout must do, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from mbench.core.benchmark import Benchmark, Dataset
from mbench.core.features import Extraction, Features
from mbench.core.model import Model
from mbench.core.needs import Workload
from mbench.core.options import as_json
from mbench.core.plugin import Plugin

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Predictions:
    """A model's own values for the stimuli, which are scored with nothing fitted.

    Attributes:
        values: (presentation). A number or a label for each stimulus.
        wordings: (layer, presentation). The values under each wording alone, named by `layer`.
        probability: (layer, presentation). The probability that fell on a wording's choices.
        perplexity: The model's perplexity on the texts.
        notes: Sentences for the user.
    """

    values: xr.DataArray
    wordings: xr.DataArray | None = None
    probability: xr.DataArray | None = None
    perplexity: float | None = None
    notes: Sequence[str] = ()


class Readout(Plugin):
    """A way to read a model, chosen with `--option readout=NAME`. This one takes activations.

    mbench checks what `read` returns, and caches it for any model that has a fingerprint.

    Attributes:
        gives: "features", which the metric relates to the target; or "predictions" of the target
            itself, to which nothing is fitted.
        meaning: A sentence on what its scores show, in place of the metric's.
        reads_text_only, needs_all_texts: As for a `Model`. Set the second if `read` fits anything
            to the texts, as a PCA does.
    """

    gives: Literal["features", "predictions"] = "features"
    meaning: str = ""
    reads_text_only: bool = False
    needs_all_texts: bool = False

    @property
    def needs_training_split(self) -> bool:
        return self.gives == "features"

    def suits(self, model: Model, task: str) -> bool:
        """Whether `model` can be read in this way for a benchmark's `task`."""
        return True

    def set_for(self, model: Model, benchmark: Benchmark) -> Readout:
        """A copy for this pair, or else an MbenchError. It runs before anything is downloaded."""
        return self

    def prepared(self, dataset: Dataset) -> tuple[Readout, Dataset]:
        """A copy that has what it needs from the data, and the data that are left to score."""
        return self, dataset

    def read(
        self, model: Model, stimuli: xr.DataArray, extraction: Extraction, task: str
    ) -> Features | xr.DataArray:
        """An assembly of (layer, presentation, neuroid), or predictions (presentation).

        This one returns `Features`; an override may also return the assembly alone.

        Args:
            model: The model to read.
            stimuli: The texts, as for `Model.activations`.
            extraction: The pooling, layers, precision and device asked for.
            task: The benchmark's `task` for predictions. It is empty for features, which
                benchmarks with the same texts share.
        """
        return Features.of(model.activations(stimuli, extraction))

    def predict(self, assembly: xr.DataArray) -> Predictions:
        """From what `read` gave. If that was one value for each stimulus, it is one layer here."""
        return Predictions(assembly.isel(layer=0, drop=True))

    def provenance(self) -> dict[str, Any]:
        """All that decides what it reads, beside its code and options, as plain JSON values."""
        return {}

    def terms(self) -> dict[str, Any]:
        """What results must share to be ranked together. By default, the options that are set."""
        return as_json(self.options, changed_only=True)

    def workload(self, work: Workload) -> Workload:
        """The work that it gives a model, where `work` is that of reading each text once."""
        return work
