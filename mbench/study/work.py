"""Doing one unit of a study, in this process or on a worker."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from mbench.core.contracts import Model
from mbench.core.errors import MEMORY_ADVICE, MbenchError, is_out_of_memory, one_line
from mbench.core.result import Score
from mbench.scoring.jobs import Job, plan
from mbench.scoring.score import answer
from mbench.store import results
from mbench.study.assignments import Cell, Unit
from mbench.training.train import ensure_trained

# Training seeds torch's one generator, so a worker with several threads takes turns.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Outcome:
    model: str
    cell: str
    score: Score | None = None
    was_stored: bool = False
    failure: str | None = None


def work(unit: Unit) -> Iterator[Outcome]:
    """An outcome for each cell. If tuning took stories away, the base is scored on the rest."""
    try:
        model = ensure_trained(unit.training_plan()) if unit.recipe else unit.model
    except Exception as error:
        yield from failed(unit, error)
        return
    loaded: dict[str | None, Model] = {}
    held_out = []
    for cell in unit.cells:
        yield (outcome := _attempt(str(unit), cell, model, loaded))
        if unit.recipe and outcome.score and outcome.score.provenance["held_out"]:
            held_out.append(cell)
    _release(loaded)
    for cell in held_out:
        options = {**cell.settings["options"], **unit.base_options}
        cell = replace(cell, settings={**cell.settings, "options": options})
        yield _attempt(f"{unit.model}, on the held-out stories", cell, unit.model, loaded, [model])
    _release(loaded)


def work_on_worker(unit: Unit, environment: Mapping[str, str]) -> list[Outcome]:
    with _ONE_AT_A_TIME:
        os.environ.update(environment)
        return list(work(unit))


def failed(unit: Unit, error: Exception) -> list[Outcome]:
    return [Outcome(str(unit), str(cell), failure=_reason(error)) for cell in unit.cells]


def stored_cells(unit: Unit) -> list[bool]:
    """Which cells the store holds already. Nothing is downloaded to find out."""
    found = [False] * len(unit.cells)
    with _offline(), suppress(MbenchError, OSError):
        model = unit.training_plan().stored() if unit.recipe else unit.model
        for position, cell in enumerate(unit.cells if model else ()):
            with suppress(MbenchError):
                found[position] = _is_stored(*plan([model], [cell.benchmark], **cell.settings))
    return found


def _attempt(
    label: str,
    cell: Cell,
    model: object,
    loaded: dict[str | None, Model],
    unseen_by: list | None = None,
) -> Outcome:
    try:
        (job,) = plan([model], [cell.benchmark], unseen_by=unseen_by or [], **cell.settings)
        shared = loaded.setdefault(job.model.options.model_dump_json(), job.model)
        was_stored = _is_stored(job)
        return Outcome(label, str(cell), answer(replace(job, model=shared)), was_stored)
    except Exception as error:
        return Outcome(label, str(cell), failure=_reason(error))


def _release(loaded: dict[str | None, Model]) -> None:
    while loaded:
        for part in loaded.popitem()[1].parts():
            part.release()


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
