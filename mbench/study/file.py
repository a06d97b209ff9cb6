"""Reading a study file."""

from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, PrivateAttr, ValidationError

from mbench.core.errors import MbenchError, listing, suggestion
from mbench.core.features import Pooling, Precision
from mbench.core.protocols import DEFAULT_PROTOCOL
from mbench.data.formats import beside, read_toml
from mbench.registry import default_registry


class Grid(BaseModel, extra="forbid"):
    models: list[str] = Field(min_length=1)
    benchmarks: list[str] = Field(min_length=1)
    recipes: list[str] = Field(default_factory=list)
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    protocol: str = DEFAULT_PROTOCOL
    metric: str | None = None
    pooling: Pooling | None = None
    layers: list[int | str] | None = None
    precision: Precision = "auto"
    device: str = "auto"
    options: dict[str, Any] = Field(default_factory=dict)
    _varied: dict[str, list[Any]] = PrivateAttr(default_factory=dict)

    def option_sets(self) -> list[dict[str, Any]]:
        """The options, once for each combination of the values in the lists such as `samplings`."""
        varied = self._varied
        return [
            self.options | dict(zip(varied, one, strict=True)) for one in product(*varied.values())
        ]

    @property
    def varied(self) -> list[str]:
        return list(self._varied)


def read_study(path: Path) -> list[Grid]:
    """The top level is a grid; or, if there are [[grid]] tables, the defaults for each."""
    shared = _lower_case(read_toml(path), path)
    tables = shared.pop("grid", [{}])
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise MbenchError(f"{path}: write each grid as [[grid]], with double brackets.")
    return [_grid(path, shared, _lower_case(table, path)) for table in tables]


def _lower_case(table: dict[str, Any], path: Path) -> dict[str, Any]:
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise MbenchError(f"{path} has a key twice, in different case: {listing(table, 20)}.")
    return lowered


def _grid(path: Path, shared: dict[str, Any], own: dict[str, Any]) -> Grid:
    known = {key: value for key, value in (shared | own).items() if key in Grid.model_fields}
    lists = {key: value for key, value in (shared | own).items() if key not in known}
    for key, values in lists.items():
        is_misspelt = get_close_matches(key, Grid.model_fields, cutoff=0.8)
        if is_misspelt or not (key.endswith("s") and isinstance(values, list)):
            raise MbenchError(f"{path}: unknown key {key!r}. {suggestion(key, Grid.model_fields)}")
    try:
        grid = Grid.model_validate(known)
        grid.options = dict(shared.get("options", {})) | grid.options
    except ValidationError as error:
        problem = error.errors()[0]
        raise MbenchError(f"{path}, {problem['loc'][0]}: {problem['msg']}.") from error
    declared = {
        key
        for e in default_registry().entries("readout")
        for key in e.create().Options.model_fields
    }
    grid._varied = {
        k if k in declared else k[:-1]: [beside(path, v) for v in own]
        for k, own in lists.items()
        if own
    }
    if key := min(set(map(str.lower, grid.options)) & {"seed", *grid.varied}, default=""):
        raise MbenchError(f"{path}: give {key} in the list `{key}s`, not among the options.")
    for names in (grid.models, grid.benchmarks, grid.recipes):
        names[:] = [beside(path, name) for name in names]
    grid.options = {key: beside(path, value) for key, value in grid.options.items()}
    return grid
