"""What a model must do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mbench.core.errors import MbenchError
from mbench.core.features import Extraction, Features, Precision
from mbench.core.needs import Cost, Download, Workload
from mbench.core.plugin import Plugin
from mbench.core.records import Seen, TrainingRecord
from mbench.core.training import Trainable

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr


class Model(Plugin):
    """Anything that reads texts. Write `activations`, `log_probabilities` or both.

    Attributes:
        has_tokens: False if pooling and layers mean nothing to it.
        reads_text_only: True if a text's features depend on that text alone. The model is then
            shown each text once, with no other coordinates, and benchmarks share its cache.
        needs_all_texts: True if its features depend on which texts come together, so that a
            training split and a test split must be read in one call.
        gives_all_layers: True if it returns every layer when none is asked for. A cached full set
            then serves any choice of layers.
        has_answers: True if its answers were collected elsewhere, and `predictions` gives them.

    Example:
        class Length(mbench.Model):
            def activations(self, stimuli, extraction):
                lengths = [[[len(text)] for text in stimuli.values]]
                return mbench.make_activations(lengths, stimuli)
    """

    has_tokens: bool = True
    reads_text_only: bool = False
    needs_all_texts: bool = False
    gives_all_layers: bool = False
    has_answers: bool = False

    def activations(self, stimuli: xr.DataArray, extraction: Extraction) -> Features | xr.DataArray:
        """An assembly of (layer, presentation, neuroid), alone or within `Features`.

        Args:
            stimuli: The texts along `presentation`, with `stimulus_id` and every other
                coordinate that has one value for each stimulus. If `extraction.context` is set,
                they are in the order of reading, and each ends in its coordinate `part`: the word
                or sentence whose vector is wanted.
            extraction: What was asked for. mbench picks the layers if more are returned.
        """
        raise MbenchError(
            f"The model {self.name} has no activations to probe. If it can be asked, add "
            "--option readout=answer."
        )

    def log_probabilities(
        self, contexts: Sequence[str], continuations: Sequence[str], extraction: Extraction
    ) -> Features | np.ndarray:
        """For each pair, the natural log of the probability of the continuation after the context.

        That is the sum over its tokens, with no end-of-text token. To add notes, return `Features`
        with a DataArray of these. Its coordinate `n_tokens`, if any, says how many were summed.

        Args:
            contexts: For answers, each is an `mbench.Question`. For surprisal, each is empty, or
                has the words before its continuation.
            continuations: A choice such as " yes"; for surprisal, a whole text or the next word.
            extraction: The precision and device asked for. If its `context` is set, the pairs are
                in the order of reading, and an empty context starts a story.
        """
        raise MbenchError(
            f"The model {self.name} gives no probabilities, so it can only be probed."
        )

    def fingerprint(self) -> str | None:
        """A string that changes whenever the weights do. Without one, nothing is reused."""
        return None

    def cache_key(self) -> str | None:
        """What decides its features, beside its code and options: its name and fingerprint.

        Return None if computing them is cheaper than storing them.
        """
        return (fingerprint := self.fingerprint()) and f"{self.canonical_name()} {fingerprint}"

    def provenance(self) -> dict[str, Any]:
        """Facts for the result's `provenance["model"]`, as plain JSON values."""
        return {}

    def missing(self) -> Sequence[Download]:
        """What must be downloaded before the model can run. This downloads no weights."""
        return ()

    def cost(self, work: Workload) -> Cost | None:
        """An estimate of the memory and time of `work`, if there is one. It needs no weights."""
        return None

    def release(self) -> None:
        """Free the memory that the weights take. They may be needed again."""

    def answers(self, task: str) -> bool:
        """Whether the model has a head of its own for a benchmark's `task`."""
        return False

    def predictions(
        self, stimuli: xr.DataArray, task: str, extraction: Extraction
    ) -> Features | xr.DataArray:
        """That head's label, or the collected answer, for each: `stimuli.copy(data=values)`."""
        raise NotImplementedError

    def trainable(self, device: str, precision: Precision) -> Trainable:
        """A new copy of the network, for fine-tuning."""
        raise MbenchError(f"The model {self.name} cannot be trained.")

    def exists(self) -> bool:
        """False for a name that only looks like a model's. This downloads no weights."""
        return True

    def canonical_name(self) -> str:
        """The name that means this model from any working directory."""
        return self.name

    def trainings(self) -> list[TrainingRecord]:
        """The records of the fine-tuning that made this model."""
        return []

    def seen(self) -> Seen:
        """What the model or its parents were tuned on. It is never scored on that."""
        return Seen()

    def halves(self) -> Sequence[Model]:
        """The models to score: this one alone, or the two halves of a cross-fitted model."""
        return [self]
