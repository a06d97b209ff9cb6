"""From a metric's scores by fold and neuroid to one figure a layer, and one in all."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from mbench.core.assemblies import essential_coords, target_weights
from mbench.core.errors import MbenchError
from mbench.core.protocols import Protocol

EMBEDDINGS = "0"


def checked(outcome: xr.Dataset) -> xr.Dataset:
    """The part of a metric's outcome that is stored."""
    if "score" not in outcome or not {"layer", "fold"} <= set(outcome["score"].dims):
        raise MbenchError("A metric must return a variable `score` with layer and fold.")
    if not np.isfinite(outcome["score"].values).all():
        raise MbenchError("The metric returned scores that are not finite.")
    outcome = outcome.drop_dims("presentation", errors="ignore")
    return outcome.drop_vars(set(outcome.coords) - {*essential_coords(outcome), *outcome.dims})


def stack(outcomes: Sequence[xr.Dataset], dim: str, labels: Sequence[object]) -> xr.Dataset:
    """Along a new dimension. A figure that one of them lacks is NaN there."""
    if "neuroid_id" not in outcomes[0].coords:
        return xr.concat(outcomes, dim, join="outer").assign_coords({dim: list(labels)})
    by_id = [outcome.swap_dims(neuroid="neuroid_id") for outcome in outcomes]
    about = [outcome["neuroid_id"].to_dataset(name="_").drop_vars("_") for outcome in by_id]
    coords = xr.concat(about, "neuroid_id").drop_duplicates("neuroid_id")
    filled = [outcome.reset_coords(drop=True).reindex_like(coords) for outcome in by_id]
    joined = xr.concat(filled, dim, join="outer").assign_coords(coords.coords)
    return joined.assign_coords({dim: list(labels)}).swap_dims(neuroid_id="neuroid")


def by_layer(figures: xr.DataArray, protocol: Protocol) -> dict[str, float]:
    """Over neuroids as the protocol says, by their weights if that is the mean; then over folds."""
    if "neuroid" in figures.dims and protocol.over_targets == "median":
        figures = figures.median("neuroid")
    elif "neuroid" in figures.dims:
        figures = figures.dot(xr.DataArray(target_weights(figures), dims="neuroid"))
    figures = figures.mean([dim for dim in figures.dims if dim != "layer"])
    return dict(zip(map(str, figures["layer"].values), figures.values.tolist(), strict=True))


def headline_layers(layers: Sequence[str], asked_for: bool) -> list[str]:
    """The layers that the score averages: those asked for, or else all above the embeddings."""
    return [layer for layer in layers if asked_for or layer != EMBEDDINGS] or list(layers)
