"""Texts that come several times: whose responses those are, and which rows are one stimulus."""

from collections.abc import Sequence

import pandas as pd

from mbench.core.questions import Reading
from mbench.data.columns import PASSAGE_COLUMNS, present
from mbench.data.text_column import CODE
from mbench.data.user_data import names
from mbench.data.user_data.column import Column
from mbench.data.user_data.columns import Columns
from mbench.data.user_data.options import TableOptions

MAX_REPEATED = 1 / 3  # of the rows; beyond this, something sets the repeats apart
MAX_OFFERED = 2


def refuse_unexplained(columns: Columns, keys: Sequence[pd.Series], naming: Sequence[str]) -> None:
    """Ask if rows repeat a text, and a subject, a target or a part of the text may be overlooked.

    `keys` tell rows apart, beside the text and the subject. `naming` has a long table's columns.
    """
    options, text = columns.options, columns.roles["text"]
    subjects = columns.role("subject")
    known = [columns.filled(text), *keys, *([] if subjects is None else [subjects])]
    repeats = known[0].groupby(known, dropna=False)
    sizes, row = repeats.transform("size"), repeats.ngroup()
    if (sizes > 1).mean() <= MAX_REPEATED:
        return

    def sets_apart(column: Column) -> bool:
        is_id = column.key.endswith("id") and not names.ITEM.fullmatch(column.key)
        is_question = subjects is not None and names.CONDITION.fullmatch(column.key)
        is_design = names.DESIGN.fullmatch(column.key) and not (is_id or is_question)
        if column.has_fractions or column.measure or is_design or names.UNNAMED.match(column.key):
            return False
        if subjects is not None and column.n_values != sizes.max():
            return False
        return _is_once_each(column, row)

    is_table, is_labels = isinstance(options, TableOptions), "label" in columns.uses.values()
    may_be_subject = subjects is None and not options.subject
    may_be_long = is_table and not is_labels and not options.long
    found = list(filter(sets_apart, columns.unused))[:MAX_OFFERED]
    readings = []
    for column in found:
        if is_labels and may_be_subject and _is_wording(column):
            joined = {"text": ",".join([*columns.text_parts, column.name])}
            readings.append(Reading(f"take {column.name} as a part of the text", joined))
        if may_be_subject and column.n_values < len(row):
            readings.append(Reading(f"take {column.name} as the subject", {"subject": column.name}))
        if may_be_long and column.n_values <= 2 * sizes.max():
            long = {"long": ",".join([*naming, column.name])}
            readings.append(Reading(f"take each {column.name} as a target of its own", long))

    ids = columns.role("id")
    is_averaged = subjects is not None or not is_table or (ids is not None and not ids.is_unique)
    if not is_averaged and not (options.id or options.subject):
        readings.append(Reading("average each text's rows", {"id": text, "subject": "none"}))
        readings.append(Reading("score each row apart", {"subject": "none"}))
    elif readings:
        settled = {"subject": "none"} if may_be_subject else {}
        settled |= {"long": ",".join(naming) or "none"} if may_be_long else {}
        readings.append(Reading("take those rows as repeats", settled))
    if readings and not (options.subject and subjects is None):
        doubts = {column.name: "sets the repeats apart" for column in found}
        what = "texts repeat" if subjects is None else "each subject has a text several times"
        raise columns.ask(
            f"{what}, and it is not plain what sets those rows apart.", readings, doubts
        )


def given_groups(columns: Columns) -> list[pd.Series]:
    """The same text in another passage is another stimulus, and no repeat."""
    asked = columns.options.group
    found = present(columns.table, asked.split(",") if asked else ["group", *PASSAGE_COLUMNS])
    return [columns[name].labels for name in found]


def stimulus_ids(columns: Columns, rows: pd.DataFrame) -> tuple[pd.Series, list[str]]:
    """The same id for the rows that are one stimulus, and only for those."""
    ids, texts = columns.role("id"), rows["stimulus"]
    by_text = texts + " | " + rows["group"] if "group" in rows else texts
    if ids is not None and columns.roles["id"] == columns.roles["text"]:
        return by_text, []
    if ids is not None and ids.duplicated().any():
        return ids, []
    if not by_text.duplicated().any():
        return by_text if ids is None else ids, []
    if "subject" in rows:
        return by_text, [] if ids is None else [
            "The ids number rows, so subjects are matched by text."
        ]
    if ids is None:
        ids = by_text + " #" + by_text.groupby(by_text).cumcount().astype(str)
    return ids, ["Repeated texts are scored as separate rows, which share a fold."]


def _is_once_each(column: Column, row: pd.Series) -> bool:
    pairs = pd.DataFrame({"row": row, "cell": column.labels})
    return column.n_values > 1 and pairs.duplicated().mean() < 0.05


def _is_wording(column: Column) -> bool:
    return not any(map(CODE.fullmatch, column.labels.dropna().unique()))
