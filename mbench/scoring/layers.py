"""Giving a metric a few layers at a time, each beside the same depth of any control."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from mbench.core.assemblies import DIMS, align
from mbench.core.limits import MAX_PREDICTIONS_HELD
from mbench.core.outcome import BEYOND, Estimate, LayerChoice, Outcome
from mbench.data.splitting import SplitTarget
from mbench.runtime.parallel import chunks
from mbench.runtime.progress import progress
from mbench.scoring.jobs import Job
from mbench.scoring.summary import EMBEDDINGS

VALUES_AT_ONCE = 2**22  # of delayed features
# Neighbouring blocks of a story are not quite independent. This was set by simulation.
BLOCK_WIDENING = 1.2


def outcomes(
    job: Job,
    split: SplitTarget,
    sources: Sequence[xr.DataArray],
    covariates: Mapping[str, xr.DataArray],
) -> list[Outcome]:
    """That of each source, of which the first is the model's, and then of each covariate."""
    source, *controls = sources
    names = source["layer"].values
    flat = {n: _rows(own, split) for n, own in enumerate(controls) if len(own) == 1}
    deep = {n: _paired(own, names, job) for n, own in enumerate(controls) if n not in flat}
    given = [align(own, split.target).expand_dims(layer=[name]) for name, own in covariates.items()]
    height = len(source)
    if deep:
        height = 1
    elif split.design:
        each = len(split.target) * source.sizes["neuroid"] * len(split.design.weights)
        height = max(1, VALUES_AT_ONCE // each)

    def evaluate(some: slice) -> list[Outcome]:
        theirs = flat | {n: _rows(controls[n][at[some]], split) for n, at in deep.items()}
        returned = job.metric.evaluate_with_controls(
            _rows(source[some], split),
            [*(theirs[n] for n in sorted(theirs)), *given],
            split.target,
            split.splits,
            job.protocol,
        )
        found = map(Outcome.of, returned)
        return list(map(_widened, found) if split.design and split.design.drift else found)

    if height >= len(source):
        return evaluate(slice(None))
    found, are_many = [], len(source) * split.target.size > MAX_PREDICTIONS_HELD
    with progress("Fitting layers", len(source)) as update:
        for some in chunks(len(source), height):
            found.append([replace(o, predictions=None) if are_many else o for o in evaluate(some)])
            update(advance=height)
    return [
        _joined(parts, names) if n == 0 or n - 1 in deep else parts[0]
        for n, parts in enumerate(zip(*found, strict=True))
    ]


def _widened(outcome: Outcome) -> Outcome:
    def wider(own: Estimate) -> Estimate:
        terms: dict[str, Any] = {name: BLOCK_WIDENING * term for name, term in own.terms.items()}
        return replace(own, **terms)

    # What a model adds has an allowance of its own, which is enough.
    others = {name: wider(own) for name, own in outcome.estimates.items() if name != BEYOND}
    return replace(outcome, estimates={**outcome.estimates, **others})


def _rows(features: xr.DataArray, split: SplitTarget) -> xr.DataArray:
    if not split.design:
        return align(features, split.target)
    values = split.design.features(features.values, split.target)
    coords = {"layer": features["layer"].values, **split.target["stimulus_id"].coords.variables}
    return xr.DataArray(values, dims=DIMS).assign_coords(coords)


def _paired(control: xr.DataArray, names: np.ndarray, job: Job) -> np.ndarray:
    """The control's layer for each of the model's: its namesake, or one as far up the network."""
    own, asked = control["layer"].values.tolist(), job.extraction.layers or ()
    if asked and set(names) <= set(own):
        places = np.array([own.index(name) for name in names])
    else:  # only the embeddings are paired with embeddings
        is_higher, first = names != EMBEDDINGS, int(own[0] == EMBEDDINGS)
        shares = is_higher.cumsum() / max(is_higher.sum(), 1)
        places = (np.ceil(shares * (len(own) - first) - 1e-9).astype(int) + first - 1).clip(0)
    if "last" in asked:
        places[-1] = len(own) - 1
    return places


def _joined(parts: Sequence[Outcome], layers: np.ndarray) -> Outcome:
    def join(arrays: Sequence[Any]) -> Any:
        if any(array is None for array in arrays):
            return None
        if "layer" not in arrays[0].dims:
            return arrays[0]
        whole = xr.concat(arrays, "layer", coords="minimal", compat="override", join="exact")
        return whole.assign_coords(layer=layers)

    def field(name: str, of: Sequence[object] = parts) -> Any:
        return join([getattr(one, name) for one in of])

    def estimate(own: list[Estimate]) -> Estimate:
        terms = {name: field(name, own) for name in ("influence", "interaction", "value")}
        return replace(own[0], **terms)

    first, choices = parts[0], [part.layer_choice for part in parts]
    arrays = ("scores", "r2", "partition", "feature_correlation", "predictions")
    return Outcome(
        estimates={name: estimate([p.estimates[name] for p in parts]) for name in first.estimates},
        layer_choice=first.layer_choice
        and LayerChoice(*(field(name, choices) for name in LayerChoice._fields)),
        details={name: join([part.details[name] for part in parts]) for name in first.details},
        notes=[note for part in parts for note in part.notes],
        **{name: field(name) for name in arrays},
    )
