"""Cross-validated ridge from every layer to every target, shared out over the cores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from mbench.core.errors import MbenchError
from mbench.core.protocols import Split
from mbench.ridge.fold import WORKING_DTYPE, Fold, FoldResult, Problem
from mbench.ridge.partition import partition
from mbench.runtime.parallel import WORKING_BYTES, chunks, column_chunks, run_on_cores
from mbench.stats.estimates import MAX_UNITS, membership

# Small layers are stacked up to this many values, or threads would mostly wait for Python.
STACKED_VALUES = 2**19


@dataclass(frozen=True)
class RidgeScores:
    """What `cross_validate_ridge` finds.

    Attributes:
        r: (layer, fold, target). Pearson's r between the test rows and their predictions.
        r2: (layer, fold, target). The out-of-sample R².
        training_error: (layer, fold). The left-out error within the training rows.
        units: The sorted names of the units.
        influence: (layer, unit), for the weighted mean of `r`, as an `Estimate` has it.
        interaction: (layer, unit, unit), likewise.
        partition: (layer, 3). The R² of the controls, the layer and both; None without controls.
        controls: The same figures for each control, as one layer.
        predictions: (layer, row, target), for the test rows of each split in turn, if asked for.
        beyond_influence: (layer, unit), for the R² of both less that of the controls.
    """

    r: np.ndarray
    r2: np.ndarray
    training_error: np.ndarray
    units: np.ndarray
    influence: np.ndarray
    interaction: np.ndarray
    partition: np.ndarray | None = None
    controls: Sequence[RidgeScores] = ()
    predictions: np.ndarray | None = None
    beyond_influence: np.ndarray | None = None


def cross_validate_ridge(
    features: np.ndarray,
    responses: np.ndarray,
    splits: Sequence[Split],
    penalties: Sequence[float],
    *,
    groups: np.ndarray | None = None,
    units: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    controls: Sequence[np.ndarray] = (),
    predictions: bool = False,
    memory: int = WORKING_BYTES,
    update: Callable[..., None] = lambda **_: None,
) -> RidgeScores:
    """Predict every target from every layer, with the engine behind `ridge-pearson`.

    Both sides are standardised on each split's training rows. Each target takes the penalty with
    the least error when one training group at a time is left out.

    Args:
        features: (layer, row, feature).
        responses: (row, target), with no missing values.
        splits: For each fold, the numbers of its training rows and of its test rows.
        penalties: The candidates. They are multiplied by the number of features.
        groups: (row). Rows that are left out together. By default each row is a group.
        units: (row). The sample for `influence`. By default the groups, pooled if they are many.
        weights: (target). Each target's share in `influence` and `training_error`.
        controls: Other features, each (row, feature), to fit in the same folds.
        predictions: Whether to keep the held-out predictions.
        memory: Roughly the most bytes to work in, beside the inputs.
        update: Called with `total=` and then `advance=1`, for a progress bar.

    Example:
        splits = sklearn.model_selection.KFold(6).split(responses)
        found = mbench.cross_validate_ridge(features, responses, list(splits), [0.1, 1, 10])
        found.r.mean(axis=(1, 2))  # a score for each layer
    """
    if (features.ndim, responses.ndim) != (3, 2) or features.shape[1] != len(responses):
        raise MbenchError(
            "Expected features (layer, row, feature) and responses (row, target); got "
            f"{features.shape} and {responses.shape}."
        )
    groups = np.arange(len(responses)) if groups is None else np.asarray(groups)
    if units is None:
        units = np.unique(groups, return_inverse=True)[1] % MAX_UNITS
    names, by_unit = membership(np.asarray(units))
    shares = np.ones(responses.shape[1]) if weights is None else np.asarray(weights, float)
    problem = Problem(
        responses,
        groups,
        by_unit.astype(WORKING_DTYPE),
        shares / shares.sum(),
        np.array(penalties),
        predictions,
    )
    baselines = [control[None] for control in controls]
    batches, bytes_each = _batches(features, baselines, problem, memory)
    jobs = run_on_cores(
        lambda split, batch: Fold(problem, Split(*split)).fit(baselines, batch),
        list(product(splits, batches)),
        bytes_each,
        memory=memory,
        update=update,
    )
    folds = [jobs[own] for own in chunks(len(jobs), len(batches))]
    fitted = [[stack for batch in fold for stack in batch[len(controls) :]] for fold in folds]
    if not controls:
        return _scores(fitted, names)
    parts, beyond = partition(_gathered(fitted, "products"))
    return replace(
        _scores(fitted, names),
        partition=parts,
        beyond_influence=beyond,
        controls=[_scores([[fold[0][n]] for fold in folds], names) for n in range(len(controls))],
    )


def _batches(
    layers: np.ndarray, baselines: list[np.ndarray], problem: Problem, memory: int
) -> tuple[list[list[np.ndarray]], int]:
    """The layers in stacks, as many of those as a fold takes at once, and the memory for that."""
    height = max(1, STACKED_VALUES // max(layers[0].size, problem.responses.size))
    stacks = [layers[some] for some in chunks(len(layers), height)]
    sizes = np.unique(problem.groups, return_counts=True)[1]
    each_ridge = 4 * height * (layers[0].size + len(problem.penalties) * int(sizes @ sizes))
    decomposing = 30 * max(features.size for features in (stacks[0], *baselines))
    if len(column_chunks(problem.responses.shape)) == 1:
        return [stacks], decomposing + each_ridge
    # A fold keeps its ridges while it goes through several chunks of targets.
    at_once = min(len(stacks), max(1, memory // 2 // each_ridge))
    batches = [stacks[some] for some in chunks(len(stacks), at_once)]
    return batches, decomposing + each_ridge * (at_once + len(baselines))


def _gathered(folds: list[list[FoldResult]], name: str) -> np.ndarray:
    """(layer, fold, ...)"""
    return np.stack(
        [np.concatenate([getattr(one, name) for one in fold]) for fold in folds], axis=1
    )


def _scores(folds: list[list[FoldResult]], units: np.ndarray) -> RidgeScores:
    interaction = _gathered(folds, "interaction").mean(axis=1)
    influence = _gathered(folds, "influence").mean(axis=1) + interaction.sum(axis=1)
    r, r2, errors = (_gathered(folds, name) for name in ("score", "r2", "training_error"))
    found = RidgeScores(r, r2, errors, units, influence, interaction)
    if folds[0][0].predicted is None:
        return found
    by_fold = [_gathered([fold], "predicted")[:, 0] for fold in folds]
    return replace(found, predictions=np.concatenate(by_fold, axis=1))
