"""What a job will take, as plugins tell it before any of it is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Download(NamedTuple):
    """Something that is not on this machine yet."""

    name: str
    n_bytes: int | None = None
    n_files: int = 1


class TextLengths(NamedTuple):
    """The characters in each of a benchmark's distinct texts, roughly."""

    target: Sequence[int]
    train: Sequence[int] | None = None


@dataclass(frozen=True)
class Workload:
    """Steps of reading texts, or of training on them. `lengths` are a typical step's characters."""

    lengths: Sequence[int]
    n_steps: float
    device: str = "auto"
    precision: str = "auto"
    trains: bool = False
    lora: int = 0
    token_budget: int | None = None
    gradient_checkpointing: bool = False
    free_bytes: int | None = None  # if the user has said how much memory there is


class Cost(NamedTuple):
    """An estimate. `seconds` is None for work that is too large to try."""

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
