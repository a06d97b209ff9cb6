"""Reading precomputed activations, and finding each stimulus's row in them."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import DIMS, flatten
from mbench.core.errors import MbenchError, listing, one_line
from mbench.core.limits import within_limit
from mbench.data.columns import ID_COLUMNS, LABEL_COLUMNS, TEXT_COLUMNS, named_like_texts, present
from mbench.data.formats import NETCDF, TABLES, suffix_of
from mbench.data.netcdf import load_assembly
from mbench.data.numbers import numeric_share, to_numbers
from mbench.data.tables import named_columns, read_table


def read_activations(data: Path | xr.DataArray) -> xr.DataArray:
    """(layer, presentation, neuroid), with the texts, their ids or both."""
    if not isinstance(data, Path):
        return _from_assembly(data, "The array")
    if data.suffix.lower() in NETCDF:
        return _from_assembly(load_assembly(data), data)
    return _from_assembly(_table(data) if suffix_of(data) in TABLES else _npz(data), data)


def rows_for(
    stored: xr.DataArray, stimuli: xr.DataArray, name: str, what: str
) -> tuple[np.ndarray, str]:
    """The row of each stimulus, and what it was found by: all that the file has, or the text."""
    keys = [key for key in ("stimulus_id", "stimulus") if key in stored.coords]
    for by in (keys, keys[-1:]):
        have, wanted = (
            pd.MultiIndex.from_arrays([_plain(one[key]) for key in by]) for one in (stored, stimuli)
        )
        if (found := wanted.isin(have)).all():
            break
    else:
        lacking = listing((repr(key[-1][:80]) for key in wanted[~found]), 3)
        raise MbenchError(
            f"{name} has no {what} for {lacking}; its first row is for {have[0][-1][:80]!r}. "
            "`mbench data stimuli BENCHMARK` lists what is needed."
        )
    first = np.flatnonzero(~have.duplicated())
    again, twins = (
        np.flatnonzero(have.duplicated()),
        have[first].get_indexer(have[have.duplicated()]),
    )
    rounding = 1e-3 if stored.dtype.kind == "f" else 0
    if not np.allclose(stored.values[:, again], stored.values[:, first[twins]], rounding, rounding):
        raise MbenchError(
            f"{name} has different {what} for one `{by[-1]}`. Average any repeated samples, or "
            "give each row the `stimulus_id` that `mbench data stimuli BENCHMARK` lists."
        )
    return first[have[first].get_indexer(wanted)], " and ".join(by)


def _keys(names: Iterable[str]) -> dict[str, str]:
    """Which of the names are the text's and the id's."""
    names = list(names)
    found = {
        "stimulus": named_like_texts(names) or present(names, ["word"]),
        "stimulus_id": present(names, ID_COLUMNS),
    }
    return {key: own[0] for key, own in found.items() if own}


def _plain(coord: xr.DataArray) -> list[str]:
    texts = (value.decode() if isinstance(value, bytes) else str(value) for value in coord.values)
    return [unicodedata.normalize("NFC", text).strip() for text in texts]


def _from_assembly(array: xr.DataArray, origin: object) -> xr.DataArray:
    array = flatten(array)
    array = array.squeeze(
        [d for d in array.dims if d not in DIMS and array.sizes[d] == 1], drop=True
    )
    if "layer" in array.coords and array["layer"].dims == ("neuroid",):  # as Brain-Score has it
        layers = array["layer"].values
        parts = {name: array.isel(neuroid=layers == name) for name in pd.unique(layers)}
        array = _stacked(
            {k: v.transpose(*DIMS[1:]).values for k, v in parts.items()}, origin
        ).assign_coords(
            {k: v.variable for k, v in array.coords.items() if v.dims == ("presentation",)}
        )
    if array.dims == ("presentation",):
        array = array.expand_dims("neuroid")
    if "layer" not in array.dims:
        array = array.drop_vars("layer", errors="ignore").expand_dims(layer=["features"])
    along = [str(name) for name, coord in array.coords.items() if coord.dims == ("presentation",)]
    keys = {key: array[name].variable for key, name in _keys(along).items()}
    if set(array.dims) != set(DIMS) or array.dtype.kind not in "biuf" or not keys:
        raise MbenchError(
            f"{origin} must hold numbers along presentation, neuroid and optionally layer, with "
            f"`stimulus` (the text) or `stimulus_id` on presentation. It has {array.dtype} along "
            f"{listing(array.dims)}, with {listing(array.coords) or 'no coordinates'}."
        )
    return xr.DataArray(
        array.transpose(*DIMS).values,
        {"layer": array["layer"].values, **keys},
        DIMS,
        attrs=array.attrs,
    )


def keyed_table(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The columns that are no text or id, and the texts and ids as coordinates."""
    table = read_table(path, [*TEXT_COLUMNS, *ID_COLUMNS], keys_needed=False)
    table = table.loc[:, (table.columns != "")]
    if table.empty or not _keys(table):
        raise MbenchError(
            f"{path} needs rows, and a column of texts named {listing(TEXT_COLUMNS)} or of ids "
            f"named {listing(ID_COLUMNS)}. It has {listing(table)}."
        )
    keys = named_columns(table, _keys(table).values(), path)
    coords = {name: ("presentation", column.to_numpy()) for name, column in keys.items()}
    return table.drop(
        columns=[*{*_keys(table).values(), *named_like_texts(table), *present(table, ID_COLUMNS)}]
    ), coords


