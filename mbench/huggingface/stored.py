"""Models whose weights are files: in a folder, or on the Hub."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from mbench.core.contracts import Model
from mbench.core.errors import MbenchError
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
    def find(self) -> Checkpoint: ...

    @abstractmethod
    def look_ahead(self) -> locate.Preview: ...

    @cached_property
    def _preview(self) -> locate.Preview:
        return self.look_ahead()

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
        return self.find()

    @cached_property
    def _fingerprint(self) -> str:
        return self.checkpoint.fingerprint()

    def fingerprint(self) -> str:
        return digest([part._fingerprint for part in self._halves])

    @cached_property
    def _halves(self) -> list[StoredModel]:
        swapped = self.checkpoint.folder / SECOND_HALF_FOLDER
        record = read_record(self.checkpoint.folder)
        if not (record and record.options["cross_fit"] and record.half == 0):
            return [self]
        if not (swapped / RECORD_FILE).is_file():
            raise MbenchError(f"{self.name} was cross-fitted, but its twin {swapped} is missing.")
        other = FolderModel(swapped)
        other.name = self.name
        return [self, other]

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

    def load(self, hardware: Hardware, use: Use) -> Network:
        from mbench.huggingface.loading import load_checkpoint

        return load_checkpoint(self.checkpoint, hardware, use)


class FolderModel(StoredModel):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def canonical_name(self) -> str:
        return str(self.folder.resolve())

    def find(self) -> Checkpoint:
        return locate.from_folder(self.folder)

    def look_ahead(self) -> locate.Preview:
        return locate.preview_folder(self.folder)


class HubModel(StoredModel):
    class Options(Transformer.Options):
        revision: str | None = Field(None, description="A branch, tag or commit, as in ID@REVISION")

    def __init__(self, repo: str, revision: str | None = None, *, settled: str = "") -> None:
        """A `settled` name is that of a repository which no longer changes."""
        self.repo, self._named_revision, self._settled = repo, revision, settled

    @property
    def revision(self) -> str | None:
        named, option = self._named_revision, self.options.revision
        if named and option not in {None, named}:
            raise MbenchError(f"{self.name} has its revision in its name. Leave that option out.")
        return named or option

    def canonical_name(self) -> str:
        name = self._settled or self.repo
        return f"{name}@{self._named_revision}" if self._named_revision else name

    def exists(self) -> bool:
        is_known = self._settled and not self._named_revision
        return bool(is_known) or locate.is_on_hub(self.repo, self._named_revision)

    def find(self) -> Checkpoint:
        return locate.from_hub(self.repo, self.revision, settled=not self.missing())

    def look_ahead(self) -> locate.Preview:
        return locate.preview_hub(self.repo, self.revision, settled=bool(self._settled))
