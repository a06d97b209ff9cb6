"""Computing one score: benchmark → splits; model → features; metric → outcome → Score."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import pandas as pd
import xarray as xr

from mbench.core.errors import MbenchError
from mbench.core.features import Features
from mbench.core.plugin import made_in
from mbench.core.readout import Predictions, Readout
from mbench.core.result import Score
from mbench.scoring.conditions import Breakdown, Part
from mbench.scoring.factors import Factor, find_factor
from mbench.scoring.features import Reader
from mbench.scoring.held_out import HeldOut, held_out_for
from mbench.scoring.interpretation import interpret
from mbench.scoring.jobs import Job
from mbench.scoring.measure import MODEL, ByName, measure, over_halves
from mbench.scoring.predictions import Predicted, table_of
from mbench.scoring.provenance import provenance
from mbench.stats.ceiling import noise_ceiling

LITTLE_PROBABILITY = 0.05


@dataclass(frozen=True)
class Measured:
    """One model, or one half of a cross-fitted one."""

    half: HeldOut
    features: Features
    predictions: Predictions | None  # if the readout gives them
    source: xr.DataArray
    summaries: ByName
    predicted: list[Predicted]


def evaluate(job: Job, *, fresh: bool = False) -> tuple[Score, xr.Dataset, pd.DataFrame | None]:
    """The result, its details and its predictions. With `fresh`, no cached features are used."""
    halves, parts = held_out_for(job), []
    factors = [find_factor(spec, halves[0].dataset.target, job.benchmark.name) for spec in job.by]
    for half in halves:
        parts.append(_measured(job, half, fresh))
        if len(halves) > 1:
            half.model.release()
    controls = dict(over_halves([part.summaries for part in parts]))
    own, features = controls.pop(MODEL), parts[-1].features

    notes = [note for part in parts for note in (*part.half.notes, *part.features.notes)]
    notes += own.notes
    more = _of_predictions(job, parts, notes) | _broken_down(job, parts, factors, notes)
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
        meaning=job.readout.meaning or job.metric.capabilities.meaning,
        r2=own.r2,
        n_parameters=features.n_parameters,
        n_stimuli=len(set().union(*(target.tested("stimulus_id") for target in targets))),
        n_targets=own.details.sizes.get("neuroid", targets[0].target.sizes.get("neuroid")),
        n_subjects=len(set().union(*(half.subjects for half in halves))) or None,
        simulated=any(half.simulated for half in halves),
        contaminated=any(half.contaminated for half in halves),
        notes=list(dict.fromkeys(notes)),
        provenance=provenance(job, features, halves, own.estimate),
        **interpret(own, controls, _ceiling(job, halves), job),
        **more,
    )
    details = own.details.merge(own.estimate.variables()) if own.estimate else own.details
    details.attrs = {"simulated": int(result.simulated), "data": json.dumps(job.data_digests)}
    return result, details, table_of([one for part in parts for one in part.predicted], job)


def _measured(job: Job, half: HeldOut, fresh: bool) -> Measured:
    """The model and the controls, through the same folds."""
    task = "" if job.is_fitted else job.benchmark.task
    features = Reader(half.readout, half.model, job.extraction, task, fresh).read(half.dataset)
    source, predictions = features.assembly, None
    if not job.is_fitted:
        predictions = half.readout.predict(source)
        source = predictions.values.expand_dims(layer=[job.readout.name])

    sources, plain = {MODEL: source}, made_in(Readout(), ())
    every_layer = job.extraction.model_copy(update={"layers": None})
    for control in job.controls:
        own = Reader(plain, control, every_layer, fresh=fresh).read(half.dataset).assembly
        if own.sizes["neuroid"] >= job.metric.capabilities.min_features:
            sources[control.name] = own
    return Measured(half, features, predictions, source, *measure(job, half.targets, sources))


def _of_predictions(job: Job, parts: Sequence[Measured], notes: list[str]) -> dict[str, Any]:
    """The fields that only a model's own values give. This adds to `notes`."""
    given = [(part.half, part.predictions) for part in parts if part.predictions]
    notes += [note for _, own in given for note in own.notes]
    perplexities = [own.perplexity for _, own in given if own.perplexity]
    masses = [float(own.probability.mean()) for _, own in given if own.probability is not None]
    wordings = [
        measure(job, half.targets, {MODEL: own.wordings})[0]
        for half, own in given
        if own.wordings is not None
    ]
    scores = over_halves(wordings)[MODEL].layers if wordings else {}
    if scores and min(scores.values()) < 0 < max(scores.values()):
        notes.append("The wordings disagree in sign, so the answers depend on how one asks.")
    if any(len(set(own.values.values)) == 1 for _, own in given):
        notes.append("The model gives every text the same value.")
    by_target = parts[0].summaries[MODEL].by_target().values()
    if given and min(by_target, default=0) < 0 < max(by_target):
        notes.append("The targets' scores differ in sign, and cancel in their mean.")
    if masses and fmean(masses) < LITTLE_PROBABILITY:
        notes.append("Left to itself, the model would seldom answer with one of the choices.")
    return {
        "prompts": scores,
        "choice_probability": fmean(masses) if masses else None,
        "perplexity": fmean(perplexities) if perplexities else None,
    }


def _broken_down(
    job: Job, parts: Sequence[Measured], factors: Sequence[Factor], notes: list[str]
) -> dict[str, Any]:
    """The fields that `by` and the benchmark's own effects give. This adds to `notes`."""
    with_effects = [] if job.is_fitted else list(factors)
    for spec in () if job.is_fitted else job.benchmark.effects:
        with suppress(MbenchError):  # what is left to score may have one level only
            factor = find_factor(spec, parts[0].half.dataset.target, job.benchmark.name)
            with_effects += [] if factor in with_effects else [factor]
    if not (factors or with_effects):
        return {}
    breakdown = Breakdown(job, [_part(job, part) for part in parts], notes)
    of_subjects = [factor for factor in factors if factor.describes == "subject"]
    return {
        "by": [one for factor in factors for one in breakdown.conditions(factor)],
        "subject_differences": [d for f in of_subjects for d in breakdown.subject_differences(f)],
        "effects": [effect for factor in with_effects for effect in breakdown.effects(factor)],
    }


def _part(job: Job, measured: Measured) -> Part:
    """A metric that takes predictions is given its own held-out ones, and fits nothing again."""
    dataset, predicted = measured.half.dataset, next(iter(measured.predicted), None)
    if job.is_fitted and job.metric.capabilities.takes_predictions and predicted:
        tested = dataset.target["stimulus_id"].isin(list(predicted.split.tested("stimulus_id")))
        target = dataset.target.isel(presentation=tested.values)
        return Part(replace(dataset, target=target, train=None), predicted.assembly())
    return Part(dataset, measured.source)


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
