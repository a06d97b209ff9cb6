"""Models in the store of trained ones, and names for those that are not there yet."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mbench.core.errors import MbenchError, listing
from mbench.core.model import Model
from mbench.huggingface import locate
from mbench.huggingface.checkpoint import Checkpoint
from mbench.huggingface.stored import StoredModel
from mbench.plugins.models.named import FolderModel
from mbench.store.trained import (
    NotTrainedError,
    TunedName,
    damaged_files,
    find_model,
    stored_models,
)

log = logging.getLogger(__name__)


class TunedModel(StoredModel):
    def __init__(self, stored_name: str) -> None:
        self.stored_name = stored_name

    def canonical_name(self) -> str:
        return self.stored_name

    def exists(self) -> bool:
        return find_model(self.stored_name) is not None

    def _look_ahead(self) -> locate.Preview:
        trained = find_model(self.stored_name)
        return locate.Preview([], trained.folder if trained else None)

    def _find(self) -> Checkpoint:
        if trained := find_model(self.stored_name):
            if damaged := damaged_files(trained.folder):
                raise MbenchError(
                    f"{damaged[0]} is missing or damaged. Restore it, or repeat the `mbench train` "
                    "command, which sets this model aside and trains it again."
                )
            _warn_if_base_changed(trained.record.base, trained.record.provenance["base"])
            return locate.from_folder(trained.folder)
        name = TunedName.parse(self.stored_name)
        if name and not name.tag:
            raise NotTrainedError(name)
        known = listing((model.name for model in stored_models()), 10) or "none"
        raise MbenchError(f"There is no trained model {self.stored_name}. Trained so far: {known}.")


def resolve(name: str, find: Callable[[str, object], Any]) -> Callable[[], Model] | None:
    """A stored model's name, or the suffix -ft on something that resolves."""
    spellings = [name]
    if parsed := TunedName.parse(name):
        try:
            base = find("model", parsed.base)
        except MbenchError:
            base = None
        if base and base.exists():
            full_name = str(parsed._replace(base=base.canonical_name()))
            return partial(
                TunedModel, name if find_model(name) and not find_model(full_name) else full_name
            )
        # A base folder may be gone while the model that was tuned from it remains.
        spellings.append(str(parsed._replace(base=str(Path(parsed.base).expanduser().resolve()))))
    return next((partial(TunedModel, one) for one in spellings if find_model(one)), None)


def _warn_if_base_changed(base: str, recorded: dict[str, Any]) -> None:
    try:
        changed = (
            Path(base).is_absolute()
            and FolderModel(Path(base)).fingerprint() != recorded["fingerprint"]
        )
    except MbenchError:
        return
    if changed:
        log.warning("%s has changed since this model was tuned from it.", base)
