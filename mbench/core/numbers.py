"""Numbers as people type them, with decimal points or decimal commas."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd

from mbench.core.errors import MbenchError

DecimalMark = Literal["point", "comma"]
MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "-", "."}
SPELLING = str.maketrans({"−": "-", "\xa0": "", "\u202f": ""})
# Each may group thousands with the other's mark.
NUMBER = {
    "point": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf"),
    "comma": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?|[+-]?inf"),
}
TO_PYTHON = {"point": str.maketrans({",": ""}), "comma": str.maketrans({".": "", ",": "."})}


def numeric_share(column: pd.Series) -> float:
    """The share of numbers among the cells that are not missing."""
    if (plain := _plain(column)) is not None:
        return float(not np.isnan(plain).all())
    cells = [cell for cell in _spelled(column) if cell not in MISSING]
    return sum(map(_is_number, cells)) / max(len(cells), 1)


def is_word(cell: str) -> bool:
    (spelled,) = _spelled([cell])
    return spelled not in MISSING and not _is_number(spelled)


def to_numbers(
    table: pd.DataFrame, origin: object, decimal: DecimalMark | None = None
) -> np.ndarray:
    """The cells as floats, NaN where missing. One decimal mark holds for the whole table."""
    if decimal != "comma" and (plain := _plain(table)) is not None:
        return plain
    cells = pd.Series(_spelled(table.to_numpy().ravel()))
    present = cells[~cells.isin(MISSING)]
    fits = {mark: present.map(pattern.fullmatch).notna() for mark, pattern in NUMBER.items()}

    def refuse(position: int, problem: str) -> MbenchError:
        row, column = divmod(position, table.shape[1])
        return MbenchError(
            f"{origin}, line {table.index[row]}, column {table.columns[column]}: "
            f"{table.iat[row, column]!r} {problem}."
        )

    mark = decimal or ("comma" if fits["comma"].sum() > fits["point"].sum() else "point")
    if not fits[mark].all():
        problem = f"is not a number with a decimal {mark}. Correct it, or leave the cell empty"
        raise refuse(fits[mark].idxmin(), problem)
    with_comma = present.str.contains(",", regex=False)
    if decimal is None and fits["comma"].all() and fits["point"].all() and with_comma.any():
        problem = "has two readings. Say which with --option decimal=comma or decimal=point"
        raise refuse(with_comma.idxmax(), problem)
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
