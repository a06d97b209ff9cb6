"""Reading a user's table: its layout, then its labels or its responses."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from mbench.core.contracts import Dataset
from mbench.core.questions import AmbiguityError, asking_once
from mbench.core.tables import read_table, with_index_as_columns
from mbench.plugins.benchmarks.own_data.columns import Columns, with_distinct_names
from mbench.plugins.benchmarks.own_data.labels import from_labels
from mbench.plugins.benchmarks.own_data.layouts import in_rows, text_columns_reading
from mbench.plugins.benchmarks.own_data.options import TableOptions
from mbench.plugins.benchmarks.own_data.responses import from_responses
from mbench.plugins.benchmarks.own_data.targets import find_label


def read_dataset(data: Path | pd.DataFrame, options: TableOptions, train: Path | None) -> Dataset:
    origin = data if isinstance(data, Path) else "The DataFrame"
    whole = with_distinct_names(_cells(data, options), origin)
    training = None if train is None else with_distinct_names(_cells(train, options), train)

    def read(options: TableOptions) -> Dataset:
        table, notes = whole, []
        if options.layout:
            table, options, note = in_rows(table, options, origin)
            notes.append(note)
        columns = _columns(table, options, origin)
        if label := find_label(columns):
            fitted_on = None if training is None else Columns(training, options, train)
            return from_labels(columns, label, fitted_on)
        dataset = from_responses(columns)
        return replace(dataset, notes=[*notes, *dataset.notes])

    return asking_once(read, options)


def _cells(data: Path | pd.DataFrame, options: TableOptions) -> pd.DataFrame:
    if isinstance(data, Path):
        return read_table(data, options.header_names, options.encoding, keys_needed=False)
    return with_index_as_columns(data).dropna(how="all").rename(columns=str)


def _columns(table: pd.DataFrame, options: TableOptions, origin: object) -> Columns:
    try:
        return Columns(table, options, origin)
    except AmbiguityError as question:  # about the text, which may be in the header
        if by_column := text_columns_reading(table):
            is_survey = "targets" in by_column.options
            question.cause += " The texts may be in the header."
            question.readings = [*([] if is_survey else question.readings), by_column]
        raise
