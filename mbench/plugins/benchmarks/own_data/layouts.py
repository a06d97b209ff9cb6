"""Tables with a column for each subject or for each text, turned into a row for each response."""

import numpy as np
import pandas as pd

from mbench.core.errors import MbenchError, listing
from mbench.core.questions import Reading
from mbench.core.text_column import CODE
from mbench.core.texts import word_count
from mbench.plugins.benchmarks.own_data import names
from mbench.plugins.benchmarks.own_data.column import Column
from mbench.plugins.benchmarks.own_data.columns import Columns, as_option, columns_named
from mbench.plugins.benchmarks.own_data.options import TableOptions
from mbench.plugins.benchmarks.own_data.targets import candidates, subject_columns
from mbench.plugins.benchmarks.own_data.values import response_values

SUBJECT, RESPONSE = "subject", "response"
MIN_TEXTS = 6
MATRIX_JOINT = " - "  # Qualtrics puts a matrix's question before each of its statements


def in_rows(
    table: pd.DataFrame, options: TableOptions, origin: object
) -> tuple[pd.DataFrame, TableOptions, str]:
    """The table with a row for each response, the options that read it, and a note."""
    if options.layout == "subject-columns":
        columns = Columns(table, options.model_copy(update={"subject": "none"}), origin)
        numbers = candidates(columns)
        default = [column.name for column in subject_columns(numbers) or numbers]
        chosen = columns.named(options.targets) if options.targets else default
        note = f"A column for each subject: {listing(chosen, 12)}."
        rest = table.drop(columns=chosen).iloc[np.tile(np.arange(len(table)), len(chosen))]
        rows, text = rest.assign(**{SUBJECT: np.repeat(chosen, len(table))}), options.text
        values = response_values(table[chosen], options, origin).T
    else:
        table, texts = _below_the_header(table)
        default = _questions(table, texts)
        chosen = columns_named(table, options.targets, origin) if options.targets else default
        note = f"A column for each text: {listing(chosen, 12)}. A row for each subject."
        subjects = table.index.map("{:06}".format).repeat(len(chosen))
        shown = _without_common_question([texts[name] for name in chosen]) * len(table)
        rows = pd.DataFrame({SUBJECT: subjects, "text": shown}, table.index.repeat(len(chosen)))
        values, text = response_values(table[chosen], options, origin), "text"
    if not chosen:
        raise MbenchError(
            f"{origin} has no columns of numbers to take as {options.layout}. Export the answers "
            "as numbers, or name the columns with --option targets=FIRST..LAST."
        )
    settled = {"layout": None, "text": text, "subject": SUBJECT, "targets": [RESPONSE]}
    settled |= {"long": ["none"], "decimal": None}
    return rows.assign(**{RESPONSE: values.ravel()}), options.model_copy(update=settled), note


def text_columns_reading(table: pd.DataFrame) -> Reading | None:
    """That reading, if many columns of numbers have words for a heading."""
    table, texts = _below_the_header(table)
    chosen = _questions(table, texts)
    if len(chosen) < MIN_TEXTS:
        return None
    return Reading(
        f"take each of {listing((name[:40] for name in chosen), 2)} as the ratings of one text",
        {"layout": "text-columns"}
        | ({"targets": as_option(table, chosen)} if texts[chosen[0]] != chosen[0] else {}),
    )


def _below_the_header(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The answers, and each column's text. Qualtrics has texts in row 2, and ids in row 3."""
    table = table[~table.iloc[:, -1].astype(str).str.contains("ImportId")]
    if len(table) > 1:
        first, rest = Column("", table.iloc[0]), Column("", table.iloc[1:20].stack())
        if np.isnan(first.numbers).all() and first.n_values > MIN_TEXTS and rest.is_numeric:
            return table.iloc[1:], table.iloc[0].astype(str).to_dict()
    return table, {name: name for name in table.columns}


def _questions(table: pd.DataFrame, texts: dict[str, str]) -> list[str]:
    """The columns that hold answers on the survey's commonest scale."""
    columns = [Column(name, cells) for name, cells in table.items()]
    answers = [
        column
        for column in columns
        if not CODE.fullmatch(texts[column.name]) and np.isfinite(column.numbers).any()
    ]
    # Qualtrics names questions Q1, Q2 or Q3_1, Q3_2, and its own fields otherwise.
    shapes = pd.Series([names.shape_of(c.name) if texts[c.name] != c.name else "" for c in answers])
    answers = [c for c, shape in zip(answers, shapes, strict=True) if shape == shapes.mode()[0]]
    if not answers:
        return []
    low, high = np.percentile(
        [[np.nanmin(c.numbers), np.nanmax(c.numbers)] for c in answers], 50, 0
    )
    is_prose = np.median([word_count(texts[column.name]) for column in answers]) >= 3
    return [
        column.name
        for column in answers
        if abs(np.nanmedian(column.numbers) - (low + high) / 2) <= 2 * max(high - low, 1)
        and not (is_prose and word_count(texts[column.name]) == 1)
    ]


def _without_common_question(texts: list[str]) -> list[str]:
    parts = [text.partition(MATRIX_JOINT) for text in texts]
    is_matrix = len({question for question, _, _ in parts}) == 1 and all(rest for *_, rest in parts)
    return [statement for *_, statement in parts] if is_matrix else texts
