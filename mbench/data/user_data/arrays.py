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
from mbench.data.user_data.spellings import respell
from mbench.data.user_data.values import refuse_extremes, without_codes

DIMS = ("presentation", "neuroid")
SINGLE_PRECISION_FROM_BYTES = 2**31


def from_array(
    array: xr.DataArray, options: OwnDataOptions, origin: object = "The array"
) -> Dataset:
    array = imported.migrated(flatten(array))
    for condition in options.where or ():
        array = _where(array, *condition.partition("=")[::2], origin)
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
    dataset = asking_once(partial(_read, array, origin), imported.settled(array, options))
    notes = ["Targets are weighted."] if "weight" in array.coords else []
    notes += str(array.attrs.get("mbench_notes", "")).splitlines()
    simulated = str(array.attrs.get("simulated", "")).lower() in {"1", "true", "yes"}
    return replace(dataset, simulated=simulated, notes=[*dataset.notes, *notes])


def _read(array: xr.DataArray, origin: object, options: OwnDataOptions) -> Dataset:
    table = presentations_of(array).rename(columns=str).set_axis(range(1, len(array) + 1))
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
