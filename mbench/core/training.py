"""What the training loop needs of a model, and what it tells its listeners."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from mbench.core.contracts import Pooling


@dataclass(frozen=True)
class Start:
    name: str
    total_steps: int
    steps_done: int  # above 0 if the run resumes


@dataclass(frozen=True)
class Step:
    step: int  # from 1, counted through all stages
    stage: int  # from 1
    epoch: int  # from 1
    learning_rate: float
    losses: Mapping[str, float]  # by head


@dataclass(frozen=True)
class Validation:
    """A head on held-out training groups. `value` is accuracy or R²."""

    measure: str
    value: float
    chance: float
    loss: float
    above_chance: bool

    @property
    def skill(self) -> float:
        """0 at chance and 1 when perfect."""
        return (self.value - self.chance) / (1 - self.chance) if self.chance < 1 else 0

    def __str__(self) -> str:
        measure = self.measure.replace("²", "^2")  # which every code page can print
        return f"validation {measure} {self.value:.3f} (chance {self.chance:.3f})"


@dataclass(frozen=True)
class EpochEnd:
    step: int
    stage: int
    epoch: int
    validation: Mapping[str, Validation]  # by head


@dataclass(frozen=True)
class End:
    name: str
    validation: Mapping[str, Validation]  # of the weights that are kept


Event = Start | Step | EpochEnd | End
Listener = Callable[[Event], None]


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
