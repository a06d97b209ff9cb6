"""A model that is already in memory."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mbench.huggingface.checkpoint import Use
from mbench.huggingface.transformer import Transformer

if TYPE_CHECKING:
    from mbench.huggingface.hardware import Hardware
    from mbench.huggingface.network import Network


class LiveModel(Transformer):
    """A model in memory. It may have been changed in any way, so it has no fingerprint."""

    def __init__(self, module: Any, tokenizer: Any) -> None:
        self.module, self.tokenizer = module, tokenizer
        self.name = (
            f"live:{Path(getattr(module, 'name_or_path', '')).name or type(module).__name__}"
        )

    def _hardware(self, device: str, precision: str) -> Hardware:
        from mbench.huggingface.borrowing import own_device

        return super()._hardware(own_device(self.module, device), precision)

    def _load(self, hardware: Hardware, use: Use) -> Network:
        from mbench.huggingface.borrowing import borrow

        return borrow(self.module, self.tokenizer, hardware, use)

    def architecture(self) -> Any:
        from mbench.huggingface.loading import without_hub_kernels

        return without_hub_kernels(copy.deepcopy(self.module.config))

    def config(self) -> dict[str, Any]:
        return {**self.module.config.to_dict(), "architectures": [type(self.module).__name__]}

    def lineage(self) -> list[Path]:
        source = getattr(self.module, "name_or_path", "")
        return [Path(source)] if source else []
