"""Numbers as people type them, with decimal points or decimal commas."""

import re
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd

from mbench.core.errors import MbenchError

DecimalMark = Literal["point", "comma"]
MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "-", "."}
SPELLING = str.maketrans({"−": "-", "\xa0": "", "\u202f": ""})
# Each may group thousands with the other's mark.
NUMBER = {
    "point": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf"),
    "comma": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?|[+-]?inf"),
}
TO_PYTHON = {"point": str.maketrans({",": ""}), "comma": str.maketrans({".": "", ",": "."})}


def is_numeric(column: pd.Series) -> bool:
    """Whether most of what a column holds is numbers. The rest is then a mistake to report."""
    if _plain(column) is not None:
        return True
    cells = [cell for cell in _spelled(column) if cell not in MISSING]
    numbers = sum(any(pattern.fullmatch(c) for pattern in NUMBER.values()) for c in cells)
    return 2 * numbers > len(cells)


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
    with suppress(ValueError, TypeError):
        return cells.to_numpy().astype(float)
    return None


def _spelled(cells: pd.Series | np.ndarray) -> list[str]:
    return [
        "" if pd.isna(cell) else str(cell).translate(SPELLING).strip().lower() for cell in cells
    ]
