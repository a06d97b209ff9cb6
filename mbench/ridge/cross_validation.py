"""Cross-validated ridge from every layer to every target, shared out over the cores."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import xarray as xr

from mbench.core.assemblies import essential_coords, target_weights
from mbench.core.protocols import Protocol, Split
from mbench.ridge.fold import Fold, FoldResult
from mbench.ridge.partition import PARTS, partition
from mbench.runtime.parallel import WORKING_BYTES, column_chunks, run_on_cores

# Small layers are stacked up to this many values, or threads would mostly wait for Python.
STACKED_VALUES = 2**19


def cross_validate(
    source: xr.DataArray,
    controls: Sequence[xr.DataArray],
    target: xr.DataArray,
    splits: Sequence[Split],
    protocol: Protocol,
) -> list[xr.Dataset]:
    """The source's outcome, then each control's."""
    baselines = [control.values[:1] for control in controls]
    batches, bytes_each = _batches(source.values, baselines, target, len(protocol.penalties))
    jobs = run_on_cores(
        lambda split, batch: Fold(target, split, protocol).fit(baselines, batch),
        list(product(splits, batches)),
        "Fitting ridge",
        bytes_each,
    )

    folds = [jobs[start : start + len(batches)] for start in range(0, len(jobs), len(batches))]
    fitted = [[stack for batch in fold for stack in batch[len(controls) :]] for fold in folds]
    own = _outcome(fitted, source, target)
    if controls:
        grams = _gathered(fitted, "products")
        own["partition"] = (
            ("layer", "explained_by"),
            partition(grams[:, :, 0], grams[:, :, 1]).mean(axis=1),
        )
        own = own.assign_coords(explained_by=list(PARTS))
    theirs = ([[fold[0][n]] for fold in folds] for n in range(len(controls)))
    return [own, *map(_outcome, theirs, controls, [target] * len(controls))]


def _batches(
    layers: np.ndarray, baselines: list[np.ndarray], target: xr.DataArray, n_penalties: int
) -> tuple[list[list[np.ndarray]], int]:
    """The layers in stacks, as many of those as a fold takes at once, and the memory for that."""
    height = max(1, STACKED_VALUES // max(layers[0].size, target.size))
    stacks = [layers[start : start + height] for start in range(0, len(layers), height)]
    sizes = np.unique(target["group"].values, return_counts=True)[1]
    each_ridge = 4 * height * (layers[0].size + n_penalties * int(sizes @ sizes))
    decomposing = 30 * max(features.size for features in (stacks[0], *baselines))
    if len(column_chunks(target.shape)) == 1:
        return [stacks], decomposing + each_ridge
    # A fold keeps its ridges while it goes through several chunks of targets.
    at_once = min(len(stacks), max(1, WORKING_BYTES // 2 // each_ridge))
    batches = [stacks[start : start + at_once] for start in range(0, len(stacks), at_once)]
    return batches, decomposing + each_ridge * (at_once + len(baselines))


def _gathered(folds: list[list[FoldResult]], name: str) -> np.ndarray:
    """(layer, fold, ...)"""
    return np.stack(
        [np.concatenate([getattr(one, name) for one in fold]) for fold in folds], axis=1
    )


def _outcome(
    folds: list[list[FoldResult]], source: xr.DataArray, target: xr.DataArray
) -> xr.Dataset:
    score, units = _gathered(folds, "score"), np.unique(target["unit"].values)
    interaction = _gathered(folds, "interaction").mean(axis=1)
    influence = _gathered(folds, "influence").mean(axis=1) + interaction.sum(axis=1)
    return xr.Dataset(
        {
            "score": (("layer", "fold", "neuroid"), score),
            "r2": (("layer", "fold", "neuroid"), _gathered(folds, "r2")),
            "held_out": (("layer", "split"), score @ target_weights(target)),
            "training_error": (("layer", "split"), _gathered(folds, "training_error")),
            "influence": (("layer", "unit"), influence),
            "interaction": (("layer", "unit", "partner"), interaction),
        },
        {
            **essential_coords(target["neuroid_id"]),
            "layer": source["layer"].values,
            "fold": range(len(folds)),
            "unit": units,
            "partner": units,
        },
    )
