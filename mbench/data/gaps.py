"""Missing responses: a few of them cost some stimuli, and never a whole target."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.errors import listing
from mbench.core.protocols import Split

MAX_MISSING = 0.15  # of a target's values; one that lacks more is the metric's to leave out
MAX_GAPS_IN_A_ROW = 0.25  # of the targets


def without_sparse_rows(target: xr.DataArray) -> tuple[xr.DataArray, list[str]]:
    """Without the stimuli that lack a good part of the targets."""
    gaps, mendable = _gaps(target)
    sparse = gaps[:, mendable].sum(axis=1) >= max(1, MAX_GAPS_IN_A_ROW * mendable.sum())
    if not sparse.any():
        return target, []
    lacking = target["neuroid_id"].values[gaps[sparse].any(axis=0) & mendable]
    note = f"{sparse.sum():,} stimuli are left out, having no value for {listing(lacking, 3)}."
    return target.isel(presentation=~sparse), [note]


def with_gaps_filled(
    target: xr.DataArray, splits: Sequence[Split]
) -> tuple[xr.DataArray, list[str]]:
    """Each gap takes its target's mean in that fold, which says nothing about any other fold."""
    gaps, mendable = _gaps(target)
    if not (columns := mendable & gaps.any(axis=0)).any():
        return target, []
    own = pd.DataFrame(target.values[:, columns]).mask(gaps[:, columns])
    values, folds = target.values.copy(), np.full(len(target), -1)
    for number, split in enumerate(splits):
        folds[split.test] = number
    values[:, columns] = np.where(gaps[:, columns], own.groupby(folds).transform("mean"), own)
    note = (
        f"{gaps[:, columns].sum():,} missing value(s) take their target's mean in their fold: "
        f"in {listing(target['neuroid_id'].values[columns], 3)}."
    )
    return target.copy(data=values), [note]


def _gaps(target: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """Which values are missing, and which targets lack only a few."""
    if "neuroid" not in target.dims:
        return np.zeros((len(target), 0), bool), np.zeros(0, bool)
    gaps = ~np.isfinite(target.values)
    return gaps, gaps.mean(axis=0) <= MAX_MISSING
