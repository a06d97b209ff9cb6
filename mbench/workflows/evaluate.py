"""Computing one score: benchmark → model → metric → summary."""

import json
from statistics import fmean

import xarray as xr

from mbench.core.assemblies import align
from mbench.core.progress import progress
from mbench.core.score import Score
from mbench.core.summary import by_layer, checked, headline_layers, stack
from mbench.workflows import readout
from mbench.workflows.jobs import Job
from mbench.workflows.provenance import provenance
from mbench.workflows.views import View, views_of


def evaluate(job: Job, *, fresh: bool = False) -> tuple[Score, xr.Dataset]:
    """The result and its details. With `fresh`, no cached activations are used."""
    views = views_of(job)
    extraction = job.extraction.model_copy(update={"fresh": fresh})
    halves, notes = [], []
    for view in views:
        if job.benchmark.with_train:
            source = readout.activations(view.model, view.dataset, extraction)
        else:
            source = readout.answers(view.model, view.dataset, job.benchmark.task, extraction)
        halves.append(_measure(job, view, source))
        notes += [*view.notes, *source.attrs.get("notes", []), *halves[-1].attrs.get("notes", [])]
        if len(views) > 1:
            view.model.release()
    details = stack(halves, "half", range(len(halves))) if len(halves) > 1 else halves[0]

    layers = by_layer(details["score"])
    scored = headline_layers(list(layers), asked_for=job.extraction.layers is not None)
    problems = [problem for view in views for problem in view.problems]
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
        n_subjects=len(set().union(*(view.subjects for view in views))) or None,
        simulated=any(view.simulated for view in views),
        notes=list(dict.fromkeys(notes)),
        provenance=provenance(job, source.attrs, problems),
    )
    details.attrs = {"simulated": int(result.simulated), "data": json.dumps(job.data_digests)}
    return result, details


def _measure(job: Job, view: View, source: xr.DataArray) -> xr.Dataset:
    outcomes = []
    with progress(f"Scoring {job.benchmark.name}", len(view.problems)) as update:
        for problem in view.problems:
            rows = align(source, problem.target)
            outcomes.append(
                checked(job.metric.evaluate(rows, problem.target, problem.splits, job.protocol))
            )
            update(advance=1)
    subjects = [problem.subject for problem in view.problems]
    return stack(outcomes, "subject", subjects) if subjects[0] else outcomes[0]
