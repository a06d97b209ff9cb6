"""What the training loop needs of a model, and what it tells its listeners."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from mbench.core.features import Pooling


@dataclass(frozen=True)
class Start:
    """The run `name` begins, or resumes after `steps_done` of its `total_steps`."""

    name: str
    total_steps: int
    steps_done: int


@dataclass(frozen=True)
class Step:
    """The weights have been updated.

    Attributes:
        step, stage, epoch: Each from 1. Steps are counted through all stages.
        learning_rate: The network's, in this step.
        losses: The mean loss of each head.
    """

    step: int
    stage: int
    epoch: int
    learning_rate: float
    losses: Mapping[str, float]


@dataclass(frozen=True)
class Validation:
    """How a head does on groups of the training data that were held out.

    Attributes:
        measure: "accuracy" or "R²".
        value, chance: That measure, and what always giving the usual answer would get.
        loss: The mean loss.
        above_chance: Whether `value` is more than two standard errors above `chance`.
    """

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
    """An `epoch` of a `stage` has ended at `step`, with this `validation` of each head."""

    step: int
    stage: int
    epoch: int
    validation: Mapping[str, Validation]


@dataclass(frozen=True)
class End:
    """The run `name` is complete. `validation` is each head's, for the weights that are kept."""

    name: str
    validation: Mapping[str, Validation]


Event = Start | Step | EpochEnd | End
Listener = Callable[[Event], None]


class Trainable(Protocol):
    """What `Model.trainable` returns: a network as the training loop uses it.

    Attributes:
        module: A torch module with float32 weights.
        width, depth: The size of what `embed` gives, and the number of layers.
        architecture: Its kind, such as "bert".
        head_pooling: The pooling by which `embed` makes one vector of a text.
    """

    module: Any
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
