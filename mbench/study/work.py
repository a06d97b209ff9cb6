"""Doing one assignment of a study, in this process or on a worker."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from mbench.core.errors import MEMORY_ADVICE, MbenchError, is_out_of_memory, one_line
from mbench.core.model import Model
from mbench.core.result import Score
from mbench.scoring.jobs import Job, plan
from mbench.scoring.score import answer
from mbench.store import results
from mbench.study.assignments import Assignment, Cell
from mbench.training.train import ensure_trained

# Training seeds torch's one generator, so a worker with several threads takes turns.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class CellResult:
    model: str
    cell: str
    score: Score | None = None
    was_stored: bool = False
    failure: str | None = None


def work(assignment: Assignment) -> Iterator[CellResult]:
    """An outcome for each cell. If tuning took stories away, the base is scored on the rest."""
    try:
        model = (
            ensure_trained(assignment.training_plan()) if assignment.recipe else assignment.model
        )
    except Exception as error:
        yield from failed(assignment, error)
        return
    loaded: dict[str | None, Model] = {}
    held_out = []
    for cell in assignment.cells:
        yield (outcome := _attempt(str(assignment), cell, model, loaded))
        if assignment.recipe and outcome.score and outcome.score.provenance["held_out"]:
            held_out.append(cell)
    _release(loaded)
    for cell in held_out:
        options = {**cell.settings["options"], **assignment.base_options}
        cell = replace(cell, settings={**cell.settings, "options": options})
        yield _attempt(
            f"{assignment.model}, on the held-out stories", cell, assignment.model, loaded, [model]
        )
    _release(loaded)


def work_on_worker(assignment: Assignment, environment: Mapping[str, str]) -> list[CellResult]:
    with _ONE_AT_A_TIME:
        os.environ.update(environment)
        return list(work(assignment))


def failed(assignment: Assignment, error: Exception) -> list[CellResult]:
    return [
        CellResult(str(assignment), str(cell), failure=_reason(error)) for cell in assignment.cells
    ]


def stored_cells(assignment: Assignment) -> list[bool]:
    """Which cells the store holds already. Nothing is downloaded to find out."""
    found = [False] * len(assignment.cells)
    with _offline(), suppress(MbenchError, OSError):
        model = assignment.training_plan().stored() if assignment.recipe else assignment.model
        for position, cell in enumerate(assignment.cells if model else ()):
            with suppress(MbenchError):
                found[position] = _is_stored(_job(model, cell))
    return found


def _attempt(
    label: str,
    cell: Cell,
    model: object,
    loaded: dict[str | None, Model],
    unseen_by: list | None = None,
) -> CellResult:
    try:
        job = _job(model, cell, unseen_by or [])
        shared = loaded.setdefault(job.model.options.model_dump_json(), job.model)
        was_stored = _is_stored(job)
        return CellResult(label, str(cell), answer(replace(job, model=shared)), was_stored)
    except Exception as error:
        return CellResult(label, str(cell), failure=_reason(error))


def _job(model: object, cell: Cell, unseen_by: Sequence[object] = ()) -> Job:
    planned = plan([model], [cell.benchmark], unseen_by=unseen_by, **cell.settings)
    planned.account.approve(train=False)
    (job,) = planned.make_ready()
    return job


def _release(loaded: dict[str | None, Model]) -> None:
    while loaded:
        for half in loaded.popitem()[1].halves():
            half.release()


def _is_stored(job: Job) -> bool:
    return bool(job.key and results.find(job.model.name, job.key))


@contextmanager
def _offline() -> Iterator[None]:
    before, os.environ["MBENCH_OFFLINE"] = os.environ.get("MBENCH_OFFLINE", ""), "1"
    try:
        yield
    finally:
        os.environ["MBENCH_OFFLINE"] = before


def _reason(error: Exception) -> str:
    if is_out_of_memory(error):
        return MEMORY_ADVICE
    return str(error) if isinstance(error, MbenchError) else f"{one_line(error)}."
