"""A benchmark's training data as one head's objective, with validation groups set aside."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import xarray as xr

from mbench.core.assemblies import target_weights
from mbench.core.benchmark import Benchmark, Dataset
from mbench.core.errors import MbenchError
from mbench.core.protocols import Split, Splitter
from mbench.core.records import Seen
from mbench.core.training import Validation
from mbench.data import folds
from mbench.data.leakage import seen_responses, seen_rows, seen_texts
from mbench.data.splitters import GroupFolds, deal_folds
from mbench.data.splitting import average_subjects, remove_offsets, splitter_for
from mbench.data.stories.context import latest_windows
from mbench.data.stories.stretches import without_drift

MIN_GROUPS = 5
MIN_FOLDS = 4
MANY_GROUPS = 1000


@dataclass(frozen=True)
class Objective:
    head: str
    texts: list[str]
    values: np.ndarray  # (rows, outputs): one-hot classes, or standardised responses
    weights: np.ndarray  # (rows, outputs): each response's share of its row's loss; 0 if missing
    split: Split  # its `test` rows are for validation
    seen: Seen
    classes: list[object] | None = None
    targets: list[str] | None = None
    mean: np.ndarray | float = 0
    scale: np.ndarray | float = 1

    def validation(self, losses: np.ndarray, errors: np.ndarray) -> Validation:
        """Judge the validation errors against always giving the training rows' usual answer."""
        values = self.values[self.split.test]
        if self.classes:
            baseline = 1 - values[:, self.values[self.split.train].sum(axis=0).argmax()]
            measure, value, chance = "accuracy", 1 - errors.mean(), 1 - baseline.mean()
        else:
            baseline = (values**2 * self.weights[self.split.test]).sum(axis=1)
            measure, value, chance = "R²", 1 - errors.sum() / max(baseline.sum(), 1e-12), 0
        gains = baseline - errors
        above = len(gains) > 1 and gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains))
        return Validation(measure, float(value), float(chance), float(losses.mean()), bool(above))


def make_objective(benchmark: Benchmark, dataset: Dataset, half: int) -> Objective:
    """From the training split, or else from one half of the folds; the rest is kept for scoring."""
    dataset = folds.checked(dataset)
    cross_validated = dataset.train is None
    trials, _ = folds.join_groups_sharing_texts(
        dataset.target if dataset.train is None else dataset.train
    )
    own = _half_of(trials, half, dataset.splitter) if cross_validated else trials
    if dataset.design and dataset.design.drift:
        own = without_drift(own, dataset.design.drift)
    rows = average_subjects(remove_offsets(own, dataset.offsets)[0])
    seen = seen_rows(rows)
    if dataset.design:
        heard = latest_windows(dataset, rows)
        rows = rows.assign_coords(stimulus=("presentation", heard))[heard != ""]

    texts, groups = rows["stimulus"].values.tolist(), rows["group"].values.tolist()
    if (n_groups := len(set(groups))) < MIN_GROUPS:
        raise MbenchError(
            f"{benchmark.name} leaves {n_groups} groups to train on; at least {MIN_GROUPS} are "
            "needed. Of a cross-validated benchmark, only half is trained on."
        )
    split = deal_folds(groups, 10 if n_groups >= MANY_GROUPS else MIN_GROUPS)[0]
    seen |= seen_texts((), groups if cross_validated else (), benchmark.family)
    if benchmark.family is None:
        seen |= seen_responses(trials, trials["group"].isin(groups).values)
    if benchmark.kind == "responses":
        return _regression(benchmark.name, rows, split, seen)
    classes, codes = np.unique(rows.values, return_inverse=True)
    if len(set(codes[split.train])) < 2:
        raise MbenchError(f"The training rows of {benchmark.name} all have one label.")
    one_hot = np.eye(len(classes))[codes]
    return Objective(
        benchmark.task, texts, one_hot, np.ones_like(one_hot), split, seen, classes.tolist()
    )


def _half_of(trials: xr.DataArray, half: int, splitter: Splitter | None) -> xr.DataArray:
    """The rows that every fold of the other half may be fitted on."""
    splits = (splitter or splitter_for(trials, GroupFolds())).split(trials)
    if "fold" in trials.coords and len(splits) < MIN_FOLDS:
        raise MbenchError(
            f"Half of the folds are kept for scoring, so tuning needs {MIN_FOLDS}, and the data "
            f"have {len(splits)}. For a table, add --option fold=none."
        )
    middle = max(1, len(splits) // 2)
    others = splits[:middle] if half else splits[middle:]
    return trials.isel(presentation=reduce(np.intersect1d, (split.train for split in others)))


def _regression(head: str, rows: xr.DataArray, split: Split, seen: Seen) -> Objective:
    values = np.ma.masked_invalid(rows.values.astype(float))
    usable = np.ma.filled(np.ma.ptp(values[split.train], axis=0) > 0, False)
    if not usable.any():
        raise MbenchError(f"No target of {head} varies over its training rows.")
    rows, values = rows.isel(neuroid=usable), values[:, usable]
    mean, scale = values[split.train].mean(axis=0).data, values[split.train].std(axis=0).data
    return Objective(
        head,
        rows["stimulus"].values.tolist(),
        ((values - mean) / scale).filled(0),
        ~np.ma.getmaskarray(values) * target_weights(rows),
        split,
        seen,
        targets=rows["neuroid_id"].values.tolist(),
        mean=mean,
        scale=scale,
    )
