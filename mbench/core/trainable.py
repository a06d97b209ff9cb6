"""What the training loop needs of a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from mbench.core.contracts import Pooling


class Trainable(Protocol):
    module: Any  # a torch module with float32 weights
    width: int
    depth: int
    architecture: str
    head_pooling: Pooling

    def tokenise(self, texts: Sequence[str]) -> tuple[list[list[int]], list[str]]:
        """Token ids, and notes for the user."""

    def batches(self, lengths: Sequence[int], token_budget: int | None = None) -> list[list[int]]:
        """Row numbers, grouped so that each batch stays under the budget."""

    def embed(self, ids: Sequence[Sequence[int]]) -> Any:
        """The tensor (texts, width) that heads read."""

    def adapt(self, lora_rank: int, *, gradient_checkpointing: bool | None) -> None:
        """With a rank above 0, leave only LoRA weights to train, by default with checkpointing."""

    def save(self, folder: Path) -> None:
        """Write an ordinary Hugging Face folder, with any LoRA weights merged in."""

    def describe(self) -> dict[str, str]:
        """The `device` and `precision` in use."""
