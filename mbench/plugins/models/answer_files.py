"""Reading answers that were collected elsewhere: a number or a label for each text."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import DIMS, as_strings
from mbench.core.errors import MbenchError, listing
from mbench.core.questions import MAX_READINGS, AmbiguityError, Reading
from mbench.data.columns import present
from mbench.data.formats import TABLES, suffix_of
from mbench.data.numbers import is_missing, numeric_share, to_numbers
from mbench.data.text_column import column_named
from mbench.data.user_data.values import extreme_values
from mbench.plugins.models.activation_files import keyed_table, read_activations

ANSWER_COLUMNS = ("answer", "answers", "predicted", "prediction")


def read_answers(
    data: Path | xr.DataArray, column: str | None
) -> tuple[xr.DataArray, np.ndarray, str]:
    """Each row's place among the distinct answers, as one feature; those; and where they stood."""
    origin = "an array"
    if isinstance(data, Path) and suffix_of(data) in TABLES:
        table, coords = keyed_table(data)
        column = column_named(table, column, data) if column else _answer_column(table, data)
        origin, values = f"the column {column}", _values(table[column], data)
        stored = read_activations(xr.DataArray(np.zeros((len(table), 1)), coords, DIMS[1:]))
    else:
        stored = read_activations(data)
        values = stored.values.ravel()
        if len(values) != stored.sizes["presentation"]:
            raise MbenchError(
                "Answers are one value for each text, and these are activations. Leave out the "
                "option readout to probe them."
            )
    answers, codes = np.unique(values, return_inverse=True)
    return stored.copy(data=codes.reshape(stored.shape)), answers, origin


def refuse_codes(answers: np.ndarray, name: str) -> None:
    """One code for a refusal, such as -99, would decide a correlation all alone."""
    extremes = extreme_values(answers[:, None], [name]) if answers.dtype.kind == "f" else {}
    if codes := [
        value for value in extremes if float(value).is_integer() and abs(float(value)) > 1
    ]:
        raise AmbiguityError(
            f"{name}: the answers {listing(codes)} stand apart from the rest, as codes for a "
            "missing answer do. Every text needs a real one, so replace any such code.",
            [Reading("score them like any other answer", {"extremes": "keep"})],
        )


def _answer_column(table: pd.DataFrame, path: Path) -> str:
    if table.columns.empty:
        raise MbenchError(f"{path} has no column of answers beside its texts and ids.")
    if len(usual := present(table, ANSWER_COLUMNS) or list(table)) == 1:
        return usual[0]
    usual.sort(key=lambda name: -numeric_share(table[name]))
    readings = [Reading(f"score the column {name}", {"answers": name}) for name in usual]
    raise AmbiguityError(f"{path}: several columns could be the answers.", readings[:MAX_READINGS])


def _values(cells: pd.Series, path: Path) -> np.ndarray:
    if (blank := is_missing(cells)).any():
        raise MbenchError(f"{path}, line {cells.index[blank.argmax()]}: there is no answer.")
    if numeric_share(cells) == 1:
        return to_numbers(cells.to_frame(), path).ravel()
    return as_strings(cells).astype(str)
