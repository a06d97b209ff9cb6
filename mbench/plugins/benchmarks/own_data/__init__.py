"""A user's own data: a table, a netCDF file, a DataFrame or a DataArray."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from mbench.core.contracts import Benchmark, Dataset
from mbench.core.errors import MbenchError
from mbench.core.response_benchmark import ResponseBenchmark, ResponseOptions

TEXT_COLUMNS = ("stimulus", "sentence", "text")
TABLES = (".csv", ".tsv", ".txt", ".xlsx")
NETCDF = (".nc", ".nc4", ".netcdf")


class OwnDataOptions(ResponseOptions):
    text: str | None = Field(None, description="The column that holds the text")
    id: str | None = Field(None, description="The column that identifies a stimulus")
    group: str | None = Field(None, description="The column whose rows must share a fold")
    subject: str | None = Field(None, description="The column that identifies a subject")
    targets: list[str] | None = Field(None, description="The columns to predict, as A,B")

    @field_validator("targets", mode="before")
    @classmethod
    def _split(cls, names: Any) -> Any:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (self.text,) if self.text else TEXT_COLUMNS


class TableOptions(OwnDataOptions):
    encoding: str = Field("utf-8-sig", description="The file's text encoding")
    decimal: Literal["point", "comma"] | None = Field(None, description="The decimal mark")


def from_file(path: Path) -> Benchmark:
    suffix = path.suffix.lower()
    if suffix not in TABLES + NETCDF or not path.is_file():
        raise MbenchError(f"{path} is not a table or a netCDF file ({', '.join(TABLES + NETCDF)}).")
    options = TableOptions if suffix in TABLES else OwnDataOptions
    return ResponseBenchmark(partial(_load_file, path), sources=lambda _: [path], options=options)


def from_object(data: object) -> Callable[[], Benchmark] | None:
    import pandas as pd
    import xarray as xr

    from mbench.plugins.benchmarks.own_data import arrays, columns

    if isinstance(data, pd.DataFrame):
        benchmark = ResponseBenchmark(partial(columns.from_frame, data), options=TableOptions)
    elif isinstance(data, xr.DataArray):
        benchmark = ResponseBenchmark(partial(arrays.from_array, data), options=OwnDataOptions)
    else:
        return None
    benchmark.name = f"live:{type(data).__name__}"
    return lambda: benchmark


def _load_file(path: Path, options: OwnDataOptions) -> Dataset:
    from mbench.core.netcdf import load_assembly
    from mbench.core.tables import read_table
    from mbench.plugins.benchmarks.own_data import arrays, columns

    if not isinstance(options, TableOptions):
        return arrays.from_array(load_assembly(path), options, path)
    hint = "Name the text column with --option text=COLUMN."
    table = read_table(path, options.text_columns, options.encoding, hint)
    return columns.from_table(table, options, path)
