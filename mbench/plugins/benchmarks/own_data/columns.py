"""What each column of a user's table is for, and which rows are one stimulus."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from mbench.core.columns import LABEL_COLUMNS, column_key, present
from mbench.core.contracts import TargetKind
from mbench.core.errors import MbenchError, listing
from mbench.core.numbers import numeric_share
from mbench.plugins.benchmarks.own_data.options import TableOptions
from mbench.plugins.benchmarks.own_data.roles import ROLES, column_named, find_roles

LEAST_NUMERIC_SHARE = 0.2  # above this, the other cells are mistakes to report
NOT_NUMBERS = "not numbers"
UNNAMED = re.compile(r"\(column_\d+\)|unnamed.*|level_\d+")
DESIGN_WORD = (
    r"(run|trial|item|block|session|order|onset|duration|index|idx|id|row|list|fold|cond|condition"
    r"|pair|version|position|type|participant|subject|subj|sub|stimulus|stim|sentence|story"
    r"|passage|group|repetition|rep)s?"
)
FILLER_WORD = r"(in|of|within|this|no|nr|n|num|number|count|code|[_.#\d])"
BOOKKEEPING = re.compile(rf"{FILLER_WORD}*({DESIGN_WORD}{FILLER_WORD}*)+|.*_(id|idx)|#|(no|nr)\.?")
MOST_CLASSES_UNASKED = 20
RESERVED = {"presentation", "neuroid", "neuroid_id", "layer", "weight", "fold", *ROLES}


class Columns:
    def __init__(self, table: pd.DataFrame, options: TableOptions, origin: object) -> None:
        self.options, self.origin = options, origin
        self.table, self.roles = find_roles(_with_distinct_names(table, origin), options, origin)
        self.rows = pd.DataFrame({role: self.filled(name) for role, name in self.roles.items()})
        others = [name for name in self.table if name not in self.roles.values()]
        # For each column without a role: why it is no response, or None.
        self.reasons = {name: _why_no_response(self.table[name], self.rows) for name in others}
        self.label = self._label_column()
        self.kind: TargetKind = "labels" if self.label else "responses"

    def named(self, names: Collection[str]) -> list[str]:
        return list(dict.fromkeys(column_named(self.table, name, self.origin) for name in names))

    def filled(self, name: str) -> pd.Series:
        column = self.table[name]
        if (empty := column.isna() | (column == "")).any():
            raise MbenchError(
                f"{self.origin}: the column {name} is empty on line "
                f"{listing(column.index[empty])}. Fill it in, or remove the row."
            )
        return column

    def left_out(self, used: Collection[str]) -> str:
        rest = {name: why for name, why in self.reasons.items() if name not in used}
        return listing((f"{name} ({why or 'not asked for'})" for name, why in rest.items()), 12)

    def presentations(self, rows: pd.DataFrame, used: Collection[str]) -> pd.DataFrame:
        """`rows`, with the unused columns as further coordinates."""
        return rows.join(
            self.table[[n for n in self.reasons if n not in {*used, *RESERVED, *rows}]]
        )

    def _label_column(self) -> str | None:
        """The column of classes, in a table that has nothing else to predict."""
        if self.options.label:
            return self.named([self.options.label])[0]
        named = [name for name in present(self.table, LABEL_COLUMNS) if name in self.reasons]
        numbers = [name for name, why in self.reasons.items() if not why]
        if self.options.targets or self.options.value:
            return None
        found = named or [name for name, why in self.reasons.items() if why == NOT_NUMBERS]
        others = [name for name in numbers if name not in named]
        if len(found) != 1 or (others and not named) or any(map(self._has_fractions, numbers)):
            return None
        cells = self.table[found[0]].astype(str).str.casefold()
        if cells.nunique() > min(MOST_CLASSES_UNASKED, len(cells) / 2):
            return None
        if others:  # whole numbers beside a label may well be counts of words
            raise MbenchError(
                f"{self.origin} has both classes and numbers. Say which to predict: --option "
                f"label={found[0]}, or targets={','.join(others[:5])}."
            )
        return found[0]

    def _has_fractions(self, name: str) -> bool:
        return self.table[name].astype(str).str.contains(r"[.,]\d*[1-9]").any()


def identified(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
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
        return NOT_NUMBERS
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
