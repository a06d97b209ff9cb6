"""Scoring: plan the jobs, then answer each from the store or compute and store it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from mbench.core.contracts import Pooling, Precision
from mbench.core.result import Score
from mbench.runtime.machine import collection_paused
from mbench.scoring.jobs import Job, plan
from mbench.store import cache, results


def score(
    model: object,
    benchmark: object,
    *,
    tokenizer: object = None,
    metric: object = None,
    protocol: str = "standard",
    pooling: Pooling | None = None,
    layers: Sequence[int | str] | int | str | None = None,
    precision: Precision = "auto",
    device: object = "auto",
    train: bool | str | os.PathLike[str] = False,
    unseen_by: object = None,
    recompute: bool = False,
    options: Mapping[str, Any] | None = None,
    **more_options: Any,
) -> Score:
    """Score a model on a benchmark, each given as a name, a path or an object.

    A live transformers model needs its `tokenizer`. `train=True` trains a NAME-ft model that does
    not exist yet, while `train=FILE` is the plugin option. Other keywords are plugin options.
    """
    extraction = {"pooling": pooling, "layers": layers, "precision": precision, "device": device}
    jobs = plan(
        [model if tokenizer is None else (model, tokenizer)],
        [benchmark],
        metric=metric,
        protocol=protocol,
        unseen_by=[unseen_by] if unseen_by else [],
        **plan_settings(extraction, train, {**(options or {}), **more_options}),
    )
    (result,) = run(jobs, recompute=recompute)
    return result


def plan_settings(
    extraction: Mapping[str, Any], train: bool | str | os.PathLike[str], options: Mapping[str, Any]
) -> dict[str, Any]:
    """Python keywords as `plan` takes them. `train` is consent if a bool, and else an option."""
    return {
        "extraction": {**extraction, "device": str(extraction["device"] or "auto")},
        "options": options if isinstance(train, bool) else {**options, "train": train},
        "review": lambda account: account.approve(train=train is True),
    }


def run(jobs: Sequence[Job], *, recompute: bool = False) -> Iterator[Score]:
    """Each job's result in turn. A model stays loaded for all of its benchmarks."""
    for model, own_jobs in groupby(jobs, lambda job: job.model):
        try:
            yield from (answer(job, recompute=recompute) for job in own_jobs)
        finally:
            for part in model.halves():
                part.release()


def answer(job: Job, *, recompute: bool = False) -> Score:
    if recompute or job.key is None:
        return _compute(job, recompute)
    if stored := results.find(job.model.name, job.key):
        return stored
    with cache.exclusively(job.key):  # another process may be computing the same
        return results.find(job.model.name, job.key) or _compute(job, fresh=False)


def _compute(job: Job, fresh: bool) -> Score:
    # Imported here, so that a stored result needs none of the numerical libraries.
    with collection_paused():
        from mbench.scoring.evaluate import evaluate

    return results.save(*evaluate(job, fresh=fresh), job.key)
