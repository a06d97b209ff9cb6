"""A user's table, as a dataset: which columns are responses, and which rows are one stimulus."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from mbench.core.assemblies import make_responses
from mbench.core.contracts import Dataset
from mbench.core.errors import MbenchError, listing
from mbench.core.numbers import numeric_share, to_numbers
from mbench.core.tables import column_key
from mbench.plugins.benchmarks.own_data import TableOptions
from mbench.plugins.benchmarks.own_data.roles import (
    ROLES,
    column_named,
    described,
    find_roles,
    misread,
)

LEAST_NUMERIC_SHARE = 0.2  # above this, the other cells are mistakes to report
UNNAMED = re.compile(r"\(column_\d+\)|unnamed.*|level_\d+")
DESIGN_WORD = (
    r"(run|trial|item|block|session|order|onset|duration|index|idx|id|row|list|fold|cond|condition"
    r"|pair|version|position|type|participant|subject|subj|sub|stimulus|stim|sentence|story"
    r"|passage|group|repetition|rep)s?"
)
FILLER_WORD = r"(in|of|within|this|no|nr|n|num|number|count|code|[_.#\d])"
BOOKKEEPING = re.compile(rf"{FILLER_WORD}*({DESIGN_WORD}{FILLER_WORD}*)+|.*_(id|idx)|#|(no|nr)\.?")
TARGET_NAMING = {
    "roi",
    "region",
    "parcel",
    "voxel",
    "electrode",
    "channel",
    "neuroid_id",
    "variable",
}
RESERVED = {"presentation", "neuroid", "neuroid_id", "layer", "weight", "fold", *ROLES}


def from_frame(frame: pd.DataFrame, options: TableOptions) -> Dataset:
    named_levels = [name for name in frame.index.names if name and name not in frame.columns]
    table = frame.reset_index(named_levels).dropna(how="all").rename(columns=str)
    return from_table(table.reset_index(drop=True), options, "The DataFrame")


def from_table(table: pd.DataFrame, options: TableOptions, origin: object) -> Dataset:
    table = _with_distinct_names(table, origin)
    roles = find_roles(table, options, origin)
    rows = pd.DataFrame({role: _filled(table[name], origin) for role, name in roles.items()})
    others = [name for name in table.columns if name not in roles.values()]
    if options.targets:
        targets = list(dict.fromkeys(column_named(table, name, origin) for name in options.targets))
        reasons = dict.fromkeys((name for name in others if name not in targets), "not asked for")
    else:
        reasons = {name: why for name in others if (why := _why_no_response(table[name], rows))}
        targets = [name for name in others if name not in reasons]
    left_out = listing((f"{name} ({why})" for name, why in reasons.items()), 12)
    if not targets:
        raise MbenchError(
            f"{origin} has no column of numbers to predict. Left out: {left_out or 'none'}. "
            "Name the targets with --option targets=A,B."
        )
    _refuse_long_form(table[list(reasons)], rows, origin)

    notes = [f"{described(roles)} Targets: {listing(targets, 12)}."]
    notes += [f"Left out: {left_out}."] if reasons else []
    rows, identity_notes = _identified(rows)
    if "subject" in rows and rows.groupby("subject")["stimulus"].agg(frozenset).nunique() > 1:
        notes.append(
            "Subjects saw different texts, so their own offsets enter the mean. If those are no "
            "part of the effect, subtract each subject's mean first, or use level=subject."
        )
    rows = rows.join(table[[name for name in reasons if name not in {*RESERVED, *rows}]])
    values = to_numbers(table[targets], origin, options.decimal)
    try:
        target = make_responses(values, rows, {"neuroid_id": targets})
    except MbenchError as error:
        raise misread(error, roles, origin) from error
    return Dataset(target, notes=notes + identity_notes)


def _with_distinct_names(table: pd.DataFrame, origin: object) -> pd.DataFrame:
    blank = [n for n, name in enumerate(table.columns) if not name and not table.iloc[:, n].any()]
    names = [name or f"(column {n})" for n, name in enumerate(table.columns, 1)]
    if repeated := [key for key, count in Counter(map(column_key, names)).items() if count > 1]:
        raise MbenchError(f"{origin} has several columns named {listing(repeated)}. Rename them.")
    return table.set_axis(names, axis=1).drop(columns=[names[n] for n in blank])


def _why_no_response(column: pd.Series, rows: pd.DataFrame) -> str | None:
    if UNNAMED.fullmatch(key := column_key(column.name)):
        return "unnamed"
    if numeric_share(column) < LEAST_NUMERIC_SHARE:
        return "not numbers"
    if BOOKKEEPING.fullmatch(key):
        return "by its name"
    return "a counter" if _is_counter(column, rows.get("subject")) else None


def _is_counter(column: pd.Series, subjects: pd.Series | None) -> bool:
    """Whole numbers in a row, in any order, over the table or within each subject."""
    if not str(column.iloc[0]).removesuffix(".0").isdigit():
        return False

    def counts(numbers: pd.Series) -> bool:
        return len(numbers) > 10 and bool((np.diff(np.sort(numbers)) == 1).all())

    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    return counts(numbers) or (
        subjects is not None and numbers.groupby(subjects).apply(counts).all()
    )


def _refuse_long_form(left_out: pd.DataFrame, rows: pd.DataFrame, origin: object) -> None:
    for name in (name for name in left_out if column_key(name) in TARGET_NAMING):
        if left_out[name].groupby(rows["stimulus"]).nunique().max() > 1:
            raise MbenchError(
                f"{origin} has a row for each {name}, which would be averaged into one target. "
                f"Give each {name} a column of its own."
            )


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
        return rows, []
    if not by_text.duplicated().any():
        return rows if "stimulus_id" in rows else rows.assign(stimulus_id=by_text), []
    if "subject" in rows:
        note = "The ids number rows, so subjects are matched by text."
        return rows.assign(stimulus_id=by_text), [note] if "stimulus_id" in rows else []
    if "stimulus_id" not in rows:
        repeat = by_text.groupby(by_text).cumcount().astype(str)
        rows = rows.assign(stimulus_id=by_text + " #" + repeat)
    return rows, ["Repeated texts are scored as separate rows. A `subject` column averages them."]
