"""Assemblies in netCDF files: one variable named `data`, with flat coordinates."""

import os
from pathlib import Path

import xarray as xr

from mbench.core.assemblies import flatten
from mbench.core.errors import NETCDF_FAULTS, MbenchError, listing, one_line
from mbench.core.limits import within_limit
from mbench.store.files import write_netcdf

COMPANION = "mbench_position_in_"


def save_assembly(assembly: xr.DataArray, path: str | os.PathLike[str]) -> None:
    """Write responses or activations as netCDF, which `score` and Brain-Score can read.

    Args:
        assembly: The array. A MultiIndex becomes ordinary coordinates.
        path: The file, which is replaced if it exists.

    Example:
        mbench.save_assembly(responses, "my-data.nc")
    """
    plain = flatten(assembly)
    # Brain-Score's reader loses the name of a dimension's only coordinate, so it gets a companion.
    lone = [dim for dim in plain.dims if sum(c.dims == (dim,) for c in plain.coords.values()) == 1]
    companions = {
        f"{COMPANION}{dim}": (dim, range(plain.sizes[dim]))
        for dim in lone
        if dim not in plain.coords
    }
    write_netcdf(plain.assign_coords(companions).to_dataset(name="data"), Path(path))


def load_assembly(path: str | os.PathLike[str]) -> xr.DataArray:
    """Read an assembly that `save_assembly`, xarray or Brain-Score wrote.

    Args:
        path: A netCDF file with one variable, or with one named `data`.

    Example:
        responses = mbench.load_assembly("my-data.nc")
    """
    dataset = load_dataset(Path(path))
    dataset = dataset.drop_vars([f"{COMPANION}{dim}" for dim in dataset.dims], errors="ignore")
    names = ["data"] if "data" in dataset else list(map(str, dataset.data_vars))
    if len(names) != 1:
        raise MbenchError(
            f"{path} needs one variable, or one named `data`; it has {listing(names) or 'none'}."
        )
    assembly = dataset.set_coords([name for name in dataset if name != names[0]])[names[0]]
    return _without_unwritten(assembly).assign_attrs(dataset.attrs | assembly.attrs)


def _without_unwritten(assembly: xr.DataArray) -> xr.DataArray:
    """netCDF marks what was never written with a default value, which xarray does not mask."""
    from netCDF4 import default_fillvals

    if assembly.dtype.kind not in "fiu" or assembly.dtype.itemsize == 1:
        return assembly
    fill = assembly.dtype.type(default_fillvals[assembly.dtype.str[1:]])
    unwritten = assembly.values == fill
    return assembly.where(~unwritten) if unwritten.any() else assembly


def load_dataset(path: Path) -> xr.Dataset:
    try:
        with xr.open_dataset(
            path, engine="netcdf4", decode_timedelta=False, create_default_indexes=False
        ) as lazy:
            within_limit("values", sum(one.size for one in lazy.variables.values()), path)
            loaded = lazy.load()
        return loaded.assign_coords(
            {dim: loaded[dim].values for dim in loaded.dims if dim in loaded.coords}
        )
    except NETCDF_FAULTS as error:
        raise MbenchError(
            f"Cannot read {path} as netCDF ({one_line(error)}). Copy or write it again."
        ) from error
