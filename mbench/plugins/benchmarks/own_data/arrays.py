"""A user's assembly, as a dataset."""

import xarray as xr

from mbench.core.assemblies import flatten, normalise, presentations_of
from mbench.core.contracts import Dataset
from mbench.core.errors import MbenchError, listing, suggestion
from mbench.plugins.benchmarks.own_data import OwnDataOptions
from mbench.plugins.benchmarks.own_data.roles import ROLES, described, find_roles, misread

DIMS = {"presentation", "neuroid"}


def from_array(
    array: xr.DataArray, options: OwnDataOptions, origin: object = "The array"
) -> Dataset:
    array = flatten(array)
    array = array.squeeze(
        [d for d in array.dims if d not in DIMS and array.sizes[d] == 1], drop=True
    )
    if set(array.dims) != DIMS or array.dtype.kind not in "biuf":
        raise MbenchError(
            f"{origin} must hold numbers along `presentation` and `neuroid`; "
            f"it has {array.dtype} along {listing(array.dims)}."
        )
    rows = presentations_of(array)
    roles = find_roles(rows, options, origin)
    coords = {role: array[name].variable for role, name in roles.items()}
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
    simulated = str(array.attrs.get("simulated", "")).lower() in {"1", "true", "yes"}
    return Dataset(target, simulated=simulated, notes=notes)
