"""Deciding what each column of a user's table is for."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mbench.core.assemblies import make_responses
from mbench.core.contracts import Dataset
from mbench.core.errors import MbenchError, listing, suggestion
from mbench.core.numbers import is_numeric, to_numbers
from mbench.core.tables import column_key
from mbench.plugins.benchmarks.own_data import TableOptions

ROLE_COLUMNS = {
    "stimulus_id": ("stimulus_id", "item_id", "id"),
    "group": ("group",),
    "subject": ("subject",),
}
ROLE_LABELS = {"stimulus": "Text", "stimulus_id": "Id", "group": "Group", "subject": "Subject"}
UNNAMED = re.compile(r"|unnamed:?_?\d*")
BOOKKEEPING = re.compile(
    r"(run|trial|item|block|session|order|onset|duration|index|idx|id|row|list|fold|condition"
    r"|participant|subject|subj|sub|stimulus|stim|sentence|story|passage|group)"
    r"[_.]?(id|no|nr|n|num|number|index|idx|order|#)?\.?|.*_(id|index|idx)|#|no\.?|nr\.?"
)


def from_frame(frame: pd.DataFrame, options: TableOptions) -> Dataset:
    named_levels = [name for name in frame.index.names if name and name not in frame.columns]
    table = frame.reset_index(named_levels).dropna(how="all").rename(columns=str)
    return from_table(table.reset_index(drop=True), options, "The DataFrame")


def from_table(table: pd.DataFrame, options: TableOptions, origin: object) -> Dataset:
    table = _with_distinct_names(table, origin)
    roles = _roles(table, options, origin)
    others = [name for name in table.columns if name not in roles.values()]
    if options.targets:
        targets = list(dict.fromkeys(_column(table, name, origin) for name in options.targets))
        reasons = dict.fromkeys((name for name in others if name not in targets), "not asked for")
    else:
        reasons = {name: why for name in others if (why := _why_no_response(name, table[name]))}
        targets = [name for name in others if name not in reasons]
    left_out = listing((f"{name} ({why})" for name, why in reasons.items()), 12)
    if not targets:
        raise MbenchError(
            f"{origin} has no column of numbers to predict. Left out: {left_out or 'none'}. "
            "Name the targets with --option targets=A,B."
        )

    taken = " ".join(f"{ROLE_LABELS[role]}: {name}." for role, name in roles.items())
    notes = [f"{taken} Targets: {listing(targets, 12)}."]
    notes += [f"Left out: {left_out}."] if reasons else []
    rows = table[list(reasons)].assign(**{k: _filled(table[v], origin) for k, v in roles.items()})
    rows = rows.drop(
        columns=["presentation", "neuroid", "layer", "weight", "fold"], errors="ignore"
    )
    rows, identity_notes = _identified(rows)
    values = to_numbers(table[targets], origin, options.decimal)
    target = make_responses(values, rows, {"neuroid_id": targets})
    return Dataset(target, notes=notes + identity_notes)


def _with_distinct_names(table: pd.DataFrame, origin: object) -> pd.DataFrame:
    blank = [n for n, name in enumerate(table.columns) if not name and not table.iloc[:, n].any()]
    names = [name or f"Unnamed: {n}" for n, name in enumerate(table.columns)]
    if repeated := [key for key, count in Counter(map(column_key, names)).items() if count > 1]:
        raise MbenchError(f"{origin} has several columns named {listing(repeated)}. Rename them.")
    return table.set_axis(names, axis=1).drop(columns=[names[n] for n in blank])


def _roles(table: pd.DataFrame, options: TableOptions, origin: object) -> dict[str, str]:
    def present(keys: Sequence[str]) -> list[str]:
        return [
            name for key in keys for name in table.columns if column_key(name) == column_key(key)
        ]

    texts = present(options.text_columns)
    if len(texts) != 1:
        problem = f"could be {' or '.join(texts)}" if texts else "is missing"
        raise MbenchError(
            f"{origin}: the text column {problem}. Name it with --option text=COLUMN, "
            f"from: {listing(table.columns, 12)}."
        )
    if is_numeric(table[texts[0]]) and not options.text:
        raise MbenchError(
            f"{origin}: the column {texts[0]} holds numbers. Name the one that holds the text "
            "with --option text=COLUMN."
        )
    found = {role: present(keys) for role, keys in ROLE_COLUMNS.items()}
    return {"stimulus": texts[0]} | {role: names[0] for role, names in found.items() if names}


def _column(table: pd.DataFrame, name: str, origin: object) -> str:
    by_key = {column_key(column): column for column in table.columns}
    if column_key(name) not in by_key:
        raise MbenchError(f"{origin} has no column {name!r}. {suggestion(name, table.columns)}")
    return by_key[column_key(name)]


def _why_no_response(name: str, column: pd.Series) -> str | None:
    if UNNAMED.fullmatch(column_key(name)):
        return "unnamed"
    if not is_numeric(column):
        return "not numbers"
    if BOOKKEEPING.fullmatch(column_key(name)):
        return "by its name"
    return "a counter" if _counts_rows(column) else None


def _counts_rows(column: pd.Series) -> bool:
    if not str(column.iloc[0]).removesuffix(".0").isdigit():
        return False
    numbers = np.sort(pd.to_numeric(column, errors="coerce").to_numpy(float))
    return bool((np.diff(numbers) == 1).all())


def _filled(column: pd.Series, origin: object) -> pd.Series:
    if (empty := column.isna() | (column == "")).any():
        raise MbenchError(
            f"{origin}: the column {column.name} is empty on line {listing(column.index[empty])}. "
            "Fill it in, or remove the row."
        )
    return column


def _identified(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Give the rows that are one stimulus, and only those, the same id."""
    texts = rows["stimulus"].astype(str)
    by_text = texts + " | " + rows["group"].astype(str) if "group" in rows else texts
    if "stimulus_id" in rows and rows["stimulus_id"].duplicated().any():
        return rows, [] if "subject" in rows else ["Rows with the same id are averaged."]
    if not by_text.duplicated().any():
        return rows if "stimulus_id" in rows else rows.assign(stimulus_id=by_text), []
    if "subject" in rows:
        note = "The ids number rows, so subjects are matched by text."
        return rows.assign(stimulus_id=by_text), [note] if "stimulus_id" in rows else []
    if "stimulus_id" not in rows:
        rows = rows.assign(
            stimulus_id=by_text + " #" + by_text.groupby(by_text).cumcount().astype(str)
        )
    return rows, ["Repeated texts are scored as separate rows. A `subject` column averages them."]
