"""The transformers model as a plugin. Torch is imported only when activations are not cached."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from mbench.core import cache
from mbench.core.contracts import Extraction, Model
from mbench.core.digests import code_digest, digest, library_versions
from mbench.core.errors import MbenchError
from mbench.plugins.models import locate
from mbench.plugins.models.checkpoint import Checkpoint

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

    from mbench.plugins.models.network import Network


class Transformer(Model):
    _network: tuple[tuple[str, str], Network] | None = None

    @abstractmethod
    def load(self) -> Network:
        """A new copy of the network, in float32 on the CPU."""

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
        from mbench.core.progress import progress

        setting = extraction.device, extraction.precision
        if self._network is None or self._network[0] != setting:
            with progress(f"Loading {self.name}"):
                from mbench.plugins.models.hardware import choose_hardware

                hardware = choose_hardware(*setting)
                self._network = setting, self.load().prepared(hardware)
        computed = self._network[1].pooled(texts, extraction)
        self.confirm_unchanged()
        return computed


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
        return self._fingerprint

    def confirm_unchanged(self) -> None:
        if self.checkpoint.fingerprint() != self._fingerprint:
            raise MbenchError(f"The files of {self.name} changed meanwhile. Run this again.")

    def provenance(self) -> dict[str, Any]:
        base = self.checkpoint.base
        return {**self.checkpoint.origin, **({"adapter_on": base.origin} if base else {})}

    def load(self) -> Network:
        from mbench.plugins.models.loading import load_checkpoint

        return load_checkpoint(self.checkpoint)


class FolderModel(StoredModel):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find(self) -> Checkpoint:
        return locate.from_folder(self.folder)


class HubModel(StoredModel):
    class Options(BaseModel):
        revision: str | None = Field(None, description="A branch, tag or commit on the Hub")

    def __init__(self, repo: str, *, settled: bool = False) -> None:
        self.repo, self.settled = repo, settled

    def find(self) -> Checkpoint:
        return locate.from_hub(self.repo, self.options.revision, settled=self.settled)


class LiveModel(Transformer):
    """A model in memory. It may have been changed in any way, so it has no fingerprint."""

    def __init__(self, module: Any, tokenizer: Any) -> None:
        self.module, self.tokenizer = module, tokenizer
        self.name = (
            f"live:{Path(getattr(module, 'name_or_path', '')).name or type(module).__name__}"
        )

    def load(self) -> Network:
        from mbench.plugins.models.loading import copy_live

        return copy_live(self.module, self.tokenizer)
