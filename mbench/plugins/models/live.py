"""A model that is already in memory."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mbench.plugins.models.transformer import Transformer

if TYPE_CHECKING:
    from mbench.plugins.models.network import Network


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

    def load_classifier(self) -> tuple[Any, Any]:
        import copy

        return copy.deepcopy(self.module).float(), copy.deepcopy(self.tokenizer)

    def config(self) -> dict[str, Any]:
        return {**self.module.config.to_dict(), "architectures": [type(self.module).__name__]}

    def lineage(self) -> list[Path]:
        source = getattr(self.module, "name_or_path", "")
        return [Path(source)] if source else []
