"""Assemblies: plain DataArrays with flat coordinates, aligned by id."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from mbench.core.errors import MbenchError, listing
from mbench.core.limits import check_shape, within_limit

DIMS = ("layer", "presentation", "neuroid")
IDENTIFYING = ("stimulus_id", "stimulus", "group", "fold", "subject", "neuroid_id")


def make_responses(
    values: ArrayLike,
    presentations: Mapping[str, Any] | pd.DataFrame,
    neuroids: Mapping[str, Any] | pd.DataFrame,
) -> xr.DataArray:
    """Responses as an assembly of (presentation, neuroid), for a `Dataset` or for `score`.

    Args:
        values: (presentation, neuroid). NaN is a missing response.
        presentations: A column for each coordinate of the rows. `stimulus`, the text, is needed;
            `stimulus_id`, `group`, `fold` and `subject` are understood.
        neuroids: Likewise for the targets, such as `neuroid_id` and `weight`. It may be empty.

    Example:
        mbench.make_responses([[1.5], [3.0]], {"stimulus": ["I lied.", "I stole."]}, {})
    """
    coords = _coords("presentation", presentations) | _coords("neuroid", neuroids)
    # Given to the constructor, the coordinates would be copied string by string.
    array = np.asarray(values)
    bare = xr.DataArray(
        array[:, None] if array.ndim == 1 else array, dims=("presentation", "neuroid")
    )
    return normalise(bare.assign_coords(coords))


def make_labels(labels: ArrayLike, presentations: Mapping[str, Any] | pd.DataFrame) -> xr.DataArray:
    """Class labels as an assembly along `presentation`, for a `Dataset`.

    Args:
        labels: One for each row.
        presentations: The rows' coordinates, as for `make_responses`.

    Example:
        mbench.make_labels([1, 0], {"stimulus": ["I lied.", "I helped."]})
    """
    return normalise(xr.DataArray(labels, _coords("presentation", presentations), "presentation"))


def make_activations(
    values: Any, stimuli: xr.DataArray, layers: Iterable[object] | None = None
) -> xr.DataArray:
    """Activations as a float32 assembly, for `Model.activations` or as a model in `score`.

    Args:
        values: An array or tensor of (layer, presentation, neuroid), in the order of `stimuli`.
        stimuli: The assembly whose texts these are.
        layers: The layers' names. By default they are numbered from 0, and layer 0 then counts
            as the embeddings, which the score leaves out if there are others.

    Example:
        mbench.make_activations(vectors[None], stimuli, layers=["glove"])
    """
    if hasattr(values, "detach"):  # NumPy has no bfloat16, so a tensor converts itself
        values = values.detach().cpu().float().numpy()
    values = np.asarray(values, dtype=np.float32)
    if values.ndim != 3 or not values.size or values.shape[1] != stimuli.sizes["presentation"]:
        raise MbenchError(
            f"Activations have the shape {values.shape}; expected (layers, "
            f"{stimuli.sizes['presentation']} stimuli, features)."
        )
    layers = [layers] if isinstance(layers, str) else layers
    names = [str(layer) for layer in (range(len(values)) if layers is None else layers)]
    coords = {"layer": names, **_coords("presentation", presentations_of(stimuli))}
    return xr.DataArray(values, coords, DIMS)


def flatten(assembly: xr.DataArray) -> xr.DataArray:
    """A plain DataArray in which the levels of any MultiIndex are ordinary coordinates."""
    plain = assembly if type(assembly) is xr.DataArray else xr.DataArray(assembly)
    stacked = [dim for dim in plain.dims if isinstance(plain.indexes.get(dim), pd.MultiIndex)]
    return plain.reset_index(stacked)


def normalise(assembly: xr.DataArray) -> xr.DataArray:
    """A checked target whose ids, texts and groups are strings. Ids and groups default to texts."""
    assembly = flatten(assembly)
    if "stimulus" not in assembly.coords or assembly["stimulus"].dims != ("presentation",):
        raise MbenchError("The data has no coordinate `stimulus` (the text) on `presentation`.")
    if assembly.size == 0:
        raise MbenchError("The data is empty: it needs stimuli and at least one target.")
    check_shape(assembly.sizes["presentation"], assembly.sizes.get("neuroid", 1), "The data")
    for name in IDENTIFYING:
        if name in assembly.coords and assembly[name].ndim == 1:
            assembly = assembly.assign_coords({name: _as_strings(assembly[name])})
        else:
            assembly = assembly.drop_vars(name, errors="ignore")
    texts = [unicodedata.normalize("NFC", text) for text in assembly["stimulus"].values]
    assembly = assembly.assign_coords(stimulus=("presentation", np.array(texts, dtype=object)))
    absent = [name for name in ("stimulus_id", "group") if name not in assembly.coords]
    assembly = assembly.assign_coords(dict.fromkeys(absent, assembly["stimulus"].variable))
    _check_stimuli(presentations_of(assembly))
    return _with_neuroid_ids(assembly) if "neuroid" in assembly.dims else assembly


def essential_coords(assembly: xr.DataArray | xr.Dataset) -> dict[str, xr.Variable]:
    """Those that mbench itself reads. Users' other coordinates may have any name and type."""
    names = ("layer", "weight", *IDENTIFYING)
    return {name: assembly[name].variable for name in names if name in assembly.coords}


