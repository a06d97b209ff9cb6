"""A user's assembly, as a dataset."""

import numpy as np
import xarray as xr

from mbench.core.assemblies import flatten, normalise, presentations_of
from mbench.core.contracts import Dataset
from mbench.core.errors import MbenchError, listing, suggestion
from mbench.plugins.benchmarks.own_data.options import ArrayOptions
from mbench.plugins.benchmarks.own_data.roles import ROLES, described, find_roles, misread

DIMS = {"presentation", "neuroid"}
SINGLE_PRECISION_FROM_BYTES = 2**31


def from_array(array: xr.DataArray, options: ArrayOptions, origin: object = "The array") -> Dataset:
    array = flatten(array)
    for condition in options.where or ():
        array = _where(array, *condition.partition("=")[::2], origin)
    array = array.squeeze(
        [d for d in array.dims if d not in DIMS and array.sizes[d] == 1], drop=True
    )
    if set(array.dims) != DIMS or array.dtype.kind not in "biuf":
        raise MbenchError(
            f"{origin} must hold numbers along `presentation` and `neuroid`; it has {array.dtype} "
            f"along {listing(array.dims)}. --option where=COORDINATE=VALUE picks from a third."
        )
    if array.dtype == np.float64 and array.nbytes > SINGLE_PRECISION_FROM_BYTES:
        array = array.astype(np.float32)
    rows, roles = find_roles(presentations_of(array), options, origin)
    coords = {role: ("presentation", rows[name].to_numpy()) for role, name in roles.items()}
    try:
        target = normalise(array.drop_vars(set(ROLES) & set(rows)).assign_coords(coords))
    except MbenchError as error:
        raise misread(error, roles, origin) from error
    if options.targets:
        ids = target["neuroid_id"].values
        for name in set(options.targets) - set(ids):
            raise MbenchError(f"There is no target {name!r}. {suggestion(name, ids)}")
        target = target.isel(neuroid=target["neuroid_id"].isin(options.targets).values)

    notes = [described(roles) + " Targets are weighted." * ("weight" in array.coords)]
    if unused := [name for name in rows if name not in roles.values()]:
        notes.append(f"Not used: {listing(unused, 12)}.")
    notes += str(array.attrs.get("mbench_notes", "")).splitlines()
    simulated = str(array.attrs.get("simulated", "")).lower() in {"1", "true", "yes"}
    return Dataset(target, simulated=simulated, notes=notes)


def _where(array: xr.DataArray, name: str, value: str, origin: object) -> xr.DataArray:
    names = [str(name) for name, coord in array.coords.items() if coord.ndim == 1]
    if name not in names:
        raise MbenchError(f"{origin} has no coordinate {name!r}. {suggestion(name, names)}")
    values = array[name].values.astype(str)
    if value not in values:
        raise MbenchError(f"No {name} is {value!r}. {suggestion(value, set(values))}")
    return array.isel({array[name].dims[0]: values == value})
