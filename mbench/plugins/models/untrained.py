"""NAME-untrained: a model's architecture and tokenizer, with seeded random weights."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from mbench.core.errors import MbenchError
from mbench.core.model import Model
from mbench.core.needs import Download
from mbench.huggingface.checkpoint import Use
from mbench.huggingface.stored import StoredModel
from mbench.huggingface.transformer import Transformer
from mbench.store.digests import digest

if TYPE_CHECKING:
    from mbench.huggingface.hardware import Hardware
    from mbench.huggingface.network import Network

NAME = re.compile(r"(?P<base>.+)-untrained(@(?P<seed>\d{1,9}))?")


class Untrained(Transformer):
    class Options(BaseModel):
        seed: int = Field(0, ge=0, description="Of the random weights, unless the name has @SEED")

    def __init__(self, base: StoredModel, seed: int | None) -> None:
        self._base, self._named_seed = base, seed

    @property
    def seed(self) -> int:
        if self._named_seed is not None and self.options.seed not in {0, self._named_seed}:
            raise MbenchError(f"{self.name} has its seed in its name. Leave the option seed out.")
        return self.options.seed if self._named_seed is None else self._named_seed

    def canonical_name(self) -> str:
        return f"{self._base.canonical_name()}-untrained" + (f"@{self.seed}" if self.seed else "")

    def fingerprint(self) -> str | None:
        return (weights := self._base.fingerprint()) and digest("untrained", weights, self.seed)

    def cache_key(self) -> str | None:
        return (weights := self._base.cache_key()) and digest("untrained", weights, self.seed)

    def provenance(self) -> dict[str, Any]:
        return {"architecture": self._base.checkpoint.origin, "seed": self.seed}

    def missing(self) -> Sequence[Download]:
        return self._base.missing()

    def architecture(self) -> Any:
        return self._base.architecture()

    def confirm_unchanged(self) -> None:
        self._base.confirm_unchanged()

    def _load(self, hardware: Hardware, use: Use) -> Network:
        from mbench.huggingface.loading import initialise

        return self._base.edited(initialise(self._base.checkpoint, hardware, use, self.seed))


def resolve(name: str, find: Callable[[str, object], Any]) -> Callable[[], Model] | None:
    if not (match := NAME.fullmatch(name)):
        return None
    base = find("model", match["base"])
    if not base.exists():
        return None
    if not isinstance(base, StoredModel):
        raise MbenchError(
            f"{match['base']} is not a transformers model, so it has no untrained form."
        )
    return partial(Untrained, base, int(match["seed"]) if match["seed"] else None)
