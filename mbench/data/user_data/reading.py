"""Reading a user's table: its layout, then its labels or its responses."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mbench.core.assemblies import as_strings
from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError, suggestion
from mbench.core.options import parse_options, refuse_unknown
from mbench.core.questions import AmbiguityError, Reading, asking_once
from mbench.data.columns import present
from mbench.data.splitters import N_FOLDS
from mbench.data.tables import read_table, with_index_as_columns
from mbench.data.text_column import column_named, is_prose
from mbench.data.user_data.columns import Columns, with_distinct_names
from mbench.data.user_data.labels import from_labels
from mbench.data.user_data.layouts import in_rows, with_texts_in_the_header
from mbench.data.user_data.names import TEXT_PART
from mbench.data.user_data.options import ROWS, TableOptions, is_none
from mbench.data.user_data.responses import from_responses
from mbench.data.user_data.roles import FOR_RUNNING_TEXT, item_of, labels, named, refuse_options
from mbench.data.user_data.running import in_table
from mbench.data.user_data.samples import from_samples
from mbench.data.user_data.targets import find_label
from mbench.data.user_data.word_rows import from_words, word_column

MIN_TEXTS = 3 * N_FOLDS


def read_dataset(table: str | os.PathLike[str] | pd.DataFrame, **options: Any) -> Dataset:
    """Read a table of responses or labels exactly as `--benchmark TABLE` does.

    Args:
        table: A file or a DataFrame.
        **options: Those for a user's table, such as `text`, `targets`, `subject` and `group`.

    Raises:
        AmbiguityError: If the table has several readings, and the options do not choose one.

    Example:
        dataset = mbench.read_dataset("ratings.csv", targets="rating", subject="rater")
    """
    refuse_unknown(options, TableOptions.model_fields, "a table")
    parsed = parse_options(TableOptions, options)
    return table_as_dataset(table if isinstance(table, pd.DataFrame) else Path(table), parsed)


def table_as_dataset(data: Path | pd.DataFrame, options: TableOptions) -> Dataset:
    train = options.train.expanduser() if options.train else None
    origin = data if isinstance(data, Path) else "The DataFrame"
    whole = with_distinct_names(_cells(data, options), origin)
    training = None if train is None else with_distinct_names(_cells(train, options), train)

    def read(options: TableOptions) -> Dataset:
        table, notes = whole, []
        for condition in options.where or ():
            table = _where(table, condition, origin)
        find = partial(in_table, table, options, origin)
        if options.words:
            _refuse_no_header(table, origin)
            return from_samples(table, None, find, options, origin)
        if word := word_column(table, options):
            return from_words(table, word, find, options, origin)
        refuse_options(options, FOR_RUNNING_TEXT, "whole texts")
        table, options = _as_passages(table, options, origin)
        if options.layout:
            table, options, note = in_rows(table, options, origin)
            notes.append(note)
        columns = _columns(table, options, origin)
        if label := find_label(columns):
            fitted_on = None if training is None else Columns(training, options, train)
            return from_labels(columns, label, fitted_on)
        dataset = from_responses(columns)
        return replace(dataset, level=options.level, notes=[*notes, *dataset.notes])

    return asking_once(read, options, _refuse_too_few)


def _refuse_no_header(table: pd.DataFrame, origin: object) -> None:
    if any(re.fullmatch(r"-?\d*[.,]\d+(e.\d+)?( .*)?", name) for name in table.columns):
        raise MbenchError(f"{origin} starts with numbers. Add a header that names its columns.")


def _as_passages(
    table: pd.DataFrame, options: TableOptions, origin: object
) -> tuple[pd.DataFrame, TableOptions]:
    """For whole texts, a story is a group, and their positions order them as context."""
    if options.position and options.position != ROWS and not is_none(options.position):
        name = column_named(table, options.position, origin)
        others = [other for other in present(table, ["position"]) if other != name]
        table = table.drop(columns=others).rename(columns={name: "position"})
    if story := named(table, options.story, [], origin):
        table = table.assign(story=labels(table, story)) if story[1:] or options.group else table
        options = options.model_copy(update={"group": options.group or item_of(table, story)})
    return table, options


def _refuse_too_few(dataset: Dataset) -> None:
    """No reading is offered that could not be scored."""
    n_texts = len(set(dataset.target["stimulus_id" if dataset.design else "stimulus"].values))
    if n_texts < (MIN_TEXTS if "neuroid" in dataset.target.dims else N_FOLDS):
        raise MbenchError(f"That leaves only {n_texts} text(s), too few for the folds.")


def _cells(data: Path | pd.DataFrame, options: TableOptions) -> pd.DataFrame:
    if isinstance(data, Path):
        return read_table(data, options.header_names, options.encoding, keys_needed=False)
    return with_index_as_columns(data).dropna(how="all").rename(columns=str)


def _columns(table: pd.DataFrame, options: TableOptions, origin: object) -> Columns:
    try:
        columns = Columns(table, options, origin)
    except AmbiguityError as question:
        if present(table, ["time", "tr", "volume"]) and not question.readings:
            question.cause += " If the rows are samples in time, add --option words=FILE."
        raise with_texts_in_the_header(question, table) from None
    _refuse_partial_text(columns)
    return columns


def _refuse_partial_text(columns: Columns) -> None:
    text = columns.roles["text"]
    for column in [] if columns.options.text else columns.unused:
        if not TEXT_PART.fullmatch(column.key) or column.strings.equals(columns[text].strings):
            continue
        if column.n_values > columns[text].n_values / 2 and is_prose(column.labels.dropna()[:1000]):
            both = [name for name in columns.table if name in {text, column.name}]
            raise columns.ask(
                f"{column.name} may be a part of the text.",
                [
                    Reading(f"join {' and '.join(both)}", {"text": ",".join(both)}),
                    Reading(f"take {text} alone", {"text": text}),
                ],
            )


def _where(table: pd.DataFrame, condition: str, origin: object) -> pd.DataFrame:
    name, _, value = condition.partition("=")
    cells = as_strings(table[column_named(table, name, origin)])
    if value not in cells:
        raise MbenchError(f"No {name} is {value!r}. {suggestion(value, set(cells))}")
    return table[cells == value]
