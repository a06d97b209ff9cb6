"""The columns that `--by` names, and their levels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import IDENTIFYING, as_strings, presentations_of
from mbench.core.errors import MbenchError, listing, suggestion
from mbench.core.protocols import sorted_groups
from mbench.data.columns import MISSING, present

MAX_LEVELS = 50


@dataclass(frozen=True)
class Factor:
    """One column, or several crossed. A row with no value in one of them is in no level."""

    columns: list[str]
    levels: dict[tuple[str, ...], tuple[str, ...]]  # the values as written, by their lower case
    describes: str  # "stimulus_id", "subject", or nothing if it varies within both

    @property
    def names(self) -> list[str]:
        return [name.removesuffix(" (column)") for name in self.columns]

    @property
    def name(self) -> str:
        return label(self.names)

    @property
    def labels(self) -> list[str]:
        return list(map(label, self.levels.values()))

    def level_of(self, rows: xr.DataArray) -> np.ndarray:
        """Each row's level, which is empty if it has none."""
        keys = zip(*(_keys(rows[name].values) for name in self.columns), strict=True)
        return np.array([label(self.levels.get(key, ())) for key in keys], object)


def label(values: Sequence[str]) -> str:
    return ", ".join(values)


def find_factor(spec: str, target: xr.DataArray, benchmark: str) -> Factor:
    rows = presentations_of(target)
    names = [spec] if present(rows, [spec]) else [name.strip() for name in spec.split(",")]
    columns = [_column(name, rows, benchmark) for name in names]
    keys = pd.DataFrame({n: _keys(rows[name]) for n, name in enumerate(columns)})
    keys = keys[~keys.isin(MISSING).any(axis=1)]
    first = keys.drop_duplicates()
    if not 2 <= len(first) <= MAX_LEVELS:
        values = listing(rows.loc[first.index, columns[0]].unique(), 3)
        raise MbenchError(
            f"--by needs 2 to {MAX_LEVELS} conditions, and in {benchmark}, {spec} has "
            f"{len(first):,}: {values}."
        )
    ranks = [{key: n for n, key in enumerate(sorted_groups(own))} for _, own in first.items()]
    first = first.sort_values(list(first), key=lambda own: own.map(ranks[own.name]))
    shown = (tuple(str(v).strip() for v in rows.loc[n, columns]) for n in first.index)
    steady = (
        owner
        for owner in ("stimulus_id", "subject")
        if owner in rows and (keys.groupby(rows[owner]).nunique() == 1).all(axis=None)
    )
    levels = dict(zip(map(tuple, first.values), shown, strict=True))
    return Factor(columns, levels, next(steady, ""))


def _column(name: str, rows: pd.DataFrame, benchmark: str) -> str:
    """A user's column that has one of mbench's own names is kept as NAME (column)."""
    if found := present(rows, [f"{name} (column)", name]):
        return found[0]
    others = [str(column) for column in rows if column not in IDENTIFYING]
    raise MbenchError(
        f"--by: {name!r} is no condition of {benchmark}. A response, a text or a column that "
        f"groups texts cannot be one. {suggestion(name, others)}"
    )


def _keys(values: np.ndarray | pd.Series) -> list[str]:
    return [value.strip().casefold() for value in as_strings(values)]
