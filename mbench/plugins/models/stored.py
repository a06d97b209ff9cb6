"""Models whose weights are files: in a folder, or on the Hub."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from mbench.core.contracts import Model
from mbench.core.digests import digest
from mbench.core.errors import MbenchError
from mbench.core.trained import RECORD_FILE, SWAPPED_FOLDER, read_record
from mbench.plugins.models import locate
from mbench.plugins.models.checkpoint import Checkpoint, read_json
from mbench.plugins.models.transformer import Transformer

if TYPE_CHECKING:
    from mbench.plugins.models.network import Network


class StoredModel(Transformer):
    """A model whose weights are files."""

    @abstractmethod
    def find(self) -> Checkpoint: ...

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return self.find()

    @cached_property
    def _fingerprint(self) -> str:
        return self.checkpoint.fingerprint()

    def fingerprint(self) -> str:
        return digest([part._fingerprint for part in self._parts])

    @cached_property
    def _parts(self) -> list[StoredModel]:
        swapped = self.checkpoint.folder / SWAPPED_FOLDER
        record = read_record(self.checkpoint.folder)
        if not (record and record.options["cross_fit"] and record.half == 0):
            return [self]
        if not (swapped / RECORD_FILE).is_file():
            raise MbenchError(f"{self.name} was cross-fitted, but its twin {swapped} is missing.")
        other = FolderModel(swapped)
        other.name = self.name
        return [self, other]

    def parts(self) -> Sequence[Model]:
        return self._parts

    def config(self) -> dict[str, Any]:
        return read_json((self.checkpoint.base or self.checkpoint).folder / "config.json")

    def lineage(self) -> list[Path]:
        return [part.folder for part in (self.checkpoint, self.checkpoint.base) if part]

    def head_folder(self) -> Path:
        return self.checkpoint.folder

    def load_classifier(self) -> tuple[Any, Any]:
        from mbench.plugins.models.loading import load_classifier

        return load_classifier(self.checkpoint)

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

    def load(self) -> Network:
        from mbench.plugins.models.loading import load_checkpoint

        return load_checkpoint(self.checkpoint)


class FolderModel(StoredModel):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def canonical_name(self) -> str:
        return str(self.folder.resolve())

    def find(self) -> Checkpoint:
        return locate.from_folder(self.folder)


class HubModel(StoredModel):
    class Options(Transformer.Options):
        revision: str | None = Field(None, description="A branch, tag or commit on the Hub")

    def __init__(self, repo: str, *, settled: bool = False) -> None:
        self.repo, self.settled = repo, settled

    def canonical_name(self) -> str:
        return self.name if self.settled else self.repo

    def exists(self) -> bool:
        return self.settled or locate.is_on_hub(self.repo)

    def find(self) -> Checkpoint:
        return locate.from_hub(self.repo, self.options.revision, settled=self.settled)
