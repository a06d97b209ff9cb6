"""From a metric's scores by fold and neuroid to one figure a layer, and one in all."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from mbench.core.errors import MbenchError

EMBEDDINGS = "0"


def gather(outcomes: Sequence[xr.Dataset], subjects: Sequence[str | None]) -> xr.Dataset:
    """One dataset, along `subject` if subjects were fitted apart."""
    for outcome in outcomes:
        if "score" not in outcome or not {"layer", "fold"} <= set(outcome["score"].dims):
            raise MbenchError("A metric must return a variable `score` with layer and fold.")
        if not np.isfinite(outcome["score"].values).all():
            raise MbenchError("The metric returned scores that are not finite.")
    if subjects[0] is None:
        return outcomes[0]
    if "neuroid_id" not in outcomes[0].coords:
        return xr.concat(outcomes, "subject").assign_coords(subject=list(subjects))
    # Subjects may differ in which neuroids were usable.
    by_id = [outcome.swap_dims(neuroid="neuroid_id") for outcome in outcomes]
    about = [outcome["neuroid_id"].to_dataset(name="_").drop_vars("_") for outcome in by_id]
    coords = xr.concat(about, "neuroid_id").drop_duplicates("neuroid_id")
    filled = [outcome.reset_coords(drop=True).reindex_like(coords) for outcome in by_id]
    joined = xr.concat(filled, "subject").assign_coords(coords.coords)
    return joined.assign_coords(subject=list(subjects)).swap_dims(neuroid_id="neuroid")


def by_layer(figures: xr.DataArray) -> dict[str, float]:
    """The mean over folds, then neuroids (by their weights), then subjects."""
    figures = figures.mean("fold")
    if "neuroid" in figures.dims:
        weighted = figures.weighted(figures["weight"]) if "weight" in figures.coords else figures
        figures = weighted.mean("neuroid")
    figures = figures.mean([dim for dim in figures.dims if dim != "layer"])
    return dict(zip(map(str, figures["layer"].values), figures.values.tolist(), strict=True))


def headline_layers(layers: Sequence[str], asked_for: bool) -> list[str]:
    """The layers that the score averages: those asked for, or else all above the embeddings."""
    return [layer for layer in layers if asked_for or layer != EMBEDDINGS] or list(layers)
