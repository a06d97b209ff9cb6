"""A user's own data: a table, a netCDF file, a DataFrame, a DataArray or a Dataset."""

from __future__ import annotations

import base64
import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from mbench.core.benchmark import (
    Atlas,
    Benchmark,
    Dataset,
    ResponseBenchmark,
    ResponseOptions,
    TargetKind,
)
from mbench.core.errors import NETCDF_FAULTS, MbenchError
from mbench.data.formats import NETCDF, TABLES, suffix_of
from mbench.data.user_data.options import OwnDataOptions, TableOptions
from mbench.store.code import code_digest
from mbench.store.digests import digest, file_digest, remembered

if TYPE_CHECKING:
    import pandas as pd


class Table(Benchmark):
    """It is read once it has its options, so that any question comes before a model is fetched."""

    Options = TableOptions
    training_options = ("train",)

    def __init__(self, data: Path | pd.DataFrame) -> None:
        self._data = data
        self._read_early: dict[str, Dataset] = {}

    def configured(self, given: Mapping[str, Any]) -> Self:
        table = super().configured(given)
        table._read_early = {}
        table.kind = table._find_kind()
        if table.kind != "labels":  # the option is then meant for another benchmark in the run
            table.options.train = None
        return table

    def without_training_split(self) -> Benchmark:
        test_only = copy.copy(self)
        test_only.options = self.options.model_copy(update={"train": None})
        return test_only

    def sources(self) -> list[Path] | None:
        if not isinstance(self._data, Path):
            return None
        return _files(self._data, self.options.train, self.options.words)

    def load(self) -> Dataset:
        early = self._read_early.pop(self._version(), None)
        return early if early and not self.options.train else self._read(self.options)

    def _find_kind(self) -> TargetKind:
        """Remembered, so that a stored result needs no reading of the table."""

        def kind() -> TargetKind:
            dataset = self._read_early[version] = self._read(test_only)
            return "responses" if "neuroid" in dataset.target.dims else "labels"

        version, test_only = self._version(), self.without_training_split().options
        if not isinstance(self._data, Path) or not (code := code_digest(__name__)):
            return kind()
        key = digest(version, self._data.suffixes, self.options.model_dump(), code)
        return cast(TargetKind, remembered(key, "responses|labels", kind))

    def _version(self) -> str:
        files = _files(self._data, self.options.words) if isinstance(self._data, Path) else []
        return "".join(file_digest(file) for file in files if file.is_file())

    def _read(self, options: TableOptions) -> Dataset:
        from mbench.data.user_data.reading import table_as_dataset

        return table_as_dataset(self._data, options)


class NetcdfFile(ResponseBenchmark):
    def __init__(self, path: Path) -> None:
        super().__init__(
            partial(_load, path),
            sources=lambda options: _files(path, options.words),
            options=OwnDataOptions,
        )
        self._path = path

    def atlas(self) -> Atlas | None:
        """The one that `mbench data import-bids` recorded."""
        import netCDF4

        with suppress(*NETCDF_FAULTS), netCDF4.Dataset(self._path) as file:
            return Atlas(base64.b64decode(file["data"].atlas_labels), file["data"].space)
        return None


class Ready(Benchmark):
    """A `Dataset` that was made in Python."""

    Options = ResponseOptions

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self.kind = "responses" if "neuroid" in dataset.target.dims else "labels"

    def configured(self, given: Mapping[str, Any]) -> Self:
        return super().configured({"level": self._dataset.level, **given})

    def load(self) -> Dataset:
        return replace(self._dataset, level=self.options.level)


def from_file(path: Path) -> Benchmark:
    suffix = suffix_of(path)
    if suffix not in TABLES + NETCDF or not path.is_file():
        raise MbenchError(f"{path} is not a table or a netCDF file ({', '.join(TABLES + NETCDF)}).")
    return Table(path) if suffix in TABLES else NetcdfFile(path)


def from_object(data: object) -> Callable[[], Benchmark] | None:
    import pandas as pd
    import xarray as xr

    from mbench.data.user_data.arrays import from_array

    if isinstance(data, pd.DataFrame):
        benchmark: Benchmark = Table(data)
    elif isinstance(data, xr.DataArray):
        benchmark = ResponseBenchmark(partial(from_array, data), options=OwnDataOptions)
    elif isinstance(data, Dataset):
        benchmark = Ready(data)
    else:
        return None
    benchmark.name = f"live:{type(data).__name__}"
    return lambda: benchmark


def _load(path: Path, options: OwnDataOptions) -> Dataset:
    from mbench.data.netcdf import load_assembly
    from mbench.data.user_data.arrays import from_array

    return from_array(load_assembly(path), options, path)


def _files(*paths: Path | None) -> list[Path]:
    return [path.expanduser() for path in paths if path]
