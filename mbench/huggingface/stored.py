"""Models whose weights are files: in a folder, or on the Hub."""

from __future__ import annotations

import copy
import os
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mbench.core.errors import MbenchError
from mbench.core.model import Model
from mbench.core.needs import Download
from mbench.huggingface import locate
from mbench.huggingface.checkpoint import Checkpoint, Use, read_json
from mbench.huggingface.transformer import Transformer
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

    def fingerprint(self) -> str:
        return digest([half._fingerprint for half in self._halves])

    @cached_property
    def _halves(self) -> list[StoredModel]:
        folder = self.checkpoint.folder / SECOND_HALF_FOLDER
        record = read_record(self.checkpoint.folder)
        if not (record and record.options["cross_fit"] and record.half == 0):
            return [self]
        if not (folder / RECORD_FILE).is_file():
            raise MbenchError(f"{self.name} was cross-fitted, but its half in {folder} is missing.")
        second = copy.copy(self)
        second.release()
        second.checkpoint = locate.from_folder(folder)
        second._fingerprint = second.checkpoint.fingerprint()
        return [self, second]

    def halves(self) -> Sequence[Model]:
        return self._halves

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

        return load_checkpoint(self.checkpoint, hardware, use)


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

    def edit(self, network: Any) -> None:
        """Change the transformers module in place, or add hooks to it, each time it is loaded."""

    def _load(self, hardware: Hardware, use: Use) -> Network:
        network = super()._load(hardware, use)
        self.edit(network.whole)
        return network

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
