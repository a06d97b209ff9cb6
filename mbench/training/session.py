"""A plan's whole life: one run or two, locked, resumable, and stored only when whole."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from mbench.core.benchmark import Benchmark, Dataset
from mbench.core.errors import MbenchError
from mbench.core.training import Listener
from mbench.store.trained import (
    SECOND_HALF_FOLDER,
    TrainedModel,
    add_model,
    damaged_files,
    set_aside,
)
from mbench.training.checkpoints import is_damaged
from mbench.training.distributed import Processes
from mbench.training.loop import DivergedError, repeatable
from mbench.training.plan import TrainingPlan
from mbench.training.trainer import Trainer

log = logging.getLogger(__name__)


def carry_out(plan: TrainingPlan, tell: Listener) -> TrainedModel:
    data, processes = _load(plan), Processes(plan.device)
    if processes.size > 1 and not plan.has_fingerprints:
        raise MbenchError("Training in several processes needs a model and data that are files.")
    with _locked(plan, processes), repeatable(plan.resources.deterministic):
        if not plan.stored():
            _train_halves(plan, data, processes, tell if processes.leads else lambda event: None)
            if processes.leads:
                add_model(plan.work_folder / "model", plan.names)
                shutil.rmtree(plan.work_folder)
            processes.wait()
    trained = plan.stored()
    assert trained
    return trained


def _load(plan: TrainingPlan) -> dict[Benchmark, Dataset]:
    data = {benchmark: benchmark.load() for benchmark in plan.benchmarks}
    if plan.settings.cross_fit and all(dataset.train is not None for dataset in data.values()):
        raise MbenchError(
            f"--cross-fit swaps the halves of a cross-validated benchmark, and the recipe "
            f"{plan.recipe.name} has none. Leave it out."
        )
    return data


def _train_halves(
    plan: TrainingPlan, data: dict[Benchmark, Dataset], processes: Processes, tell: Listener
) -> None:
    work = plan.work_folder
    outputs = [work / "model", work / "model" / SECOND_HALF_FOLDER][: 1 + plan.settings.cross_fit]
    for half, output in enumerate(outputs):
        if output.exists():
            continue
        run, checkpoint = Trainer(plan, data, half, processes), work / f"checkpoint-{half}.pt"
        if processes.leads and not half:
            if processes.size > 1:
                log.info("Sharing the work between %s processes.", processes.size)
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
        if processes.leads:
            (work / "saving").rename(output)
            checkpoint.unlink(missing_ok=True)


@contextmanager
def _locked(plan: TrainingPlan, processes: Processes) -> Iterator[None]:
    lock = FileLock(plan.work_folder.with_suffix(".lock"))
    if processes.leads:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if processes.size > 1:  # the others would time out waiting
                raise MbenchError(f"Another process is training {plan.plain_name}.") from None
            log.warning("Another process is training %s; waiting for it.", plan.plain_name)
            lock.acquire()
    try:
        if processes.leads:
            _remove_partial_files(plan.work_folder)
            _set_aside_damaged(plan)
        processes.wait()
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
