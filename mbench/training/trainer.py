"""One model's training: from a plan and its data to a finished folder."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from mbench.core.benchmark import Benchmark, Dataset
from mbench.core.errors import MbenchError
from mbench.core.records import Head, TrainingRecord
from mbench.core.training import End, Listener, Start
from mbench.store.code import library_versions
from mbench.store.files import WriteError
from mbench.store.trained import HEADS_FILE, SEEN_FILE, find_model, weight_digests, write_record
from mbench.training import defaults
from mbench.training.checkpoints import Checkpoints, Progress
from mbench.training.curve import save_curve
from mbench.training.distributed import Processes
from mbench.training.learner import Learner
from mbench.training.loop import Loop, seed_torch
from mbench.training.objectives import Objective, make_objective
from mbench.training.plan import TrainingPlan
from mbench.training.schedule import Schedule

log = logging.getLogger(__name__)


class Trainer:
    """`half` picks the folds of cross-validated benchmarks: 0 for folds 0 to 2, 1 for the rest."""

    def __init__(
        self, plan: TrainingPlan, data: Mapping[Benchmark, Dataset], half: int, processes: Processes
    ) -> None:
        self._plan, self._data, self._half = plan, data, half
        objectives = {
            benchmark: make_objective(benchmark, data[benchmark], half) for benchmark in data
        }
        self._objectives = _by_head(list(objectives.values()))
        base = plan.base.halves()[half % len(plan.base.halves())]
        self._seen = base.seen()
        for objective in objectives.values():
            self._seen |= objective.seen

        settings, resources = plan.settings, plan.resources
        network = base.trainable(processes.device, plan.working_precision)
        seed_torch(settings.seed)
        network.adapt(settings.lora, gradient_checkpointing=resources.gradient_checkpointing)
        self._learner = Learner(
            network, list(objectives.values()), processes, resources.token_budget
        )
        self.notes = self._learner.notes

        self._schedules = []
        for number, stage in enumerate(plan.stages):
            weighted = [(objectives[benchmark], weight) for benchmark, weight in stage.benchmarks]
            n_rows = max(len(objective.split.train) for objective, _ in weighted)
            complete = defaults.complete(stage.settings, settings, network, n_rows)
            self._schedules.append(Schedule(weighted, complete, (settings.seed, half, number)))

    def train(self, checkpoint: Path | None, output: Path, tell: Listener) -> None:
        checkpoints = Checkpoints(checkpoint, self._plan.resources.checkpoint_minutes)
        loop = Loop(self._learner, self._schedules, checkpoints, tell)
        name = next((n for n in self._plan.names if not find_model(n)), self._plan.plain_name)
        name += " (second half)" if self._half else ""
        self._note_conditions(loop.progress.conditions)
        tell(Start(name, sum(schedule.n_steps for schedule in self._schedules), loop.steps_done))
        loop.run()
        found = self._learner.validate(list(self._objectives.values()))
        last = {objective.head for objective, _ in self._schedules[-1].objectives}
        heads = {
            head: Head(
                pooling=self._learner.network.head_pooling,
                classes=objective.classes,
                targets=objective.targets,
                validation=found[head],
                stale=head not in last,
            )
            for head, objective in self._objectives.items()
        }
        if self._learner.processes.leads:
            try:
                self._save(output, self._record(heads, loop.progress), loop.progress)
            except (OSError, SafetensorError) as error:
                raise WriteError(output, error) from error
        tell(End(name, found))

    def _note_conditions(self, earlier: list[dict[str, Any]]) -> None:
        now = {
            **self._learner.network.describe(),
            "processes": self._learner.processes.size,
            "token_budget": self._plan.resources.token_budget,
            "versions": library_versions(),
        }
        if changed := [key for key in now if earlier and earlier[-1][key] != now[key]]:
            log.warning(
                "The run resumes with another %s, so it will not equal an unbroken one.",
                " and ".join(changed),
            )
        if changed or not earlier:
            earlier.append(now)

    def _record(self, heads: dict[str, Head], progress: Progress) -> TrainingRecord:
        plan = self._plan
        stages = zip(plan.stage_records, self._schedules, progress.kept_epochs, strict=True)
        return TrainingRecord(
            name=plan.plain_name,
            tag=plan.tag,
            base=plan.base.canonical_name(),
            recipe=plan.recipe.name,
            identity=plan.identity,
            seed=plan.settings.seed,
            half=self._half,
            options=plan.options,
            chosen=plan.chosen,
            stages=[
                {"benchmarks": parts, "settings": s.settings.model_dump(), "kept_epoch": epoch}
                for parts, s, epoch in stages
            ],
            heads=heads,
            simulated=any(data.simulated for data in self._data.values())
            or any(parent.simulated for parent in plan.base.trainings()),
            provenance={
                "created": datetime.now(UTC).isoformat(),
                "base": {"fingerprint": plan.base.fingerprint(), **plan.base.provenance()},
                **progress.conditions[-1],
                "earlier_conditions": progress.conditions[:-1],
            },
        )

    def _save(self, folder: Path, record: TrainingRecord, progress: Progress) -> None:
        self._learner.network.save(folder)
        tensors = {}
        for name, head in self._learner.heads.items():
            weight, bias = (p.detach().cpu().numpy() for p in (head.weight, head.bias))
            objective = self._objectives[name]  # undo its standardising
            tensors[f"{name}.weight"] = (weight * np.reshape(objective.scale, (-1, 1))).astype(
                "float32"
            )
            tensors[f"{name}.bias"] = (bias * objective.scale + objective.mean).astype("float32")
        (folder / HEADS_FILE).write_bytes(safetensors.numpy.save(tensors))
        (folder / SEEN_FILE).write_text(self._seen.model_dump_json(), "utf-8")
        save_curve(progress.curve, folder, record)
        record.provenance["weights"] = weight_digests(folder)
        write_record(folder, record)


def _by_head(objectives: list[Objective]) -> dict[str, Objective]:
    """The last objective of each head. Stages that share a head must agree on its outputs."""
    by_head = {objective.head: objective for objective in objectives}
    for objective in objectives:
        if (objective.classes, objective.targets) != (
            by_head[objective.head].classes,
            by_head[objective.head].targets,
        ):
            raise MbenchError(
                f"The recipe's stages give {objective.head} different classes or targets."
            )
    return by_head