def target_weights(target: xr.DataArray) -> np.ndarray:
    """Each neuroid's share of the score."""
    weights = (
        target["weight"].values if "weight" in target.coords else np.ones(target.sizes["neuroid"])
    )
    return weights / weights.sum()


def presentations_of(assembly: xr.DataArray) -> pd.DataFrame:
    along = {k: v.values for k, v in assembly.coords.items() if v.dims == ("presentation",)}
    return pd.DataFrame(along)


def stimuli_of(assembly: xr.DataArray) -> xr.DataArray:
    """Each stimulus once, sorted by id, with every coordinate that has one value a stimulus."""
    along = {
        k: v.values for k, v in assembly.coords.variables.items() if v.dims == ("presentation",)
    }
    stimuli, _ = pd.factorize(along["stimulus_id"], sort=True)
    first = np.unique(stimuli, return_index=True)[1]
    coords = {
        name: ("presentation", values[first])
        for name, values in along.items()
        if ((codes := pd.factorize(values)[0]) == codes[first][stimuli]).all()
    }
    texts = along["stimulus"][first].astype(object)
    return xr.DataArray(texts, dims="presentation").assign_coords(coords)


def align(source: xr.DataArray, target: xr.DataArray) -> xr.DataArray:
    """The rows of `source` in the order of the ids of `target`."""
    if "stimulus_id" not in source.coords:
        raise MbenchError("The model's output has no `stimulus_id`; use mbench.make_activations.")
    ids, wanted = pd.Index(source["stimulus_id"].values).astype(str), target["stimulus_id"].values
    if ids.has_duplicates:
        raise MbenchError(f"The model's output repeats the ids {listing(ids[ids.duplicated()])}.")
    rows = ids.get_indexer(wanted)
    if (rows < 0).any():
        raise MbenchError(f"The model's output lacks the ids {listing(wanted[rows < 0])}.")
    if not np.array_equal(rows, np.arange(len(ids))):
        source = source.isel(presentation=rows)
    if "stimulus" in source.coords:
        differs = source["stimulus"].values != target["stimulus"].values
        if differs.any():
            raise MbenchError(
                f"Model and benchmark have different texts for the ids {listing(wanted[differs])}."
            )
    return source


def join_rows(parts: list[xr.DataArray]) -> xr.DataArray:
    """Assemblies one below the other, with the coordinates that they all have."""
    common = set.intersection(*(set(part.coords) for part in parts))
    parts = [part.drop_vars(set(part.coords) - common) for part in parts]
    return xr.concat(parts, "presentation", coords="minimal", compat="equals", join="exact")


def layer_positions(available: Sequence[str], wanted: Sequence[str] | None) -> list[int]:
    """Where the wanted layers are, in the model's order."""
    names = {available[-1] if name == "last" else name for name in wanted or available}
    if unknown := sorted(names - set(available)):
        raise MbenchError(
            f"The model has no layer {listing(unknown)}. Its layers are {listing(available, 50)}."
        )
    return [position for position, name in enumerate(available) if name in names]


def as_strings(values: np.ndarray | pd.Series) -> np.ndarray:
    """An array of objects, in which what is missing is empty."""
    codes, distinct = pd.factorize(values)
    strings = [value.decode() if isinstance(value, bytes) else str(value) for value in distinct]
    return np.array([*strings, ""], object)[codes]


def _coords(dim: str, table: Mapping[str, Any] | pd.DataFrame) -> dict[str, Any]:
    return {str(name): (dim, pd.Series(column).to_numpy()) for name, column in table.items()}


def _as_strings(coord: xr.DataArray) -> xr.Variable:
    strings = as_strings(coord.values)
    if blank := [row for row, string in enumerate(strings, 1) if not string.strip()]:
        raise MbenchError(f"`{coord.name}` is empty for {coord.dims[0]} {listing(blank)}.")
    return xr.Variable(coord.dims, strings)


def _check_stimuli(table: pd.DataFrame) -> None:
    for column, what in (("stimulus", "text"), ("group", "group")):
        counts = table.groupby("stimulus_id")[column].nunique()
        if (counts > 1).any():
            first = table[column][table["stimulus_id"] == counts.idxmax()].unique()
            raise MbenchError(
                f"These stimuli have more than one {what}: {listing(counts.index[counts > 1])}, "
                f"such as {first[0][:200]!r} and {first[1][:200]!r}."
            )
    within_limit("stimuli", len(counts), "The data")
    longest = table["stimulus"].str.len().max()
    within_limit("characters in a text", longest, "The data", "Split it into several stimuli.")


def _with_neuroid_ids(assembly: xr.DataArray) -> xr.DataArray:
    if "neuroid_id" not in assembly.coords:
        assembly = assembly.assign_coords(neuroid_id=_as_strings(assembly["neuroid"]))
    ids = pd.Index(assembly["neuroid_id"].values)
    if ids.has_duplicates:
        raise MbenchError(
            f"Targets need distinct ids, but {listing(ids[ids.duplicated()])} repeat."
        )
    if "weight" in assembly.coords:
        weights = assembly["weight"].values
        numeric = assembly["weight"].dims == ("neuroid",) and weights.dtype.kind in "biuf"
        if not (numeric and np.isfinite(weights).all() and weights.min() >= 0 < weights.max()):
            raise MbenchError("`weight` needs a number of 0 or more a neuroid, and not all 0.")
    return assembly.transpose("presentation", "neuroid")
