"""A user's assembly, as a dataset."""

import xarray as xr

from mbench.core.assemblies import flatten, normalise
from mbench.core.contracts import Dataset
from mbench.core.errors import MbenchError, listing, suggestion
from mbench.plugins.benchmarks.own_data import OwnDataOptions

DIMS = {"presentation", "neuroid"}


def from_array(array: xr.DataArray, options: OwnDataOptions) -> Dataset:
    array = flatten(array)
    array = array.squeeze(
        [d for d in array.dims if d not in DIMS and array.sizes[d] == 1], drop=True
    )
    if set(array.dims) != DIMS or array.dtype.kind not in "biuf":
        raise MbenchError(
            "The data must be numbers along `presentation` and `neuroid`; "
            f"it is {array.dtype} along {listing(array.dims)}."
        )
    along = [str(name) for name, coord in array.coords.items() if coord.dims == ("presentation",)]
    text = next((name for name in options.text_columns if name in along), None)
    if text is None:
        raise MbenchError(
            f"The data has no coordinate {' or '.join(options.text_columns)} on `presentation`; it "
            f"has {listing(along, 10) or 'none'}. Name the text with --option text=NAME."
        )
    target = normalise(array.assign_coords(stimulus=array[text].variable))
    if options.targets:
        ids = target["neuroid_id"].values
        for name in set(options.targets) - set(ids):
            raise MbenchError(f"There is no target {name!r}. {suggestion(name, ids)}")
        target = target.isel(neuroid=target["neuroid_id"].isin(options.targets).values)
    roles = [
        f"`{name}`"
        for name in ("stimulus_id", "group", "subject", "weight")
        if name in array.coords
    ]
    note = f"Text: `{text}`." + (f" Also used: {', '.join(roles)}." if roles else "")
    simulated = str(array.attrs.get("simulated", "")).lower() in {"1", "true", "yes"}
    return Dataset(target, simulated=simulated, notes=[note])
