"""A table of responses, wide or long, as a dataset."""

import re

import numpy as np

from mbench.core.assemblies import make_responses
from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError, listing
from mbench.data.columns import present
from mbench.data.text_column import is_prose
from mbench.data.user_data import long
from mbench.data.user_data.columns import Columns
from mbench.data.user_data.design import find_design
from mbench.data.user_data.repeats import given_groups, refuse_unexplained
from mbench.data.user_data.spellings import respell
from mbench.data.user_data.targets import find_responses
from mbench.data.user_data.values import refuse_extremes, response_values

SUMMARY = re.compile(r"((grand )?total|sum|mean|average|median|sd|se|std|stdev):?", re.IGNORECASE)


def from_responses(columns: Columns) -> Dataset:
    naming = long.naming_columns(columns)
    columns.uses |= dict.fromkeys(naming, "target names")
    targets = _response_columns(columns, naming)
    columns.uses |= dict.fromkeys(targets, "values" if naming else "targets")
    values = response_values(columns.table[targets], columns.options, columns.origin)

    answered = ~np.isnan(values).all(axis=1)
    if not answered.any():
        raise MbenchError(f"{columns.origin}: no row has a response.")
    notes = (
        [] if answered.all() else [f"{(~answered).sum():,} row(s) with no response are left out."]
    )
    if (summaries := _are_summaries(columns)).any():
        notes.append(f"{summaries.sum()} row(s) of totals or means below the table are left out.")
    kept = answered & ~summaries
    columns, values = columns.only(kept, without=targets), values[kept]
    if naming:
        columns, values, targets, more = _from_long(columns, naming, values[:, 0])
    else:
        more = respell(columns)
        refuse_unexplained(columns, given_groups(columns), naming)
    refuse_extremes(values, targets, columns)

    design = find_design(columns, values)
    values = design.responses(values)
    return design.dataset(
        lambda rows: make_responses(values, rows, {"neuroid_id": targets}), notes + more
    )


def _are_summaries(columns: Columns) -> np.ndarray:
    """Rows such as Mean and Total, below a table of sentences."""
    texts = columns[columns.roles["text"]].strings
    is_summary = np.zeros(len(texts), bool)
    if is_prose(texts[:100]):
        is_summary[-5:] = [bool(SUMMARY.fullmatch(text)) for text in texts[-5:]]
    return is_summary


def _response_columns(columns: Columns, naming: list[str]) -> list[str]:
    options = columns.options
    if options.value and not naming:
        raise MbenchError("value= is for a long table. Name the targets' column with long=COLUMN.")
    if asked := [options.value] if options.value else not naming and options.targets:
        return columns.named(asked)
    usual = present([column.name for column in columns.unused], ["value"]) if naming else []
    return usual or find_responses(columns, "value" if naming else "targets")


def _from_long(
    columns: Columns, naming: list[str], values: np.ndarray
) -> tuple[Columns, np.ndarray, list[str], list[str]]:
    """The columns with a row for each presentation, its values, the targets' names, and notes."""
    targets = long.target_names(columns, naming)
    notes = respell(columns, [targets])
    if (ids := columns.role("id")) is not None and ids.is_unique:  # it numbers the lines
        del columns.roles["id"]
    refuse_unexplained(columns, [targets, *given_groups(columns)], naming)
    kept = long.asked_for(targets, columns)
    columns, targets = columns.only(kept), targets[kept].reset_index(drop=True)
    keys = [columns.filled(name) for name in columns.roles.values()] + given_groups(columns)
    first, wide, names = long.widened(columns, targets, values[kept], keys)
    return columns.only(first), wide, names, [f"Targets: {listing(names, 12)}.", *notes]
