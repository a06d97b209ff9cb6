"""What a job will take, as plugins tell it before any of it is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Download(NamedTuple):
    """Something that is not on this machine yet, for the account.

    Attributes:
        name: What to call it.
        n_bytes, n_files: Its size, if that is known, and the number of its files.
    """

    name: str
    n_bytes: int | None = None
    n_files: int = 1


class TextLengths(NamedTuple):
    """The characters in each of a benchmark's distinct texts, roughly.

    Attributes:
        target, train: For the texts that are scored, and for those of any training split.
    """

    target: Sequence[int]
    train: Sequence[int] | None = None


@dataclass(frozen=True)
class Workload:
    """Work for `Model.cost` to estimate: steps of reading texts, or of training on them.

    Attributes:
        lengths: The characters in each text of a typical step.
        n_steps: The number of such steps.
        device, precision: As the user asked for them.
        trains: Whether the work is training.
        lora, token_budget, gradient_checkpointing: The training options of these names.
        free_bytes: The memory to plan for, if the user has said how much there is.
    """

    lengths: Sequence[int]
    n_steps: float
    device: str = "auto"
    precision: str = "auto"
    trains: bool = False
    lora: int = 0
    token_budget: int | None = None
    gradient_checkpointing: bool = False
    free_bytes: int | None = None


class Cost(NamedTuple):
    """A model's estimate for a `Workload`.

    Attributes:
        device: Where it would run.
        n_bytes, free_bytes: The memory that it needs there, and the memory that is free.
        seconds: The time; None for work that is too large to try.
    """

    device: str
    n_bytes: int
    free_bytes: int
    seconds: float | None

    @property
    def fits(self) -> bool:
        return self.n_bytes <= self.free_bytes


def typical(lengths: Sequence[int], n: int) -> list[int]:
    """At most `n` evenly spread lengths. The last is the longest, which decides the memory."""
    ordered, n = sorted(lengths), min(n, len(lengths))
    return [ordered[int((k + 0.5) * len(ordered) / n)] for k in range(n - 1)] + ordered[-1:]
