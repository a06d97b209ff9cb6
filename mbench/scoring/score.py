"""Scoring: plan the jobs, make them ready, then answer each from the store or compute it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from mbench.core.features import Pooling, Precision
from mbench.core.protocols import DEFAULT_PROTOCOL
from mbench.core.result import Score
from mbench.runtime.machine import collection_paused
from mbench.scoring.jobs import Job, plan
from mbench.store import cache, results
from mbench.store.predictions import PredictionsFile


def score(
    model: object,
    benchmark: object,
    *,
    tokenizer: object = None,
    metric: object = None,
    protocol: object = DEFAULT_PROTOCOL,
    pooling: Pooling | None = None,
    layers: Sequence[int | str] | int | str | None = None,
    precision: Precision = "auto",
    device: object = "auto",
    train: bool | str | os.PathLike[str] = False,
    unseen_by: object = None,
    controls: object = None,
    by: str | Sequence[str] = (),
    predictions: bool | str | os.PathLike[str] = False,
    recompute: bool = False,
    options: Mapping[str, Any] | None = None,
    **more_options: Any,
) -> Score:
    """Score a model on a benchmark. A result that is stored already is returned as it is.

    Args:
        model: A name, a Hub id, a folder, a file of activations, or a live model.
        benchmark: A name, a table or netCDF file, a DataFrame, a DataArray, a `Dataset` or a
            `Benchmark`.
        tokenizer: The tokenizer of a live transformers model.
        metric: A name or a `Metric`. The default suits the benchmark.
        protocol: A name or a `Protocol`.
        pooling: "mean", "first" or "last". The default is the protocol's.
        layers: Such as [4, 8]. 0 is the embeddings. The default is the metric's, mostly all.
        precision: "fp32", "bf16", or "auto" for bf16 where hardware and model bear it.
        device: A torch device, or "auto" for a GPU if there is one.
        train: True allows training a NAME-ft model that does not exist yet. A path is passed on
            as the option `train`.
        unseen_by: A tuned model. What it was tuned on is left out for this model too.
        controls: A model or a list of them, to hold the score against beside the usual controls.
        by: A column, or several, within each of whose values to score the model too.
        predictions: True keeps the result's `predictions` even if they are very many. With a
            path, they are also written there as CSV.
        recompute: Ignore stored results and cached activations.
        options: The plugins' options. Any further keyword is one too.

    Raises:
        MbenchError: For bad input, or AmbiguityError if the data have several readings.

    Example:
        result = mbench.score("bert-base-cased", "demo.tom", layers=[4, 8], level="subject")
    """
    planned = plan(
        [model if tokenizer is None else (model, tokenizer)],
        [benchmark],
        metric=metric,
        protocol=protocol,
        extraction=extraction_of(pooling, layers, precision, device),
        options=options_of(options, more_options, train),
        unseen_by=[unseen_by] if unseen_by else [],
        controls=one_or_more(controls),
        by=[by] if isinstance(by, str) else by or (),
        predictions=bool(predictions),
    )
    file = PredictionsFile(None if isinstance(predictions, bool) else predictions)
    planned.account.approve(train=train is True)
    (result,) = file.written(run(planned.make_ready(), recompute=recompute))
    return result


def run(jobs: Sequence[Job], *, recompute: bool = False) -> Iterator[Score]:
    """Each job's result in turn. A model stays loaded for all of its benchmarks."""
    for model, own_jobs in groupby(jobs, lambda job: job.model):
        try:
            yield from (answer(job, recompute=recompute) for job in own_jobs)
        finally:
            for half in model.halves():
                half.release()


def answer(job: Job, *, recompute: bool = False) -> Score:
    if recompute or job.key is None:
        return _compute(job, recompute)
    if stored := _stored(job, job.key):
        return stored
    with cache.exclusively(job.key):  # another process may be computing the same
        return _stored(job, job.key) or _compute(job, fresh=False)


def _stored(job: Job, key: str) -> Score | None:
    stored = results.find(job.model.name, key)
    return None if stored and job.needs_predictions and not stored.predictions_file else stored


def _compute(job: Job, fresh: bool) -> Score:
    # Imported here, so that a stored result needs none of the numerical libraries.
    with collection_paused():
        from mbench.scoring.evaluate import evaluate

    return results.save(*evaluate(job, fresh=fresh), job.key)


def extraction_of(
    pooling: object, layers: object, precision: object, device: object
) -> dict[str, Any]:
    device = str(device or "auto")
    return {"pooling": pooling, "layers": layers, "precision": precision, "device": device}


def options_of(
    options: Mapping[str, Any] | None, keywords: Mapping[str, Any], train: object
) -> dict[str, Any]:
    """The keyword `train` is consent if it is a bool, and else an option like any other."""
    return {**(options or {}), **keywords, **({} if isinstance(train, bool) else {"train": train})}


def one_or_more(specs: object) -> list[Any]:
    return specs if isinstance(specs, list) else [] if specs is None else [specs]
