"""A user's responses as numbers: missing codes, and values that dwarf the rest."""

import re
from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import pandas as pd

from mbench.core.errors import MbenchError, listing
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.numbers import is_word, likely_numbers, to_numbers
from mbench.data.user_data.columns import Columns
from mbench.data.user_data.options import OwnDataOptions, TableOptions, is_none
from mbench.runtime.parallel import column_chunks

ANCHORED = re.compile(r"(-?\d+) ?[-–=:(] ?[^\W\d]")  # a point of a scale, as in 7 - very bad
USUAL_CODE = re.compile(r"-9|-?(9+[789]|77+|88+)")
# How far a gap must be, in spreads of the rest, to set apart a few values, or any minority.
FEW, FAR, VERY_FAR = 0.05, 5, 100
MIN_VALUES = 10
MAX_CODES, MAX_WORDS = 30, 3


def response_values(cells: pd.DataFrame, options: TableOptions, origin: object) -> np.ndarray:
    codes = pd.Series(_codes(options), dtype=object)
    if words := set(codes[np.isnan(likely_numbers(codes))].str.casefold()):
        cells = cells.mask(cells.map(lambda cell: str(cell).casefold() in words), "")
    try:
        values = to_numbers(cells, origin, options.decimal)
    except AmbiguityError:
        raise
    except MbenchError as error:
        stray = [cell for cell in pd.unique(cells.values.ravel()) if is_word(str(cell))]
        if points := {cell: found[1] for cell in stray if (found := ANCHORED.match(str(cell)))}:
            return response_values(cells.replace(points), options, origin)
        if not 0 < len(stray) <= MAX_WORDS or any("," in str(cell) for cell in stray):
            raise
        raise AmbiguityError(str(error), [_as_missing(list(map(str, stray)), options)]) from error
    return without_codes(np.where(np.isinf(values), np.nan, values), options)


def without_codes(values: np.ndarray, options: OwnDataOptions) -> np.ndarray:
    if not (codes := _codes(options)):
        return values
    values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    numbers = likely_numbers(pd.Series(codes, dtype=object)).astype(values.dtype)
    return np.where(np.isin(values, numbers), np.nan, values)


def are_all_meant(options: OwnDataOptions) -> bool:
    return any(map(is_none, options.missing or ()))


def refuse_extremes(values: np.ndarray, targets: Sequence[str], columns: Columns) -> None:
    """One missing code or total would decide a correlation all alone."""
    if are_all_meant(columns.options) or values.dtype.kind == "b":
        return
    if not (found := extreme_values(values, targets)):
        return
    targets = [name if name[:1].isalpha() else f"target {name}" for name in found.values()]
    ask_about_codes(list(found), listing(dict.fromkeys(targets), 3), columns)


def extreme_values(values: np.ndarray, targets: Sequence[str]) -> dict[str, str]:
    """Those that dwarf the rest or look like codes, each with its target."""
    found: dict[str, str] = {}
    for chunk in column_chunks(values.shape):
        own = values[:, chunk].T.astype(np.result_type(values.dtype, np.float32), order="C")
        own[np.isinf(own)] = np.nan
        for sign in (1, -1):
            for column, extremes in _far_above(np.sort(sign * own), sign).items():
                found |= {_spelled(sign * x): targets[chunk.start + column] for x in extremes}
        if len(found) > MAX_CODES:
            break
    return found


def ask_about_codes(codes: list[str], where: str, columns: Columns) -> NoReturn:
    as_given = {"missing": ",".join([*_codes(columns.options), "none"])}
    readings = [_as_missing(codes, columns.options)] if len(codes) <= MAX_CODES else []
    raise columns.ask(
        f"a few values of {where} dwarf the rest or stand apart, as missing codes and totals do: "
        f"{listing(codes)}. If a row holds totals, remove it.",
        [*readings, Reading(f"score {listing(codes, 3)} like any other value", as_given)],
    )


def _as_missing(codes: list[str], options: OwnDataOptions) -> Reading:
    every = ",".join([*(options.missing or ()), *codes])
    return Reading(f"take {listing(codes, 3)} as missing", {"missing": every})


def _far_above(ordered: np.ndarray, sign: int) -> dict[int, np.ndarray]:
    """For each sorted row with a wide gap in its upper half: the distinct values above the gap."""
    n = np.isfinite(ordered).sum(axis=1, keepdims=True)
    spread = ordered[:, :-1] - np.take_along_axis(ordered, n // 4, axis=1)
    gaps, above = np.diff(ordered), n - 1 - np.arange(ordered.shape[1] - 1)
    found = {}
    is_wide = gaps > spread / 2
    maybe = is_wide | ((gaps > 0) & (ordered[:, 1:] == (9 if sign > 0 else 1)))
    for row, place in np.argwhere(maybe & (above < n / 2) & (n >= MIN_VALUES))[::-1]:
        rest, apart = np.split(ordered[row, : n[row, 0]], [place + 1])
        is_few = len(apart) <= max(2, FEW * n[row, 0])
        is_far = 0 < spread[row, place] < gaps[row, place] / (FAR if is_few else VERY_FAR)
        if len(ordered) > 2 and not apart.any():  # among many targets, 0 is a level like any other
            is_wide[row, place] = False
        if is_far or _are_codes(sign * apart, sign * rest, is_wide[row, place]):
            found[int(row)] = np.unique(apart)
    return found


def _are_codes(apart: np.ndarray, rest: np.ndarray, is_wide: bool) -> bool:
    """Whether they are usual codes, off the scale that the rest are on."""
    ends = {_spelled(apart[0]), _spelled(apart[-1])}
    is_scale = not (rest % 1).any() and len(set(rest)) > 2
    if ends == {"9"}:
        return is_scale and rest.max() <= 7
    if ends == {"-1"} and is_scale:
        return rest.max() > 3
    if ends <= {"-1", "0"}:
        return (
            is_wide and rest.min() > 1 and np.ptp(rest) > 0 and not (is_scale and rest.max() <= 10)
        )
    return is_wide and abs(apart[0] - rest[-1]) > 1 and all(map(USUAL_CODE.fullmatch, ends))


def _spelled(value: object) -> str:
    return str(value).removesuffix(".0")


def _codes(options: OwnDataOptions) -> list[str]:
    return [code for code in options.missing or () if not is_none(code)]
