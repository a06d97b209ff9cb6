"""Asking a model for its activations or its answers, and checking what it returns."""

import numpy as np
import xarray as xr

from mbench.core.assemblies import align, flatten, join_rows, layer_positions, stimuli_of
from mbench.core.contracts import Dataset, Extraction, Model
from mbench.core.errors import MbenchError, listing


def answers(model: Model, dataset: Dataset, task: str, extraction: Extraction) -> xr.DataArray:
    """The labels that the model's own head gives, as the one layer "head"."""
    labels = model.predictions(_stimuli(dataset.target), task, extraction)
    return labels.expand_dims(layer=["head"])


def activations(model: Model, dataset: Dataset, extraction: Extraction) -> xr.DataArray:
    """Activations for every stimulus. A training split runs apart, so that it is cached apart."""
    if dataset.train is not None and model.needs_all_texts:
        return _activations(model, join_rows([dataset.train, dataset.target]), extraction)
    tested = _activations(model, dataset.target, extraction)
    notes = list(tested.attrs.get("notes", []))
    if dataset.train is None:
        return tested.assign_attrs(notes=notes)
    train = _activations(model, dataset.train, extraction)
    notes += [f"Training split: {note}" for note in train.attrs.get("notes", [])]
    return join_rows([train, tested]).assign_attrs(tested.attrs, notes=notes)


def _stimuli(target: xr.DataArray) -> xr.DataArray:
    return stimuli_of(target.drop_vars("fold", errors="ignore"))


def _activations(model: Model, target: xr.DataArray, extraction: Extraction) -> xr.DataArray:
    stimuli = _stimuli(target)
    output = model.activations(stimuli, extraction)
    dims = ("layer", "presentation", "neuroid")
    if not isinstance(output, xr.DataArray) or set(output.dims) != set(dims):
        raise MbenchError(
            f"The model {model.name} must return an assembly of {dims}; "
            "mbench.make_activations makes one from an array or tensor."
        )
    names = [str(layer) for layer in output["layer"].values]
    output = flatten(output).transpose(*dims).assign_coords(layer=names)
    if extraction.layers and (model.has_tokens or len(names) > 1):
        output = output.isel(layer=layer_positions(names, extraction.layers))
    output = align(output, stimuli)
    if not (finite := np.isfinite(output.values).all(axis=(0, 2))).all():
        raise MbenchError(
            f"The model {model.name} gave NaN or infinite activations for "
            f"{listing(stimuli['stimulus_id'].values[~finite])}. Check its weights."
        )
    if output.sizes["neuroid"] > 1 and (output.values == output.values[:, :1]).all():
        note = "The model gives every text the same activations, so it can predict nothing."
        return output.assign_attrs(notes=[*output.attrs.get("notes", []), note])
    return output
