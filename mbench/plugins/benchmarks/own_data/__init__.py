"""A user's own data: a table, a netCDF file, a DataFrame or a DataArray."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mbench.core.contracts import Benchmark, Dataset
from mbench.core.errors import MbenchError
from mbench.core.files import NETCDF, TABLES, suffix_of
from mbench.core.response_benchmark import ResponseBenchmark
from mbench.plugins.benchmarks.own_data.options import OwnDataOptions
from mbench.plugins.benchmarks.own_data.table import Table


def from_file(path: Path) -> Benchmark:
    suffix = suffix_of(path)
    if suffix not in TABLES + NETCDF or not path.is_file():
        raise MbenchError(f"{path} is not a table or a netCDF file ({', '.join(TABLES + NETCDF)}).")
    if suffix in TABLES:
        return Table(path)
    return ResponseBenchmark(partial(_load, path), sources=lambda _: [path], options=OwnDataOptions)


def from_object(data: object) -> Callable[[], Benchmark] | None:
    import pandas as pd
    import xarray as xr

    from mbench.plugins.benchmarks.own_data.arrays import from_array

    if isinstance(data, pd.DataFrame):
        benchmark: Benchmark = Table(data)
    elif isinstance(data, xr.DataArray):
        benchmark = ResponseBenchmark(partial(from_array, data), options=OwnDataOptions)
    else:
        return None
    benchmark.name = f"live:{type(data).__name__}"
    return lambda: benchmark


def _load(path: Path, options: OwnDataOptions) -> Dataset:
    from mbench.core.netcdf import load_assembly
    from mbench.plugins.benchmarks.own_data.arrays import from_array

    return from_array(load_assembly(path), options, path)
