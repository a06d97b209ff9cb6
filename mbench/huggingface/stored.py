"""Models whose weights are files: in a folder, or on the Hub."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mbench.core.errors import MbenchError
from mbench.core.needs import Download
from mbench.core.options import as_json
from mbench.huggingface import locate
from mbench.huggingface.checkpoint import Checkpoint, Use, read_json
from mbench.huggingface.transformer import Transformer
from mbench.store.code import plugin_digest
from mbench.store.digests import digest
from mbench.store.trained import RECORD_FILE, SECOND_HALF_FOLDER, read_record

if TYPE_CHECKING:
    from mbench.huggingface.hardware import Hardware
    from mbench.huggingface.network import Network


class StoredModel(Transformer):
    """A model whose weights are files."""

    @abstractmethod
    def _find(self) -> Checkpoint: ...

    @abstractmethod
    def _look_ahead(self) -> locate.Preview: ...

    @cached_property
    def _preview(self) -> locate.Preview:
        return self._look_ahead()

    def missing(self) -> Sequence[Download]:
        return self._preview.downloads

    def architecture(self) -> Any:
        from mbench.huggingface.loading import read_config, reading

        if (folder := self._preview.config_folder) is None:
            return None
        with reading(folder):
            return read_config(folder)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return self._find()

    @cached_property
    def _fingerprint(self) -> str:
        return self.checkpoint.fingerprint()

    def fingerprint(self) -> str | None:
        return digest([half._fingerprint for half in self.halves()])

    def cache_key(self) -> str | None:
        weights = self.fingerprint()
        return weights and digest(self.canonical_name(), weights, self._chat_template)

    @cached_property
    def _chat_template(self) -> str | None:
        return self.checkpoint.chat_template_digest()

    def halves(self) -> Sequence[StoredModel]:
        return [self, self._second_half] if self._second_half else [self]

    @cached_property
    def _second_half(self) -> StoredModel | None:
        folder = self.checkpoint.folder / SECOND_HALF_FOLDER
        record = read_record(self.checkpoint.folder)
        if not (record and record.options["cross_fit"] and record.half == 0):
            return None
        if not (folder / RECORD_FILE).is_file():
            raise MbenchError(f"{self.name} was cross-fitted, but its half in {folder} is missing.")
        second = self.configured({})
        second.checkpoint = locate.from_folder(folder)
        return second

    def configured(self, given: Mapping[str, Any]) -> Self:
        model = super().configured(given)
        for found in ("_preview", "checkpoint", "_fingerprint", "_second_half", "_chat_template"):
            vars(model).pop(found, None)
        return model

    def edit(self, network: Any) -> None:
        """Change the transformers module in place, or add hooks to it, each time it is loaded."""

    def config(self) -> dict[str, Any]:
        return read_json((self.checkpoint.base or self.checkpoint).folder / "config.json")

    def lineage(self) -> list[Path]:
        return [part.folder for part in (self.checkpoint, self.checkpoint.base) if part]

    def head_folder(self) -> Path:
        return self.checkpoint.folder

    def confirm_unchanged(self) -> None:
        if self.checkpoint.fingerprint() != self._fingerprint:
            raise MbenchError(f"The files of {self.name} changed meanwhile. Run this again.")

    def provenance(self) -> dict[str, Any]:
        base = self.checkpoint.base
        about: dict[str, Any] = {
            **self.checkpoint.origin,
            **({"adapter_on": base.origin} if base else {}),
        }
        if record := read_record(self.checkpoint.folder):
            about["training"] = record.model_dump(
                mode="json", include={"base", "recipe", "tag", "seed", "options"}
            )
            about["base"] = record.provenance["base"]
        return about

    def _load(self, hardware: Hardware, use: Use) -> Network:
        from mbench.huggingface.loading import load_checkpoint

        network = load_checkpoint(self.checkpoint, hardware, use)
        return self.edited(network)

    def edited(self, network: Network) -> Network:
        body = network.whole.base_model
        if self.edit(body) not in (None, body):  # type: ignore[func-returns-value]
            raise MbenchError(f"{self.name}: `edit` must change the network in place.")
        return network


class HuggingFaceModel(StoredModel):
    """A transformers checkpoint as a model, with all that the built-in ones have.

    That is pooling, layers, the check of precision, estimates of cost, LoRA adapters, caching and
    fine-tuning. Register it as it is, or subclass it to change the network in `edit`.

    Args:
        source: A folder, as a `Path`; or the id of a repository on the Hub, as a string.
        revision: A branch, tag or commit of that repository.

    Example:
        class Lesioned(mbench.HuggingFaceModel):
            def edit(self, network):
                network.encoder.layer[0].output.dense.weight.data.zero_()

        register("bert-lesioned", lambda: Lesioned("google-bert/bert-base-cased"))
    """

    def __init__(self, source: str | os.PathLike[str], revision: str | None = None) -> None:
        self.source = source if isinstance(source, str) else Path(source).expanduser().absolute()
        self._revision = revision

    def fingerprint(self) -> str | None:
        weights = super().fingerprint()
        if type(self).edit is StoredModel.edit:
            return weights
        code = plugin_digest(self)
        return code and digest(weights, code, self.name, as_json(self.options, file=str))

    def _find(self) -> Checkpoint:
        if isinstance(self.source, Path):
            return locate.from_folder(self.source)
        return locate.from_hub(self.source, self.revision(), settled=not self.missing())

    def _look_ahead(self) -> locate.Preview:
        if isinstance(self.source, Path):
            return locate.preview_folder(self.source)
        return locate.preview_hub(self.source, self.revision())

    def revision(self) -> str | None:
        return self._revision
