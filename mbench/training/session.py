"""A plan's whole life: one run or two, locked against twins, resumable, stored only when whole."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from mbench.core.contracts import Benchmark, Dataset
from mbench.core.errors import MbenchError
from mbench.core.training import Listener
from mbench.store.trained import SWAPPED_FOLDER, TrainedModel, add_model, damaged_files, set_aside
from mbench.training.checkpoints import is_damaged
from mbench.training.distributed import Team
from mbench.training.loop import DivergedError, repeatable
from mbench.training.plan import TrainingPlan
from mbench.training.trainer import Run

log = logging.getLogger(__name__)


def carry_out(plan: TrainingPlan, tell: Listener) -> TrainedModel:
    data, team = _load(plan), Team(plan.device)
    if team.size > 1 and not plan.has_fingerprints:
        raise MbenchError("Training in several processes needs a model and data that are files.")
    with _locked(plan, team), repeatable(plan.resources.deterministic):
        if not plan.stored():
            _train_halves(plan, data, team, tell if team.leads else lambda event: None)
            if team.leads:
                add_model(plan.work_folder / "model", plan.names)
                shutil.rmtree(plan.work_folder)
            team.wait()
    trained = plan.stored()
    assert trained
    return trained


def _load(plan: TrainingPlan) -> dict[Benchmark, Dataset]:
    data = {
        benchmark: benchmark.load() for stage in plan.stages for benchmark, _ in stage.benchmarks
    }
    if plan.settings.cross_fit and all(dataset.train is not None for dataset in data.values()):
        raise MbenchError(
            f"--cross-fit swaps the halves of a cross-validated benchmark, and the recipe "
            f"{plan.recipe.name} has none. Leave it out."
        )
    return data


def _train_halves(
    plan: TrainingPlan, data: dict[Benchmark, Dataset], team: Team, tell: Listener
) -> None:
    work = plan.work_folder
    outputs = [work / "model", work / "model" / SWAPPED_FOLDER][: 1 + plan.settings.cross_fit]
    for half, output in enumerate(outputs):
        if output.exists():
            continue
        run, checkpoint = Run(plan, data, half, team), work / f"checkpoint-{half}.pt"
        if team.leads and not half:
            if team.size > 1:
                log.info("Sharing the work between %s processes.", team.size)
            for note in [
                *(note for dataset in data.values() for note in dataset.notes),
                *run.notes,
            ]:
                log.info("Training data: %s", note)
        try:
            run.train(checkpoint if plan.has_fingerprints else None, work / "saving", tell)
        except DivergedError:
            checkpoint.unlink(missing_ok=True)  # resuming would only diverge again
            raise
        del run  # its memory is needed for the next
        if team.leads:
            (work / "saving").rename(output)
            checkpoint.unlink(missing_ok=True)


@contextmanager
def _locked(plan: TrainingPlan, team: Team) -> Iterator[None]:
    lock = FileLock(plan.work_folder.with_suffix(".lock"))
    if team.leads:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if team.size > 1:  # the others would time out waiting
                raise MbenchError(f"Another process is training {plan.plain_name}.") from None
            log.warning("Another process is training %s; waiting for it.", plan.plain_name)
            lock.acquire()
    try:
        if team.leads:
            _remove_partial_files(plan.work_folder)
            _set_aside_damaged(plan)
        team.wait()
        yield
    finally:
        lock.release()


def _set_aside_damaged(plan: TrainingPlan) -> None:
    stored = plan.stored()
    for folder in (stored and stored.folder, plan.work_folder / "model"):
        if folder and (damaged := damaged_files(folder)):
            set_aside(folder, f"The model's {damaged[0].name} is damaged")
    for checkpoint in filter(is_damaged, list(plan.work_folder.glob("checkpoint-*.pt"))):
        set_aside(checkpoint, "The run's checkpoint is damaged")


def _remove_partial_files(work: Path) -> None:
    shutil.rmtree(work / "saving", ignore_errors=True)
    for path in work.glob("*.partial"):
        path.unlink()
