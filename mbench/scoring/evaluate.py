"""Computing one score: benchmark → splits; model → features; metric → outcome → Score."""

import json
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

import xarray as xr

from mbench.core.assemblies import align
from mbench.core.outcome import Outcome
from mbench.core.readout import Readout
from mbench.core.result import Score
from mbench.data.splitting import SplitTarget
from mbench.runtime.progress import progress
from mbench.scoring.features import Reader
from mbench.scoring.held_out import HeldOut, held_out_for
from mbench.scoring.interpretation import interpret
from mbench.scoring.jobs import Job
from mbench.scoring.provenance import provenance
from mbench.scoring.summary import Summary
from mbench.stats.ceiling import noise_ceiling

MODEL = ""  # the model's summary goes by this name, beside those of the controls

ByName = Mapping[str, Summary]


def evaluate(job: Job, *, fresh: bool = False) -> tuple[Score, xr.Dataset]:
    """The result and its details. With `fresh`, no cached features are used."""
    halves, summaries, notes = held_out_for(job), [], []
    task = "" if job.is_fitted else job.benchmark.task
    for half in halves:
        features = Reader(job.readout, half.model, job.extraction, task, fresh).read(half.dataset)
        summaries.append(_measure(job, half, features.assembly, fresh))
        notes += [*half.notes, *features.notes]
        if len(halves) > 1:
            half.model.release()
    numbers = list(range(len(halves)))
    controls = dict(_mean(summaries, "half", numbers) if len(halves) > 1 else summaries[0])
    own = controls.pop(MODEL)

    targets = [target for half in halves for target in half.targets]
    result = Score(
        model=job.model.name,
        benchmark=job.benchmark.name,
        metric=job.metric.name,
        protocol=job.protocol.name,
        readout=job.readout.name,
        score=own.score,
        layers=own.layers,
        scored_layers=own.scored,
        targets=own.by_target(),
        meaning=job.metric.capabilities.meaning,
        r2=own.r2,
        n_stimuli=len(set().union(*(target.tested("stimulus_id") for target in targets))),
        n_targets=own.details.sizes.get("neuroid", targets[0].target.sizes.get("neuroid")),
        n_subjects=len(set().union(*(half.subjects for half in halves))) or None,
        simulated=any(half.simulated for half in halves),
        contaminated=any(half.contaminated for half in halves),
        notes=list(dict.fromkeys(notes + own.notes)),
        provenance=provenance(job, features, halves, own.estimate),
        **interpret(own, controls, _ceiling(job, halves), job),
    )
    details = own.details.merge(own.estimate.variables()) if own.estimate else own.details
    details.attrs = {"simulated": int(result.simulated), "data": json.dumps(job.data_digests)}
    return result, details


def _measure(job: Job, half: HeldOut, source: xr.DataArray, fresh: bool) -> ByName:
    """The model and the controls, through the same folds."""
    sources, plain = {MODEL: source}, Readout()
    plain.modules, every_layer = (), job.extraction.model_copy(update={"layers": None})
    for control in job.controls:
        own = Reader(plain, control, every_layer, fresh=fresh).read(half.dataset).assembly
        if own.sizes["neuroid"] >= job.metric.capabilities.min_features:
            sources[control.name] = own
    found = []
    with progress(f"Scoring {job.benchmark.name}", len(half.targets)) as update:
        for target in half.targets:
            found.append(_summaries(job, target, sources))
            update(advance=1)
    subjects = [target.subject for target in half.targets]
    return _mean(found, "subject", subjects) if subjects[0] else found[0]


def _summaries(job: Job, split: SplitTarget, sources: Mapping[str, xr.DataArray]) -> ByName:
    def summary(outcome: Outcome | xr.Dataset) -> Summary:
        asked, n_groups = job.extraction.layers is not None, len(split.tested("group"))
        return Summary.of(outcome, job.protocol, layers_asked_for=asked, n_tested_groups=n_groups)

    setting = split.target, split.splits, job.protocol
    source, *controls = (align(one, split.target) for one in sources.values())
    outcomes = job.metric.evaluate_with_controls(source, controls, *setting)
    found = dict(zip(sources, map(summary, outcomes), strict=True))
    if (guessing := job.metric.chance(*setting)) is not None:
        chance = replace(summary(guessing), is_chance=True)
        found[chance.scored[0]] = chance
    return found


def _mean(parts: list[ByName], dim: str, labels: list) -> ByName:
    return {name: Summary.mean([part[name] for part in parts], dim, labels) for name in parts[0]}


def _ceiling(job: Job, halves: list[HeldOut]) -> float | None:
    """On the stimuli and targets that were scored."""
    applies = job.metric.capabilities.has_ceiling and job.protocol.keeps_groups
    if not applies or halves[0].dataset.level != "group":
        return None
    ceilings = [
        noise_ceiling(own.trials, own.target["neuroid_id"].values, own.tested("stimulus_id"))
        for own in (half.targets[0] for half in halves)
    ]
    return None if None in ceilings else fmean(filter(None, ceilings))
