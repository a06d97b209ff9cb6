"""Computing one score: benchmark → model → metric → summary."""

import json
from dataclasses import replace
from statistics import fmean

import numpy as np
import xarray as xr

from mbench.core.assemblies import (
    align,
    essential_coords,
    flatten,
    layer_positions,
    normalise,
    stimuli_of,
)
from mbench.core.contracts import Dataset, Extraction, Model
from mbench.core.errors import MbenchError, listing
from mbench.core.problems import Problem, join_rows, pose
from mbench.core.progress import progress
from mbench.core.score import Score
from mbench.core.summary import by_layer, gather, headline_layers
from mbench.workflows.jobs import Job
from mbench.workflows.provenance import provenance


def evaluate(job: Job, *, fresh: bool = False) -> tuple[Score, xr.Dataset]:
    """The result and its details. With `fresh`, no cached activations are used."""
    dataset = _checked(job.benchmark.load())
    if job.benchmark.digests() != job.data_digests:
        raise MbenchError(f"The data of {job.benchmark.name} changed meanwhile. Run this again.")
    problems, left_out = pose(dataset, job.metric, job.protocol)
    source = _source(job.model, dataset, job.extraction.model_copy(update={"fresh": fresh}))

    outcomes = []
    with progress(f"Scoring {job.benchmark.name}", len(problems)) as update:
        for problem in problems:
            rows = align(source, problem.target)
            outcome = job.metric.evaluate(rows, problem.target, problem.splits, job.protocol)
            outcome = outcome.drop_dims("presentation", errors="ignore")
            outcomes.append(outcome.drop_vars(set(outcome.coords) - set(essential_coords(outcome))))
            update(advance=1)
    details = gather(outcomes, [problem.subject for problem in problems])

    layers = by_layer(details["score"])
    scored = headline_layers(list(layers), asked_for=job.extraction.layers is not None)
    result = Score(
        model=job.model.name,
        benchmark=job.benchmark.name,
        metric=job.metric.name,
        protocol=job.protocol.name,
        score=fmean(layers[layer] for layer in scored),
        layers=layers,
        scored_layers=scored,
        r2=fmean(by_layer(details["r2"].sel(layer=scored)).values()) if "r2" in details else None,
        n_stimuli=len(set().union(*(problem.tested_ids for problem in problems))),
        n_targets=details.sizes.get("neuroid", problems[0].target.sizes.get("neuroid")),
        n_subjects=_count_subjects(dataset, problems),
        simulated=dataset.simulated,
        notes=[*dataset.notes, *left_out, *source.attrs["notes"], *details.attrs.get("notes", [])],
        provenance=provenance(job, source.attrs),
    )
    details.attrs = {"simulated": int(dataset.simulated), "data": json.dumps(job.data_digests)}
    return result, details


def _checked(dataset: Dataset) -> Dataset:
    train = None if dataset.train is None else normalise(dataset.train)
    return replace(dataset, target=normalise(dataset.target), train=train)


def _source(model: Model, dataset: Dataset, extraction: Extraction) -> xr.DataArray:
    """Activations for every stimulus. A training split runs apart, so that it is cached apart."""
    tested = _activations(model, dataset.target, extraction)
    notes = list(tested.attrs.get("notes", []))
    if dataset.train is None:
        return tested.assign_attrs(notes=notes)
    train = _activations(model, dataset.train, extraction)
    notes += [f"Training split: {note}" for note in train.attrs.get("notes", [])]
    return join_rows([train, tested]).assign_attrs(tested.attrs, notes=notes)


def _activations(model: Model, target: xr.DataArray, extraction: Extraction) -> xr.DataArray:
    stimuli = stimuli_of(target)
    output = model.activations(stimuli, extraction)
    dims = ("layer", "presentation", "neuroid")
    if not isinstance(output, xr.DataArray) or set(output.dims) != set(dims):
        raise MbenchError(
            f"The model {model.name} must return an assembly of {dims}; "
            "mbench.make_activations makes one from an array or tensor."
        )
    names = [str(layer) for layer in output["layer"].values]
    output = flatten(output).transpose(*dims).assign_coords(layer=names)
    if extraction.layers:
        output = output.isel(layer=layer_positions(names, extraction.layers))
    output = align(output, stimuli)
    if not (finite := np.isfinite(output.values).all(axis=(0, 2))).all():
        raise MbenchError(
            f"The model {model.name} gave NaN or infinite activations for "
            f"{listing(stimuli['stimulus_id'].values[~finite])}. Check its weights."
        )
    if (output.values == output.values[:, :1]).all():
        note = "The model gives every text the same activations, so it can predict nothing."
        return output.assign_attrs(notes=[*output.attrs.get("notes", []), note])
    return output


def _count_subjects(dataset: Dataset, problems: list[Problem]) -> int | None:
    if dataset.level == "subject":
        return len(problems)
    coords = dataset.target.coords
    return len(set(coords["subject"].values)) if "subject" in coords else None
