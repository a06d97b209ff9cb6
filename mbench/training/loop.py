"""The training loop."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from mbench.core.errors import MbenchError
from mbench.core.training import EpochEnd, Listener, Step
from mbench.training.checkpoints import Checkpoints
from mbench.training.learner import Learner
from mbench.training.schedule import Schedule


class DivergedError(MbenchError):
    pass


class Loop:
    def __init__(
        self,
        learner: Learner,
        schedules: Sequence[Schedule],
        checkpoints: Checkpoints,
        tell: Listener,
    ) -> None:
        self._learner, self._schedules = learner, schedules
        self._checkpoints, self._tell = checkpoints, tell
        self.progress = checkpoints.load()
        if self.progress.weights:
            learner.restore(self.progress.weights)
            self.progress.weights = None

    @property
    def steps_done(self) -> int:
        return sum(s.n_steps for s in self._schedules[: self.progress.stage]) + self.progress.step

    def run(self) -> None:
        """Leave the learner with the weights of the last stage's kept epoch."""
        for schedule in self._schedules[self.progress.stage :]:
            self._run_stage(schedule)

    def _run_stage(self, schedule: Schedule) -> None:
        progress, optimizer = self.progress, _optimizer(self._learner, schedule)
        if progress.optimizer:
            optimizer.load_state_dict(progress.optimizer)
            progress.optimizer = None
        while progress.step < schedule.n_steps:
            self._step(schedule, optimizer)
            if after_epoch := progress.step % schedule.steps_an_epoch == 0:
                self._end_epoch(schedule)
            more = progress.step < schedule.n_steps or progress.stage + 1 < len(self._schedules)
            if (
                more
                and self._learner.processes.leads
                and self._checkpoints.due(after_epoch=after_epoch)
            ):
                state = replace(progress, weights=self._learner.weights())
                self._checkpoints.save(replace(state, optimizer=optimizer.state_dict()))
        assert progress.best
        self._learner.restore(progress.best["weights"])
        progress.kept_epochs.append(progress.best["epoch"])
        progress.stage, progress.step, progress.best = progress.stage + 1, 0, None

    def _step(self, schedule: Schedule, optimizer: torch.optim.Optimizer) -> None:
        learner, progress = self._learner, self.progress
        seed_torch(*schedule.seed, progress.step, learner.processes.rank)
        losses = learner.backward(schedule.portions(progress.step))
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        learner.processes.sum_gradients(parameters)
        norm = torch.nn.utils.get_total_norm([p.grad for p in parameters])
        self._check_finite([*losses.values(), float(norm)], self.steps_done + 1)
        if schedule.settings.clip and norm > schedule.settings.clip:
            torch.nn.utils.clip_grads_with_norm_(parameters, schedule.settings.clip, norm)
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * schedule.rate_factor(progress.step)
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)

        epoch = progress.step // schedule.steps_an_epoch + 1
        progress.step += 1
        self._record("training", epoch, losses)
        rate = optimizer.param_groups[0]["lr"]
        self._tell(Step(self.steps_done, progress.stage + 1, epoch, rate, losses))

    def _end_epoch(self, schedule: Schedule) -> None:
        progress, epoch = self.progress, self.progress.step // schedule.steps_an_epoch
        found = self._learner.validate([objective for objective, _ in schedule.objectives])
        self._check_finite([figures.loss for figures in found.values()], self.steps_done)
        weighted = [(found[objective.head], weight) for objective, weight in schedule.objectives]
        merit = [sum(v.skill * w for v, w in weighted), -sum(v.loss * w for v, w in weighted)]
        if not progress.best or merit > progress.best["merit"] or schedule.settings.keep == "last":
            progress.best = None  # freed before its successor is copied
            weights = {k: v.to("cpu", copy=True) for k, v in self._learner.weights().items()}
            progress.best = {"epoch": epoch, "merit": merit, "weights": weights}
        self._record("validation", epoch, {head: figures.loss for head, figures in found.items()})
        self._tell(EpochEnd(self.steps_done, progress.stage + 1, epoch, found))

    def _record(self, split: str, epoch: int, losses: dict[str, float]) -> None:
        place = {"step": self.steps_done, "stage": self.progress.stage + 1, "epoch": epoch}
        self.progress.curve += [
            {**place, "head": head, "split": split, "loss": loss} for head, loss in losses.items()
        ]

    @staticmethod
    def _check_finite(figures: list[float], step: int) -> None:
        if not all(map(math.isfinite, figures)):
            raise DivergedError(
                f"The loss or its gradient became NaN or infinite at step {step}, so no model was "
                "saved. Try a lower --option learning_rate, or --precision fp32."
            )


def seed_torch(*numbers: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))


@contextmanager
def repeatable(deterministic: bool) -> Iterator[None]:
    """Deterministic kernels, without lasting effect on the caller's settings or random numbers."""
    before = torch.get_deterministic_debug_mode()
    filling = torch.utils.deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]
    # Apple GPUs lack deterministic forms of some kernels, so there torch may only warn.
    mode = "warn" if torch.mps.is_available() else "error"
    torch.set_deterministic_debug_mode(mode if deterministic else "default")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus), torch.enable_grad():
            yield
    finally:
        torch.set_deterministic_debug_mode(before)
        torch.utils.deterministic.fill_uninitialized_memory = filling  # type: ignore[attr-defined]


def _optimizer(learner: Learner, schedule: Schedule) -> torch.optim.Optimizer:
    """AdamW. Biases and norms do not decay, and the heads have a rate of their own."""
    settings, network = schedule.settings, learner.network_parameters().values()
    heads = [
        learner.heads[head]
        for head in dict.fromkeys(objective.head for objective, _ in schedule.objectives)
    ]
    groups = [
        (settings.learning_rate, [p for p in network if p.ndim > 1], settings.weight_decay),
        (settings.learning_rate, [p for p in network if p.ndim <= 1], 0),
        (settings.head_learning_rate, [p for head in heads for p in head.parameters()], 0),
    ]
    # Gradients stay allocated: getting fresh memory for them took a third of a step on a CPU.
    for parameter in (parameter for _, own, _ in groups for parameter in own):
        parameter.grad = torch.zeros_like(parameter)
    return torch.optim.AdamW(
        [{"params": own, "peak": peak, "weight_decay": decay} for peak, own, decay in groups],
        fused=True,
    )
