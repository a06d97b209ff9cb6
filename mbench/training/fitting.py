"""Fitting a training run into the memory there is, without changing its method."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from mbench.core.benchmark import Benchmark
from mbench.core.needs import Cost, TextLengths, Workload, typical
from mbench.data.sources import text_lengths
from mbench.runtime.machine import free_memory
from mbench.training import defaults
from mbench.training.distributed import Processes
from mbench.training.plan import PlannedStage, TrainingPlan
from mbench.training.schedule import MIN_BATCH

SMALLER_BUDGETS = (1024, 256)
TRAINED_SHARE = 0.85  # the other rows validate

Lengths = Mapping[Benchmark, TextLengths | None]


class Fitted(NamedTuple):
    plan: TrainingPlan
    cost: Cost | None  # None if the model or the data cannot tell
    changes: dict[str, object]  # the resource settings that had to change


def fit(plan: TrainingPlan) -> Fitted:
    """Settings that the user gave stay. If nothing fits, this is the smallest way."""
    lengths = {benchmark: text_lengths(benchmark) for benchmark in plan.benchmarks}
    best = Fitted(plan, _cost_of(plan, lengths), {})
    for change in _savings(plan):
        if best.cost is None or best.cost.fits:
            break
        leaner = replace(best.plan, resources=best.plan.resources.model_copy(update=change))
        if (cost := _cost_of(leaner, lengths)) and cost.n_bytes < 0.99 * best.cost.n_bytes:
            best = Fitted(leaner, cost, best.changes | change)
    return best


def _cost_of(plan: TrainingPlan, lengths: Lengths) -> Cost | None:
    """The memory of the largest stage, and the time of all."""
    processes, costs = Processes(plan.device), []
    for stage in plan.stages:
        work = _workload(plan, stage, lengths, processes)
        if work is None or (cost := plan.base.cost(work)) is None:
            return None
        costs.append(cost)
    seconds = [cost.seconds for cost in costs if cost.seconds is not None]
    total = sum(seconds) * (1 + plan.settings.cross_fit) if len(seconds) == len(costs) else None
    return max(costs, key=lambda cost: cost.n_bytes)._replace(seconds=total)


def _savings(plan: TrainingPlan) -> Iterator[dict[str, object]]:
    """Checkpointing comes first, as it leaves even the dropout as it was."""
    if plan.resources.gradient_checkpointing is None and not plan.settings.lora:
        yield {"gradient_checkpointing": True}
    if plan.resources.token_budget is None:
        for budget in SMALLER_BUDGETS:
            yield {"token_budget": budget}


def _workload(
    plan: TrainingPlan, stage: PlannedStage, by_benchmark: Lengths, processes: Processes
) -> Workload | None:
    objectives = []
    for benchmark, _ in stage.benchmarks:
        if (known := by_benchmark[benchmark]) is None:
            return None
        share = TRAINED_SHARE * (0.5 if known.train is None else 1)
        lengths = known.train or known.target
        objectives.append((lengths, math.ceil(share * len(lengths))))
    n_rows = max(n for _, n in objectives)
    batch_size, epochs = defaults.batch_size_and_epochs(stage.settings, plan.settings, n_rows)
    steps = math.ceil(n_rows / batch_size)
    sizes = [min(n, max(n / steps, min(MIN_BATCH, batch_size))) for _, n in objectives]
    checkpointing = plan.resources.gradient_checkpointing
    return Workload(
        [
            length
            for (lengths, _), size in zip(objectives, sizes, strict=True)
            for length in typical(lengths, math.ceil(size / processes.size))
        ],
        steps * epochs,
        processes.device,
        plan.working_precision,
        trains=True,
        lora=plan.settings.lora,
        token_budget=plan.resources.token_budget,
        gradient_checkpointing=bool(plan.settings.lora if checkpointing is None else checkpointing),
        free_bytes=_own_memory(plan, processes),
    )


def _own_memory(plan: TrainingPlan, processes: Processes) -> int | None:
    if plan.resources.memory_gb:
        return int(plan.resources.memory_gb * 1e9)
    if processes.size > 1 and processes.device == "cpu":
        return free_memory() // int(os.environ.get("LOCAL_WORLD_SIZE", processes.size))
    return None
