"""A user's assembly, as a dataset."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import flatten, normalise, presentations_of
from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError, listing, suggestion
from mbench.core.questions import asking_once
from mbench.data.user_data import imported
from mbench.data.user_data.columns import RANGE, Columns, columns_named
from mbench.data.user_data.design import find_design
from mbench.data.user_data.options import OwnDataOptions
from mbench.data.user_data.repeats import given_groups, refuse_unexplained
from mbench.data.user_data.roles import FOR_RUNNING_TEXT, Roles, refuse_options
from mbench.data.user_data.running import Responses
from mbench.data.user_data.samples import from_samples
from mbench.data.user_data.spellings import respell
from mbench.data.user_data.values import refuse_extremes, without_codes
from mbench.data.user_data.word_rows import from_words, word_column

DIMS = ("presentation", "neuroid")
SINGLE_PRECISION_FROM_BYTES = 2**31


def from_array(
    array: xr.DataArray, options: OwnDataOptions, origin: object = "The array"
) -> Dataset:
    array = imported.migrated(flatten(array))
    for condition in options.where or ():
        array = _where(array, *condition.partition("=")[::2], origin)
    words = imported.words_of(array)
    if is_series := options.words is not None or words is not None:
        array = _as_samples(array, options, origin)
    array = array.squeeze(
        [d for d in array.dims if d not in DIMS and array.sizes[d] == 1], drop=True
    )
    if set(array.dims) != set(DIMS) or array.dtype.kind not in "biuf":
        raise MbenchError(
            f"{origin} must hold numbers along `presentation` and `neuroid`; it has {array.dtype} "
            f"along {listing(array.dims)}. Rename them so, or pick from a third with "
            "--option where=COORDINATE=VALUE."
        )
    if array.dtype == np.float64 and array.nbytes > SINGLE_PRECISION_FROM_BYTES:
        array = array.astype(np.float32)
    array = _targets(array.transpose(*DIMS), options.targets)
    read = partial(_read_samples, array, words) if is_series else partial(_read, array)
    dataset = asking_once(partial(read, origin), imported.settled(array, options))
    notes = ["Targets are weighted."] if "weight" in array.coords else []
    notes += str(array.attrs.get("mbench_notes", "")).splitlines()
    simulated = str(array.attrs.get("simulated", "")).lower() in {"1", "true", "yes"}
    return replace(dataset, simulated=simulated, notes=[*dataset.notes, *notes])


def _as_samples(array: xr.DataArray, options: OwnDataOptions, origin: object) -> xr.DataArray:
    """Time, and any dimensions of subjects, stories and repeats, become the rows."""
    clock = options.time or "time"
    timed = array[clock].dims if clock in array.coords else (clock, DIMS[0])
    named = ("subject", "story", "repeat", "run", options.subject, options.story, options.repeat)
    rows = [dim for dim in dict.fromkeys([*named, *timed]) if dim in array.dims]
    others = [dim for dim in array.dims if dim not in rows]
    if not set(timed) & set(rows) or len(others) > 1:
        raise MbenchError(
            f"{origin} needs a dimension or coordinate `time`, and one dimension of targets. It "
            f"may also have `subject`, `story` and `repeat`; it has {listing(array.dims)}."
        )
    if rows != [DIMS[0]]:
        array = (
            flatten(array.stack(row=rows)).drop_vars(DIMS[0], errors="ignore").rename(row=DIMS[0])
        )
    if not others:
        return array.expand_dims(DIMS[1])
    if "neuroid_id" not in array.coords:
        array = array.assign_coords(neuroid_id=array[others[0]].variable.to_base_variable())
    return array.swap_dims({others[0]: DIMS[1]}) if others != [DIMS[1]] else array


def _rows_of(array: xr.DataArray) -> pd.DataFrame:
    return presentations_of(array).rename(columns=str).reindex(range(len(array)))


def _responses(array: xr.DataArray, options: OwnDataOptions, _: Roles) -> Responses:
    about = {k: v.values for k, v in array.coords.items() if v.dims == (DIMS[1],) and k != DIMS[1]}
    neuroids = pd.DataFrame({**about, "neuroid_id": _neuroid_ids(array)})
    return Responses(without_codes(array.values, options), _rows_of(array), neuroids, [])


def _read_samples(
    array: xr.DataArray, words: pd.DataFrame | None, origin: object, options: OwnDataOptions
) -> Dataset:
    find = partial(_responses, array, options)
    return from_samples(_rows_of(array), words, find, options, origin)


def _read(array: xr.DataArray, origin: object, options: OwnDataOptions) -> Dataset:
    table = _rows_of(array).set_axis(range(1, len(array) + 1))
    if not imported.is_import(array) and (word := word_column(table, options)):
        return from_words(table, word, partial(_responses, array, options), options, origin)
    refuse_options(options, FOR_RUNNING_TEXT, "whole texts")
    columns, values = Columns(table, options, origin), without_codes(array.values, options)
    notes = respell(columns)
    if not imported.is_import(array):
        refuse_unexplained(columns, given_groups(columns), [])
    refuse_extremes(values, _neuroid_ids(array).tolist(), columns)
    design = find_design(columns, values, repeats_apart=False)
    values = design.responses(values)

    def assembly(rows: pd.DataFrame) -> xr.DataArray:
        coords = {k: v.variable for k, v in array.coords.items() if "presentation" not in v.dims}
        coords |= {name: ("presentation", column.to_numpy()) for name, column in rows.items()}
        return normalise(xr.DataArray(values, coords, DIMS, attrs=array.attrs))

    dataset = design.dataset(assembly, notes)
    return replace(dataset, inferred={}) if imported.is_import(array) else dataset


def _neuroid_ids(array: xr.DataArray) -> np.ndarray:
    ids = array["neuroid_id"] if "neuroid_id" in array.coords else array["neuroid"]
    return np.broadcast_to(ids.values.astype(str), array.sizes["neuroid"])


def _targets(array: xr.DataArray, wanted: list[str] | None) -> xr.DataArray:
    if not wanted:
        return array
    ids = _neuroid_ids(array)
    if any(RANGE in name for name in set(wanted) - set(ids)):
        wanted = columns_named(pd.DataFrame(columns=ids), wanted, "The data")
    if unknown := sorted(set(wanted) - set(ids)):
        raise MbenchError(f"There is no target {unknown[0]!r}. {suggestion(unknown[0], ids)}")
    return array.assign_coords(neuroid_id=("neuroid", ids)).isel(neuroid=np.isin(ids, wanted))


def _where(array: xr.DataArray, name: str, value: str, origin: object) -> xr.DataArray:
    names = [str(name) for name, coord in array.coords.items() if coord.ndim == 1]
    if name not in names:
        raise MbenchError(f"{origin} has no coordinate {name!r}. {suggestion(name, names)}")
    values = array[name].values.astype(str)
    if value not in values:
        raise MbenchError(f"No {name} is {value!r}. {suggestion(value, set(values))}")
    return array.isel({array[name].dims[0]: values == value})
