"""Tables with a column for each subject or for each text, turned into a row for each response."""

import numpy as np
import pandas as pd

from mbench.core.errors import MbenchError, listing
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.text_column import CODE
from mbench.data.texts import word_count
from mbench.data.user_data import names
from mbench.data.user_data.column import Column
from mbench.data.user_data.columns import Columns, as_option, columns_named
from mbench.data.user_data.options import TableOptions
from mbench.data.user_data.targets import candidates, largest_scale, subject_columns
from mbench.data.user_data.values import response_values

SUBJECT, RESPONSE = "subject", "response"
MIN_TEXTS = 6
MATRIX_JOINT = " - "  # in Qualtrics' headings, between a question and the text that it is about


def in_rows(
    table: pd.DataFrame, options: TableOptions, origin: object
) -> tuple[pd.DataFrame, TableOptions, str]:
    """The table with a row for each response, the options that read it, and a note."""
    if options.layout == "subject-columns":
        columns = Columns(table, options.model_copy(update={"subject": "none"}), origin)
        numbers = candidates(columns)
        default = [
            column.name for column in subject_columns(numbers) or largest_scale(numbers) or numbers
        ]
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
        shown = _statements([texts[name] for name in chosen], origin) * len(table)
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


def with_texts_in_the_header(question: AmbiguityError, table: pd.DataFrame) -> MbenchError:
    """The question about the text, with this layout if many numbers have words for a heading."""
    table, texts = _below_the_header(table)
    chosen, is_survey = _questions(table, texts), list(texts) != list(texts.values())
    if len(chosen) < MIN_TEXTS:
        advice = " If this is a survey, export its answers as numeric values."
        return MbenchError(question.cause + advice) if is_survey else question
    readings, asked = [], _halves([texts[name] for name in chosen])[0]
    for wording, own in pd.Series(chosen).groupby(asked, sort=False):
        answers = f"the answers to {wording[:60]!r}" if wording else "the ratings"
        purpose = f"take each of {listing(own.str[:40], 2)} as {answers} for one text"
        named = {"targets": as_option(table, own)} if is_survey or len(own) < len(chosen) else {}
        readings.append(Reading(purpose, {"layout": "text-columns", **named}))
    is_sure = is_survey or np.median([word_count(texts[name]) for name in chosen]) > 3
    others = [] if is_sure else question.readings
    return AmbiguityError(f"{question.cause} The texts may be in the header.", [*others, *readings])


def _below_the_header(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The answers, and each column's text. Qualtrics has texts in row 2, and ids in row 3."""
    table = table[~(has_ids := table.iloc[:, -1].astype(str).str.contains("ImportId"))]
    if len(table) > 1:
        first, rest = Column("", table.iloc[0]), Column("", table.iloc[1:20].stack())
        are_texts = np.isnan(first.numbers).all() and first.n_values > MIN_TEXTS
        if has_ids.any() or (are_texts and rest.is_numeric):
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


def _halves(headings: list[str]) -> tuple[list[str], list[str]]:
    """The question and the text in each heading. If none is repeated, the questions are empty."""
    before, _, after = map(
        list, zip(*(one.partition(MATRIX_JOINT) for one in headings), strict=True)
    )
    questions, texts = sorted([before, after], key=lambda side: len(set(side)))
    if all(after) and len(set(questions)) * MIN_TEXTS <= len(headings):
        return questions, texts
    return [""] * len(headings), headings


def _statements(headings: list[str], origin: object) -> list[str]:
    questions, texts = _halves(headings) if headings else ([], [])
    if len(set(questions)) > 1:
        raise MbenchError(
            f"{origin} has the answers to several questions: {listing(map(repr, set(questions)))}. "
            "Name one question's columns with --option targets=FIRST..LAST."
        )
    return texts
