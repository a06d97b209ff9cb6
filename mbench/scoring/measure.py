"""A model and its controls through the metric, on each of a dataset's split targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from mbench.core.errors import MbenchError
from mbench.core.features import Features
from mbench.core.outcome import Outcome
from mbench.core.plugin import made_in
from mbench.core.readout import Predictions, Readout
from mbench.data.splitting import SplitTarget
from mbench.runtime.progress import progress
from mbench.scoring.features import Reader
from mbench.scoring.held_out import HeldOut
from mbench.scoring.jobs import Job
from mbench.scoring.layers import outcomes
from mbench.scoring.predictions import Predicted
from mbench.scoring.summary import Summary

ROUNDING = 1e-4
MODEL = ""  # the model's summary goes by this name, beside those of the controls

ByName = Mapping[str, Summary]
Sources = Mapping[str, xr.DataArray]


@dataclass(frozen=True)
class Measured:
    """One model, or one half of a cross-fitted one."""

    half: HeldOut
    features: Features
    predictions: Predictions | None  # if the readout gives them
    source: xr.DataArray
    summaries: ByName
    predicted: list[Predicted]


def measure_model(job: Job, half: HeldOut, fresh: bool) -> Measured:
    """The model and the controls, through the same folds."""
    task = "" if job.is_fitted else job.benchmark.task
    features = Reader(half.readout, half.model, job.extraction, task, fresh).read(half.dataset)
    source, predictions = features.assembly, None
    if not job.is_fitted:
        predictions = half.readout.predict(source)
        source = predictions.values.expand_dims(layer=[job.readout.name])

    sources, covariates = _controls(job, half, fresh) if job.is_fitted else ({}, {})
    found = measure(job, half.targets, {MODEL: source, **sources}, covariates)
    return Measured(half, features, predictions, source, *found)


def _controls(job: Job, half: HeldOut, fresh: bool) -> tuple[Sources, Sources]:
    """Models' features, and the data's covariates. The protocol's controls read each text alone."""
    dataset, plain = half.dataset, made_in(Readout(), ())
    plain.reads_text_only = True
    every_layer = job.extraction.model_copy(update={"layers": None})
    alone = () if dataset.design else job.controls
    wanted = [(one, replace(dataset, stimuli=None)) for one in alone]
    sources, taken = {}, {job.model.name}
    for control, data in [*wanted, *((one, dataset) for one in half.more_controls)]:
        name = control.name
        if control.fingerprint() is None:  # objects in memory may have one name, and yet differ
            name += f" #{len(taken)}" if name in taken else ""
            taken.add(name)
        if name not in sources:
            sources[name] = Reader(plain, control, every_layer, fresh=fresh).read(data).assembly
        control.release()
    fewest = job.metric.capabilities.min_features
    sources, covariates = (
        {name: own for name, own in given.items() if own.sizes["neuroid"] >= fewest}
        for given in (sources, {} if job.protocol.is_fixed else dataset.covariates)
    )
    return sources, {name: own for name, own in covariates.items() if name not in sources}


def measure(
    job: Job,
    targets: Sequence[SplitTarget],
    sources: Sources,
    covariates: Mapping[str, xr.DataArray] = {},
) -> tuple[ByName, list[Predicted]]:
    """The mean over any subjects, and the model's predictions if the metric gives them."""
    found = []
    with progress(f"Scoring {job.benchmark.name}", len(targets)) as update:
        for target in targets:
            found.append(measure_one(job, target, sources, covariates))
            update(advance=1)
    summaries, subjects = [own for own, _ in found], [target.subject for target in targets]
    predicted = [own for _, own in found if own]
    return mean(summaries, "subject", subjects) if subjects[0] else summaries[0], predicted


def measure_one(
    job: Job, split: SplitTarget, sources: Sources, covariates: Mapping[str, xr.DataArray] = {}
) -> tuple[ByName, Predicted | None]:
    def summary(name: str, outcome: Outcome) -> Summary:
        asked, n_groups = job.extraction.layers is not None, len(split.tested("group"))
        try:
            own = Summary.of(
                outcome, job.protocol, layers_asked_for=asked, n_tested_groups=n_groups
            )
            _check(own, split, job.metric.capabilities.bounds)
        except MbenchError as error:
            scored = f"the control {name}" if name else job.model.name
            raise MbenchError(f"{job.metric.name} failed on {scored}. {error}") from error
        return own

    each = outcomes(job, split, list(sources.values()), covariates)
    found = {n: summary(n, own) for n, own in zip([*sources, *covariates], each, strict=True)}
    if (guessing := job.metric.chance(split.target, split.splits, job.protocol)) is not None:
        chance = replace(summary("chance", Outcome.of(guessing)), is_chance=True)
        found[chance.scored[0]] = chance
    return found, Predicted.of(each[0], found[MODEL], split)


def _check(summary: Summary, split: SplitTarget, bounds: tuple[float, float]) -> None:
    low, high = bounds
    if not all(low - ROUNDING <= score <= high + ROUNDING for score in summary.layers.values()):
        raise MbenchError(f"Its scores lie outside its own bounds, {low:g} to {high:g}.")
    if estimate := summary.estimate:
        if not all(
            np.isfinite(term.values).all()
            for term in (estimate.influence, estimate.interaction.astype(float))
        ):
            raise MbenchError("Its `influence` or `interaction` is not finite.")
        if set(estimate.influence.index) < split.tested("unit"):
            raise MbenchError("Its `influence` lacks some of the units that were tested.")


def mean(parts: Sequence[ByName], dim: str, labels: Sequence[object]) -> ByName:
    return {name: Summary.mean([part[name] for part in parts], dim, labels) for name in parts[0]}


def over_halves(parts: Sequence[ByName]) -> ByName:
    return mean(parts, "half", range(len(parts))) if len(parts) > 1 else parts[0]
