"""Computing one score: benchmark → splits; model → features; metric → outcome → Score."""

import json
from statistics import fmean

import pandas as pd
import xarray as xr

from mbench.core.result import Score
from mbench.scoring.conditions import broken_down
from mbench.scoring.factors import find_factor
from mbench.scoring.held_out import HeldOut, held_out_for
from mbench.scoring.interpretation import interpret
from mbench.scoring.jobs import Job
from mbench.scoring.measure import MODEL, measure_model, over_halves
from mbench.scoring.own_values import figures_of_own_values
from mbench.scoring.predictions import table_of
from mbench.scoring.provenance import provenance
from mbench.stats.ceiling import noise_ceiling


def evaluate(job: Job, *, fresh: bool = False) -> tuple[Score, xr.Dataset, pd.DataFrame | None]:
    """The result, its details and its predictions. With `fresh`, no cached features are used."""
    halves, parts = held_out_for(job), []
    factors = [find_factor(spec, halves[0].dataset.target, job.benchmark.name) for spec in job.by]
    for half in halves:
        parts.append(measure_model(job, half, fresh))
        if len(halves) > 1:
            half.model.release()
    controls = dict(over_halves([part.summaries for part in parts]))
    own, features = controls.pop(MODEL), parts[-1].features

    notes = [note for part in parts for note in (*part.half.notes, *part.features.notes)]
    notes += own.notes
    more = figures_of_own_values(job, parts, notes) | broken_down(job, parts, factors, notes)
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
    details = own.stored()
    details.attrs = {"simulated": int(result.simulated), "data": json.dumps(job.data_digests)}
    return result, details, table_of([one for part in parts for one in part.predicted], job)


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
