"""A user's responses as numbers: missing codes, and values that dwarf the rest."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mbench.core.chunks import column_chunks
from mbench.core.errors import listing
from mbench.core.numbers import likely_numbers, to_numbers
from mbench.core.questions import Reading
from mbench.plugins.benchmarks.own_data.columns import Columns
from mbench.plugins.benchmarks.own_data.options import OwnDataOptions, TableOptions, is_none

USUAL_CODE = re.compile(r"-[19]|-?(9+[789]|77+|88+)")
# How far a gap must be, in spreads of the rest, to set apart a few values, or any minority.
FEW, FAR, VERY_FAR = 0.05, 5, 100
MIN_VALUES = 10
MAX_CODES = 30


def response_values(cells: pd.DataFrame, options: TableOptions, origin: object) -> np.ndarray:
    codes = pd.Series(_codes(options), dtype=object)
    if words := set(codes[np.isnan(likely_numbers(codes))].str.casefold()):
        cells = cells.mask(cells.map(lambda cell: str(cell).casefold() in words), "")
    values = to_numbers(cells, origin, options.decimal)
    return without_codes(np.where(np.isinf(values), np.nan, values), options)


def without_codes(values: np.ndarray, options: OwnDataOptions) -> np.ndarray:
    if not (codes := _codes(options)):
        return values
    values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    numbers = likely_numbers(pd.Series(codes, dtype=object)).astype(values.dtype)
    return np.where(np.isin(values, numbers), np.nan, values)


def refuse_extremes(values: np.ndarray, targets: Sequence[str], columns: Columns) -> None:
    """One missing code or total would decide a correlation all alone."""
    if any(map(is_none, columns.options.missing or ())) or values.dtype.kind == "b":
        return
    found: dict[str, str] = {}
    for chunk in column_chunks(values.shape):
        own = values[:, chunk].T.astype(np.result_type(values.dtype, np.float32), order="C")
        own[np.isinf(own)] = np.nan
        for sign in (1, -1):
            for column, extremes in _far_above(np.sort(sign * own), sign).items():
                found |= {_spelled(sign * x): targets[chunk.start + column] for x in extremes}
        if len(found) > MAX_CODES:
            break
    if not found:
        return
    declared = _codes(columns.options)
    as_missing = Reading("leave them out as missing", {"missing": ",".join([*declared, *found])})
    as_given = Reading("score them as they are", {"missing": ",".join([*declared, "none"])})
    raise columns.ask(
        f"a few values of {listing(dict.fromkeys(found.values()), 3)} dwarf the rest, as missing "
        f"codes and totals do: {listing(found)}. If a row holds totals, remove it.",
        [as_missing, as_given] if len(found) <= MAX_CODES else [as_given],
    )


def _far_above(ordered: np.ndarray, sign: int) -> dict[int, np.ndarray]:
    """For each sorted row with a wide gap in its upper half: the distinct values above the gap."""
    n = np.isfinite(ordered).sum(axis=1, keepdims=True)
    spread = ordered[:, :-1] - np.take_along_axis(ordered, n // 4, axis=1)
    gaps, above = np.diff(ordered), n - 1 - np.arange(ordered.shape[1] - 1)
    found = {}
    maybe = (gaps > spread / 2) & (above < n / 2) & (n >= MIN_VALUES)
    for row, place in np.argwhere(maybe)[::-1]:
        gap, width, rest = gaps[row, place], spread[row, place], ordered[row, place + 1 : n[row, 0]]
        is_few = len(rest) <= max(2, FEW * n[row, 0])
        is_far = 0 < width < gap / (FAR if is_few else VERY_FAR)
        if is_far or _is_code(sign * rest[0], sign * rest[-1], gap):
            found[int(row)] = np.unique(rest)
    return found


def _is_code(nearest: float, farthest: float, gap: float) -> bool:
    return gap > 1 and all(USUAL_CODE.fullmatch(_spelled(x)) for x in (nearest, farthest))


def _spelled(value: object) -> str:
    return str(value).removesuffix(".0")


def _codes(options: OwnDataOptions) -> list[str]:
    return [code for code in options.missing or () if not is_none(code)]
