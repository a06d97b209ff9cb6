"""Computing one score: benchmark → model → metric → findings."""

import json
from collections.abc import Mapping
from statistics import fmean

import xarray as xr

from mbench.core.assemblies import align
from mbench.core.result import Score
from mbench.data.splitting import Problem
from mbench.runtime.progress import progress
from mbench.scoring import features
from mbench.scoring.held_out import View, views_of
from mbench.scoring.jobs import Job
from mbench.scoring.provenance import provenance
from mbench.scoring.significance import CHANCE, evidence
from mbench.scoring.summary import Summary
from mbench.stats.ceiling import noise_ceiling

MODEL = ""  # the model's findings go by this name, beside those of the controls
ByName = Mapping[str, Summary]


def evaluate(job: Job, *, fresh: bool = False) -> tuple[Score, xr.Dataset]:
    """The result and its details. With `fresh`, no cached activations are used."""
    views = views_of(job)
    extraction = job.extraction.model_copy(update={"fresh": fresh})
    halves, notes = [], []
    for view in views:
        if job.benchmark.with_train:
            source = features.activations(view.model, view.dataset, extraction)
        else:
            source = features.answers(view.model, view.dataset, job.benchmark.task, extraction)
        halves.append(_measure(job, view, source))
        notes += [*view.notes, *source.attrs.get("notes", [])]
        if len(views) > 1:
            view.model.release()
    controls = dict(
        _mean(halves, "half", list(range(len(halves)))) if len(halves) > 1 else halves[0]
    )
    own = controls.pop(MODEL)

    problems = [problem for view in views for problem in view.problems]
    result = Score(
        model=job.model.name,
        benchmark=job.benchmark.name,
        metric=job.metric.name,
        protocol=job.protocol.name,
        score=own.score,
        layers=own.layers,
        scored_layers=own.scored,
        targets=own.by_target(),
        meaning=job.metric.meaning,
        r2=own.r2,
        n_stimuli=len(set().union(*(problem.tested("stimulus_id") for problem in problems))),
        n_targets=own.details.sizes.get("neuroid", problems[0].target.sizes.get("neuroid")),
        n_subjects=len(set().union(*(view.subjects for view in views))) or None,
        simulated=any(view.simulated for view in views),
        contaminated=any(view.contaminated for view in views),
        notes=list(dict.fromkeys(notes + own.notes)),
        provenance=provenance(job, source.attrs, views, own.estimate),
        **evidence(own, controls, _ceiling(job, views), job),
    )
    details = own.details.merge(own.estimate.variables()) if own.estimate else own.details
    details.attrs = {"simulated": int(result.simulated), "data": json.dumps(job.data_digests)}
    return result, details


def _measure(job: Job, view: View, source: xr.DataArray) -> ByName:
    """The model and the controls, through the same folds."""
    every_layer = job.extraction.model_copy(update={"layers": None})
    controls = {
        control.name: features.activations(control, view.dataset, every_layer)
        for control in job.controls
    }
    controls = {k: v for k, v in controls.items() if v.sizes["neuroid"] >= job.metric.min_features}
    found = []
    with progress(f"Scoring {job.benchmark.name}", len(view.problems)) as update:
        for problem in view.problems:
            found.append(_solve(job, problem, {MODEL: source, **controls}))
            update(advance=1)
    subjects = [problem.subject for problem in view.problems]
    return _mean(found, "subject", subjects) if subjects[0] else found[0]


def _solve(job: Job, problem: Problem, sources: Mapping[str, xr.DataArray]) -> ByName:
    setting = problem.target, problem.splits, job.protocol
    source, *controls = (align(one, problem.target) for one in sources.values())
    outcomes = dict(
        zip(sources, job.metric.evaluate_with_controls(source, controls, *setting), strict=True)
    )
    if (chance := job.metric.chance(*setting)) is not None:
        outcomes[CHANCE] = chance
    asked, n_groups = job.extraction.layers is not None, len(problem.tested("group"))
    return {
        name: Summary.of(outcome, job.protocol, layers_asked_for=asked, n_tested_groups=n_groups)
        for name, outcome in outcomes.items()
    }


def _mean(parts: list[ByName], dim: str, labels: list) -> ByName:
    return {name: Summary.mean([part[name] for part in parts], dim, labels) for name in parts[0]}


def _ceiling(job: Job, views: list[View]) -> float | None:
    """On the stimuli and targets that were scored."""
    if not (
        job.metric.has_ceiling and job.protocol.by_groups and views[0].dataset.level == "group"
    ):
        return None
    ceilings = [
        noise_ceiling(
            problem.trials, problem.target["neuroid_id"].values, problem.tested("stimulus_id")
        )
        for problem in (view.problems[0] for view in views)
        if problem.trials is not None
    ]
    return fmean(filter(None, ceilings)) if ceilings and None not in ceilings else None
