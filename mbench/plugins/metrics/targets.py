"""Which targets can be scored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mbench.core.errors import MbenchError, listing

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr


def usable_targets(
    target: xr.DataArray, folds: Sequence[np.ndarray]
) -> tuple[xr.DataArray, list[str]]:
    """Those that are complete, and vary within each of `folds`; with notes on the rest."""
    import numpy as np

    values, ids = target.values, target["neuroid_id"].values
    finite = np.isfinite(values)
    missing = ~finite.all(axis=0)
    parts = (values[rows] for rows in folds) if folds else [values]
    flat = np.any([(part == part[0]).all(axis=0) for part in parts], axis=0)
    gaps = target["stimulus_id"].values[~finite.all(axis=1)]
    where = "any stimulus" if not finite[:, missing].any() else listing(gaps, 3)
    flaws = {
        f"no finite value for {where}": missing,
        "a single value in a fold" if folds else "a single value": flat & ~missing,
    }
    notes = [
        f"{flawed.sum():,} of {len(ids):,} targets are not scored, having {flaw}: "
        f"{listing(ids[flawed])}."
        for flaw, flawed in flaws.items()
        if flawed.any()
    ]
    kept = ~(missing | flat)
    if "weight" in target.coords:
        kept &= target["weight"].values > 0
    if not kept.any():
        raise MbenchError(f"No target can be scored. {' '.join(notes)}")
    return target if kept.all() else target.isel(neuroid=kept), notes