def _table(path: Path) -> xr.DataArray:
    others, coords = keyed_table(path)
    numeric = others.columns[[numeric_share(column) > 0 for _, column in others.items()]]
    # Beside numbered features, a column with a name of its own is likely to be the very answer.
    numbered = numeric[numeric.str.contains(r"\d$")]
    names = (
        numbered
        if len(numbered) > len(numeric) / 2
        else numeric.drop(present(numeric, LABEL_COLUMNS))
    )
    hint = " If it holds answers, add --option readout=answer." if len(names) < 2 else ""
    if names.empty:
        raise MbenchError(f"{path} has no columns of activations.{hint}")
    note = f"Features: {listing(names, 12)}.{hint}"
    return xr.DataArray(
        to_numbers(others[names], path), coords, DIMS[1:], attrs={"mbench_notes": note}
    )


def _npz(path: Path) -> xr.DataArray:
    """Texts or ids under their names; every other array is a layer, or one array is all layers."""
    if path.suffix.lower() == ".npy":
        raise MbenchError(
            f"{path} does not say which row is which text. Save it with "
            "numpy.savez(FILE, stimulus=texts, activations=array)."
        )
    try:
        with ZipFile(path) as archive:
            within_limit("values", sum(one.file_size for one in archive.infolist()) // 4, path)
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive}
        rows = [name for name, array in arrays.items() if array.ndim == 1]
        keys = {name: ("presentation", arrays.pop(name)) for name in rows}
        if len(arrays) == 1 and (only := next(iter(arrays.values()))).ndim == 3:
            arrays = {str(number): layer for number, layer in enumerate(only)}
        return _stacked(arrays, path).assign_coords(keys)
    except MbenchError:
        raise
    except Exception as error:  # a damaged archive can raise almost anything
        raise MbenchError(
            f"Cannot read {path} ({one_line(error)}). It needs one text for each row, as an array "
            "of str (not of objects), and arrays of (texts, features) or (layers, texts, features)."
        ) from error


def _stacked(layers: dict[str, np.ndarray], origin: object) -> xr.DataArray:
    shapes = {name: layer.shape for name, layer in layers.items()}
    if len(set(shapes.values())) != 1 or any(len(shape) != 2 for shape in shapes.values()):
        found = listing(f"{name} {shape}" for name, shape in shapes.items()) or "none"
        raise MbenchError(f"{origin} needs layers of one shape (texts, features); it has {found}.")
    return xr.DataArray(np.stack(list(layers.values())), {"layer": list(layers)}, DIMS)
