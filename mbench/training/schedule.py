"""A stage's steps. Rows and rates follow from the step number, so a run can resume anywhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mbench.core.recipes import StageSettings
from mbench.training.objectives import Objective

MIN_BATCH = 8


class Portion(NamedTuple):
    """Some of an objective's rows, and the weight of their mean loss."""

    objective: Objective
    rows: np.ndarray
    weight: float = 1


@dataclass(frozen=True)
class Schedule:
    """An epoch is one pass over the largest objective. Smaller ones take part in every step."""

    objectives: Sequence[tuple[Objective, float]]
    settings: StageSettings
    seed: tuple[int, ...]

    @property
    def steps_an_epoch(self) -> int:
        return math.ceil(self._largest / self._batch_size)

    @property
    def n_steps(self) -> int:
        return self.steps_an_epoch * (self.settings.epochs or 1)

    def portions(self, step: int) -> list[Portion]:
        return [
            Portion(objective, self._rows(objective, step), weight)
            for objective, weight in self.objectives
        ]

    def rate_factor(self, step: int) -> float:
        warmup = math.ceil((self.settings.warmup or 0) * self.n_steps)
        if step < warmup:
            return (step + 1) / warmup
        decays = self.settings.schedule == "linear"
        return (self.n_steps - step) / (self.n_steps - warmup) if decays else 1

    @property
    def _largest(self) -> int:
        return max(len(objective.split.train) for objective, _ in self.objectives)

    @property
    def _batch_size(self) -> int:
        return self.settings.batch_size or self._largest

    def _rows(self, objective: Objective, step: int) -> np.ndarray:
        rows = objective.split.train
        smallest = min(MIN_BATCH, self._batch_size)
        n_batches = min(self.steps_an_epoch, math.ceil(len(rows) / smallest))
        lap, position = divmod(step, n_batches)
        # Tasks over the same texts get the same order, so that each text runs once a step.
        order = np.random.default_rng([*self.seed, lap]).permutation(rows)
        return np.array_split(order, n_batches)[position]
