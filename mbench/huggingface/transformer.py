"""The transformers model as a plugin. Torch is imported only when activations are not cached."""

from __future__ import annotations

import logging
import operator
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from mbench.core.contracts import Extraction, Model, Precision
from mbench.core.errors import MbenchError
from mbench.core.needs import Cost, Workload
from mbench.core.training import Trainable
from mbench.data.leakage import Seen
from mbench.huggingface import heads
from mbench.huggingface.checkpoint import Use
from mbench.runtime.machine import collection_paused
from mbench.runtime.progress import progress
from mbench.store import cache
from mbench.store.digests import code_digest, digest, library_versions
from mbench.store.trained import SEEN_FILE, TUNED_MARK, Head, TrainingRecord, read_record, read_seen

if TYPE_CHECKING:
    import numpy as np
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

    _network: tuple[tuple[str, str, str], Network] | None = None

    @abstractmethod
    def load(self, hardware: Hardware, use: Use) -> Network:
        """A new network on the device. For training, its weights are its own and float32."""

    def hardware(self, device: str, precision: str) -> Hardware:
        from mbench.huggingface.hardware import choose_hardware

        return choose_hardware(device, precision)

    @abstractmethod
    def architecture(self) -> Any:
        """A new copy of the transformers configuration, if that can be had without the weights."""

    def cost(self, work: Workload) -> Cost | None:
        with progress(f"Estimating the work for {self.name}"), collection_paused():
            from mbench.huggingface.rehearsal import estimate

            hardware, config = self.hardware(work.device, work.precision), self.architecture()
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

    def predictions(self, stimuli: xr.DataArray, task: str, extraction: Extraction) -> xr.DataArray:
        import numpy as np

        if (head := self._head(task)) and (folder := self.head_folder()):
            how = extraction.model_copy(update={"pooling": head.pooling, "layers": ("last",)})
            states = self.activations(stimuli, how)
            weight, bias = heads.linear_head(folder, task)
            logits = states.values[-1] @ weight.T + bias
            if not np.isfinite(logits).all():
                raise MbenchError(f"The head of {self.name} gives NaN or infinite values.")
            labels, about = np.array(head.classes)[logits.argmax(axis=1)], states.attrs
            if head.stale:
                note = "The network was tuned further without this head, which was not refitted."
                about["notes"] = [*about["notes"], note]
        else:
            from mbench.huggingface.classifier import classify

            network = self._network_for(extraction, "classes")
            classes, about = classify(network, stimuli.values.tolist())
            self.confirm_unchanged()
            labels = (classes == self._wrong_index(task)).astype(int)
        return stimuli.copy(data=labels).assign_attrs(about)

    def activations(self, stimuli: xr.DataArray, extraction: Extraction) -> xr.DataArray:
        import numpy as np

        from mbench.core.assemblies import make_activations

        texts, rows = np.unique(stimuli["stimulus"].values, return_inverse=True)
        values, about = self._cached_or_computed(texts.tolist(), extraction)
        return make_activations(values[:, rows], stimuli, **about)

    def confirm_unchanged(self) -> None:
        """Raise if the weights that were read may not be those of the fingerprint."""

    def release(self) -> None:
        self._network = None

    def _head(self, task: str) -> Head | None:
        record = read_record(folder) if (folder := self.head_folder()) else None
        head = record.heads.get(task) if record else None
        return head if head and head.classes else None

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

    def _cached_or_computed(
        self, texts: list[str], extraction: Extraction
    ) -> tuple[np.ndarray, dict[str, Any]]:
        fingerprint, code = self.fingerprint(), code_digest(__name__)
        if fingerprint is None or code is None:
            return self._compute(texts, extraction)
        all_layers = extraction.model_copy(update={"layers": None})
        identity = fingerprint, texts, code, library_versions()
        keys = [digest(identity, how.model_dump()) for how in (extraction, all_layers)]
        for key in [] if extraction.fresh else keys:
            if found := cache.load_array(key):
                return found
        computed = self._compute(texts, extraction)
        cache.save_array(keys[0], *computed)
        return computed

    def _compute(
        self, texts: list[str], extraction: Extraction
    ) -> tuple[np.ndarray, dict[str, Any]]:
        setting = extraction.device, extraction.precision, extraction.pooling
        if self._network is None or self._network[0] != setting:
            self._network = None
            with progress(f"Loading {self.name}"), collection_paused():
                self._network = setting, self._network_for(extraction, "states").prepared()
        computed = self._network[1].pooled(texts, extraction)
        self.confirm_unchanged()
        return computed

    def _network_for(self, how: Extraction, use: Use) -> Network:
        from mbench.huggingface.precision import in_sound_precision

        hardware = self.hardware(how.device, how.precision)
        if use == "training":
            hardware = replace(hardware, spreads=False)
        return in_sound_precision(self.load, hardware, how, use, self.fingerprint())
