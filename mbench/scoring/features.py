"""Reading a model: checking what it returns, and caching that for any model with a fingerprint."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from mbench.core.assemblies import DIMS, align, flatten, join_rows, layer_positions, stimuli_of
from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError, listing
from mbench.core.features import Context, Extraction, Features
from mbench.core.model import Model
from mbench.core.options import as_json
from mbench.core.readout import Readout
from mbench.data.stories.context import windows
from mbench.store import cache
from mbench.store.code import code_digest
from mbench.store.digests import digest


@dataclass(frozen=True)
class Reader:
    """With `fresh`, nothing is taken from the cache."""

    readout: Readout
    model: Model
    extraction: Extraction
    task: str = ""
    fresh: bool = False

    def read(self, dataset: Dataset) -> Features:
        """For every stimulus. A training split is read apart, so that it is cached apart."""
        if dataset.stimuli is not None:
            return self._read_in_context(dataset.stimuli, dataset.context)
        together = self.model.needs_all_texts or self.readout.needs_all_texts
        if dataset.train is not None and together:
            return self._read(join_rows([dataset.train, dataset.target]))
        tested = self._read(dataset.target)
        if dataset.train is None:
            return tested
        train = self._read(dataset.train)
        notes = [*tested.notes, *(f"Training split: {note}" for note in train.notes)]
        return replace(tested, assembly=join_rows([train.assembly, tested.assembly]), notes=notes)

    def _read_in_context(self, stimuli: xr.DataArray, context: Context) -> Features:
        """A model that knows only whole texts reads each window as one."""
        shown = windows(stimuli, context)
        if self.model.reads_text_only and self.readout.reads_text_only:
            shown = shown.drop_vars(set(shown.coords) - {"stimulus_id", "stimulus", "part"})
        how = self.extraction.model_copy(update={"context": 1 if context == "none" else context})
        found = replace(self, extraction=how)._cached(shown)
        return self._on(stimuli, found, self._wanted_layers(found.assembly))

    def _read(self, target: xr.DataArray) -> Features:
        stimuli = stimuli_of(target.drop_vars("fold", errors="ignore"))
        if self.model.reads_text_only and self.readout.reads_text_only:
            texts, rows = np.unique(stimuli.values, return_inverse=True)
            coords = dict.fromkeys(("stimulus_id", "stimulus"), ("presentation", texts))
            found = self._cached(xr.DataArray(texts, coords, "presentation"))
            assembly = self._wanted_layers(found.assembly).isel(presentation=rows)
        else:
            found = self._cached(stimuli)
            assembly = self._wanted_layers(found.assembly)
        return self._on(stimuli, found, assembly)

    def _on(self, stimuli: xr.DataArray, found: Features, assembly: xr.DataArray) -> Features:
        found = replace(found, assembly=assembly.assign_coords(stimuli.coords.variables))
        return self._with_sound_values(found) if self.readout.gives == "features" else found

    def _cached(self, stimuli: xr.DataArray) -> Features:
        keys = self._keys(stimuli)
        for key in [] if self.fresh else keys:
            if entry := cache.load_array(key):
                values, about = entry
                return Features(_bare(values, about.pop("layers"), about.pop("neuroids")), **about)
        found = self._computed(stimuli)
        if keys:
            about = {k: v for k, v in vars(found).items() if k != "assembly"}
            about["layers"] = found.assembly["layer"].values.tolist()
            about["neuroids"] = _neuroids(found.assembly)
            cache.save_array(keys[0], found.assembly.values, about)
        return found

    def _keys(self, stimuli: xr.DataArray) -> list[str]:
        """That of what is asked for, then that of all layers; or none, if nothing is cached."""
        model, plugins = self.model, (self.model, self.readout)
        if not (weights := model.cache_key()):
            return []
        if not (code := code_digest(__name__, plugins=plugins, hooks=False)):
            return []
        shown = {name: coord.values.tolist() for name, coord in stimuli.coords.items()}
        options = [as_json(plugin.options, file=str) for plugin in plugins]
        identity = digest(
            weights, code, self.readout.name, self.task, options, shown, self.readout.provenance()
        )
        every_layer = self.extraction.model_copy(update={"layers": None})
        more = [every_layer] if self._is_plain and model.gives_all_layers else []
        return [digest(identity, how.model_dump()) for how in (self.extraction, *more)]

    @property
    def _is_plain(self) -> bool:
        """Whether the layers are the model's own."""
        return type(self.readout).read is Readout.read

    def _computed(self, stimuli: xr.DataArray) -> Features:
        """In the order of `stimuli`, with no coordinates on the stimuli."""
        found = Features.of(self.readout.read(self.model, stimuli, self.extraction, self.task))
        assembly, are_features = found.assembly, self.readout.gives == "features"
        has_layers = are_features or getattr(assembly, "ndim", 0) > 1
        dims = DIMS if has_layers else DIMS[1:2]
        if not isinstance(assembly, xr.DataArray) or set(assembly.dims) != set(dims):
            how = "mbench.make_activations" if has_layers else "stimuli.copy(data=labels)"
            raise MbenchError(
                f"Reading {self.model.name} must return an assembly of {dims}; {how} makes one."
            )
        layers = assembly["layer"].values if has_layers else [self.readout.name]
        assembly = align(flatten(assembly).transpose(*dims), stimuli)
        values, neuroids = assembly.values, _neuroids(assembly)
        bare = _bare(values if has_layers else values[None], list(map(str, layers)), neuroids)
        return replace(found, assembly=bare, notes=list(found.notes))

    def _wanted_layers(self, assembly: xr.DataArray) -> xr.DataArray:
        names, wanted = assembly["layer"].values.tolist(), self.extraction.layers
        applies = self._is_plain or set(wanted or ()) <= {*names, "last"}
        if (
            wanted
            and applies
            and self.readout.gives == "features"
            and (self.model.has_tokens or names[1:])
        ):
            return assembly.isel(layer=layer_positions(names, wanted))
        return assembly

    def _with_sound_values(self, found: Features) -> Features:
        values, ids = found.assembly.values, found.assembly["stimulus_id"].values
        if not (finite := np.isfinite(values.sum(axis=(0, 2), dtype=float))).all():
            raise MbenchError(
                f"The model {self.model.name} gave NaN or infinite activations for "
                f"{listing(ids[~finite])}. Check its weights."
            )
        if values.shape[2] > 1 and all((layer == layer[0]).all() for layer in values):
            note = "The model gives every text the same activations, so it can predict nothing."
            return replace(found, notes=[*found.notes, note])
        return found


def _neuroids(assembly: xr.DataArray) -> dict[str, list]:
    return {
        str(name): (coord if coord.dtype.kind in "biuf" else coord.astype(str)).values.tolist()
        for name, coord in assembly.coords.items()
        if coord.dims == ("neuroid",)
    }


def _bare(values: np.ndarray, layers: list[str], neuroids: dict[str, list]) -> xr.DataArray:
    coords = {name: ("neuroid", own) for name, own in neuroids.items()}
    return xr.DataArray(values, {"layer": layers, **coords}, DIMS[: values.ndim])
