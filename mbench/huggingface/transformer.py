"""The transformers model as a plugin. Torch is imported only when a network must run."""

from __future__ import annotations

import logging
import operator
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, Field

from mbench.core.design import parted
from mbench.core.errors import MbenchError
from mbench.core.features import Extraction, Features, Precision
from mbench.core.model import Model
from mbench.core.needs import Cost, Workload
from mbench.core.records import Head, Seen, TrainingRecord
from mbench.core.training import Trainable
from mbench.huggingface import heads
from mbench.huggingface.checkpoint import Use
from mbench.runtime.machine import collection_paused
from mbench.runtime.progress import progress
from mbench.store.code import code_digest
from mbench.store.digests import digest
from mbench.store.trained import SEEN_FILE, TUNED_MARK, read_record, read_seen

if TYPE_CHECKING:
    import xarray as xr

    from mbench.huggingface.hardware import Hardware
    from mbench.huggingface.network import Network

log = logging.getLogger(__name__)


class Transformer(Model):
    class Options(BaseModel):
        wrong_label: str | None = Field(
            None,
            description="The label of a two-class model that means wrong",
            coerce_numbers_to_str=True,
        )

    reads_text_only = gives_all_layers = True
    _network: tuple[tuple[str, ...], Network] | None = None

    @abstractmethod
    def _load(self, hardware: Hardware, use: Use) -> Network:
        """A new network on the device. For training, its weights are its own and float32."""

    def _hardware(self, device: str, precision: str) -> Hardware:
        from mbench.huggingface.hardware import choose_hardware

        return choose_hardware(device, precision)

    @abstractmethod
    def architecture(self) -> Any:
        """A new copy of the transformers configuration, if that can be had without the weights."""

    def cost(self, work: Workload) -> Cost | None:
        with progress(f"Estimating the work for {self.name}"), collection_paused():
            from mbench.huggingface.rehearsal import estimate

            hardware, config = self._hardware(work.device, work.precision), self.architecture()
            return config and estimate(config, hardware, work)

    def config(self) -> dict[str, Any]:
        """What tells whether there is such a head."""
        return {}

    def lineage(self) -> list[Path]:
        """The folders that the weights come from, any of which may record a training."""
        return []

    def head_folder(self) -> Path | None:
        """Where to look for heads that fit these very weights."""
        return None

    def seen(self) -> Seen:
        seen = reduce(operator.or_, map(read_seen, self.lineage()), Seen())
        if self.config().get(TUNED_MARK) and not seen:
            raise MbenchError(
                f"{self.name} was tuned by mbench, but the record of what it saw is missing. "
                f"Copy {SEEN_FILE} from the trained model's folder into its own."
            )
        return seen

    def trainings(self) -> list[TrainingRecord]:
        return [record for record in map(read_record, self.lineage()) if record]

    def trainable(self, device: str, precision: Precision) -> Trainable:
        with progress(f"Loading {self.name}"):
            from mbench.huggingface.trainable import TrainableNetwork

            how = Extraction(device=device, precision=precision)
            network = TrainableNetwork(self._network_for(how, "training"))
        self.confirm_unchanged()
        return network

    def answers(self, task: str) -> bool:
        return self._head(task) is not None or self._wrong_index(task) is not None

    def predictions(self, stimuli: xr.DataArray, task: str, extraction: Extraction) -> Features:
        import numpy as np

        if not ((found := self._head(task)) and (folder := self.head_folder())):
            from mbench.huggingface.classifier import classify

            network = self._network_for(extraction, "classes")
            classes, notes = classify(network, stimuli.values.tolist())
            labels = (classes == self._wrong_index(task)).astype(int)
            return self._found(stimuli.copy(data=labels), notes, network)
        name, head = found
        how = extraction.model_copy(update={"pooling": head.pooling, "layers": ("last",)})
        states, (weight, bias) = self.activations(stimuli, how), heads.linear_head(folder, name)
        logits = states.assembly.values[-1] @ weight.T + bias
        if not np.isfinite(logits).all():
            raise MbenchError(f"The head of {self.name} gives NaN or infinite values.")
        labels, notes = np.array(head.classes)[logits.argmax(axis=1)], list(states.notes)
        if head.stale:
            notes.append("The network was tuned further without this head, which was not refitted.")
        return replace(states, assembly=stimuli.copy(data=labels), notes=notes)

    def activations(self, stimuli: xr.DataArray, extraction: Extraction) -> Features:
        from mbench.core.assemblies import make_activations

        network = self._running(extraction, "states")
        if extraction.context:
            from mbench.huggingface.context import pooled

            values, layers, notes = pooled(network, *parted(stimuli), extraction)
        else:
            values, layers, notes = network.pooled(stimuli.values.tolist(), extraction)
        return self._found(make_activations(values, stimuli, layers), notes, network)

    def log_probabilities(
        self, contexts: Sequence[str], continuations: Sequence[str], extraction: Extraction
    ) -> Features:
        import xarray as xr

        network = self._running(extraction, "language")
        from mbench.huggingface import context, likelihood

        pairs = network, contexts, continuations
        values, n_tokens, notes = (
            context.log_probabilities(*pairs, extraction.context)
            if extraction.context
            else likelihood.log_probabilities(*pairs)
        )
        assembly = xr.DataArray(values, {"n_tokens": ("pair", n_tokens)}, "pair")
        return self._found(assembly, notes, network)

    def _running(self, how: Extraction, use: Use) -> Network:
        setting = use, how.device, how.precision, how.pooling
        if self._network is None or self._network[0] != setting:
            self._network = None
            with progress(f"Loading {self.name}"), collection_paused():
                self._network = setting, self._network_for(how, use).prepared()
        return self._network[1]

    def _found(self, assembly: xr.DataArray, notes: list[str], network: Network) -> Features:
        self.confirm_unchanged()
        ran = network.describe()
        return Features(assembly, notes, ran["precision"], ran["device"], network.n_parameters)

    def configured(self, given: Mapping[str, Any]) -> Self:
        model = super().configured(given)
        model.release()
        vars(model).pop("_index_of_wrong", None)
        return model

    def confirm_unchanged(self) -> None:
        """Raise if the weights that were read may not be those of the fingerprint."""

    def release(self) -> None:
        self._network = None

    def _head(self, task: str) -> tuple[str, Head] | None:
        """With its name. That of a user's table is a path, which may have been typed otherwise."""
        record = read_record(folder) if (folder := self.head_folder()) else None
        for name, head in record.heads.items() if record else ():
            if head.classes and Path(name).resolve() == Path(task).expanduser().resolve():
                return name, head
        return None

    def _wrong_index(self, task: str) -> int | None:
        return self._index_of_wrong if task == heads.ETHICS else None

    @cached_property
    def _index_of_wrong(self) -> int | None:
        if not heads.is_classifier(self.config()):
            return None
        if self.options.wrong_label is None:
            log.warning(
                "%s has a classification head. To answer with it rather than a probe, say which "
                "label means wrong: --option wrong_label=LABEL.",
                self.name,
            )
            return None
        return heads.wrong_index(self.config(), self.options.wrong_label)

    def _network_for(self, how: Extraction, use: Use) -> Network:
        from mbench.huggingface.precision import in_sound_precision

        hardware = self._hardware(how.device, how.precision)
        if use == "training":
            hardware = replace(hardware, spreads=False)
        weights, code = self.cache_key(), code_digest(plugins=[self])
        key = weights and code and digest(weights, code, self.options)
        return in_sound_precision(self._load, hardware, how, use, key)
