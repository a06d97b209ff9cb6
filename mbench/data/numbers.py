"""Numbers as people type them, with decimal points or decimal commas."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd

from mbench.core.errors import MbenchError
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.columns import MISSING

DecimalMark = Literal["point", "comma"]
NO_NUMBER = MISSING | {"none", "-", "."}  # among words, these three may mean something
SPELLING = str.maketrans({"−": "-", "\xa0": "", "\u202f": "", "%": ""})
# Each may group thousands with the other's mark.
NUMBER = {
    "point": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf"),
    "comma": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?|[+-]?inf"),
}
TO_PYTHON = {"point": str.maketrans({",": ""}), "comma": str.maketrans({".": "", ",": "."})}


def is_missing(cells: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    return np.array([*(cell in MISSING for cell in _spelled(distinct)), True])[codes]


def numeric_share(column: pd.Series) -> float:
    """The share of numbers among the cells that are not missing."""
    if (plain := _plain(column)) is not None:
        return float(not np.isnan(plain).all())
    cells = [cell for cell in _spelled(column) if cell not in NO_NUMBER]
    return sum(map(_is_number, cells)) / max(len(cells), 1)


def is_word(cell: str) -> bool:
    (spelled,) = _spelled([cell])
    return spelled not in NO_NUMBER and not _is_number(spelled)


def likely_numbers(column: pd.Series) -> np.ndarray:
    """The cells as floats by either decimal mark, or NaN: good enough to judge a column by."""
    if (plain := _plain(column)) is not None:
        return plain
    codes, distinct = pd.factorize(column)
    spelled = _spelled(distinct)
    mark = max(reversed(NUMBER), key=lambda m: sum(bool(NUMBER[m].fullmatch(c)) for c in spelled))
    pattern, to_python = NUMBER[mark], TO_PYTHON[mark]
    numbers = [float(c.translate(to_python)) if pattern.fullmatch(c) else None for c in spelled]
    return np.array([*numbers, None], float)[codes]


def to_numbers(
    table: pd.DataFrame, origin: object, decimal: DecimalMark | None = None
) -> np.ndarray:
    """The cells as floats, NaN where missing. One decimal mark holds for the whole table."""
    if decimal != "comma" and (plain := _plain(table)) is not None:
        return plain
    cells = pd.Series(_spelled(table.to_numpy().ravel()))
    present = cells[~cells.isin(NO_NUMBER)]
    fits = {mark: present.map(pattern.fullmatch).notna() for mark, pattern in NUMBER.items()}

    def cell(position: int) -> str:
        row, column = divmod(position, table.shape[1])
        return (
            f"{origin}, line {table.index[row]}, column {table.columns[column]}: "
            f"{table.iat[row, column]!r}"
        )

    mark = decimal or ("comma" if fits["comma"].sum() > fits["point"].sum() else "point")
    if not fits[mark].all():
        raise MbenchError(
            f"{cell(fits[mark].idxmin())} is not a number with a decimal {mark}. Correct it, or "
            "leave the cell empty."
        )
    with_comma = present.str.contains(",", regex=False)
    if decimal is None and fits["comma"].all() and fits["point"].all() and with_comma.any():
        raise AmbiguityError(
            f"{cell(with_comma.idxmax())} has two readings.",
            [Reading(f"read a decimal {mark}", {"decimal": mark}) for mark in reversed(NUMBER)],
        )
    numbers = present.str.translate(TO_PYTHON[mark]).map(float)
    return numbers.reindex(cells.index).to_numpy(float).reshape(table.shape)


def _plain(cells: pd.Series | pd.DataFrame) -> np.ndarray | None:
    """The quick way, for numbers and for text that Python reads as people do."""
    values = cells.to_numpy()
    if values.dtype.kind in "iuf":
        return values.astype(float)
    with suppress(ValueError, TypeError):
        if "_" not in "".join(values.ravel()):
            return values.astype(float)
    return None


def _is_number(spelled: str) -> bool:
    return any(pattern.fullmatch(spelled) for pattern in NUMBER.values())


def _spelled(cells: Iterable[object]) -> list[str]:
    return [
        "" if pd.isna(cell) else str(cell).translate(SPELLING).strip().lower() for cell in cells
    ]
