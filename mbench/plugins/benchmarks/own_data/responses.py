"""A table of responses, wide or long, as a dataset."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from mbench.core.assemblies import make_responses
from mbench.core.columns import column_key, present
from mbench.core.contracts import Dataset
from mbench.core.errors import MbenchError, listing, suggestion
from mbench.core.limits import check_shape
from mbench.core.numbers import to_numbers
from mbench.plugins.benchmarks.own_data.columns import BOOKKEEPING, Columns, identified
from mbench.plugins.benchmarks.own_data.roles import described, misread

TARGET_NAMING = re.compile(
    r"(brain_)?(f?roi|region|parcel|voxel|vertex|electrode|channel|sensor|area|network|neuroid"
    r"|variable|target|measure|hemi|hemisphere)s?(_?(name|label|id|idx|index|no|num|number))?"
)
VALUE_COLUMNS = ("value", "response")


def from_responses(columns: Columns) -> Dataset:
    options, origin, rows = columns.options, columns.origin, columns.rows
    naming = _naming_columns(columns)
    targets = _response_columns(columns, naming)
    used, notes = [*naming, *targets], []
    _refuse_hidden_targets(columns, naming, used)
    values = to_numbers(columns.table[targets], origin, options.decimal)
    if naming:
        notes.append(f"Long form: {targets[0]} for each {' and '.join(naming)}.")
        rows, values, targets = _widened(columns, naming, values[:, 0])
    notes.insert(0, f"{described(columns.roles)} Targets: {listing(targets, 12)}.")
    notes += [f"Left out: {left_out}."] if (left_out := columns.left_out(used)) else []
    rows, identity_notes = identified(rows)
    if "subject" in rows and rows.groupby("subject")["stimulus"].agg(frozenset).nunique() > 1:
        notes.append(
            "Subjects saw different texts, so their own offsets enter the mean. If those are no "
            "part of the effect, subtract each subject's mean first, or use level=subject."
        )
    try:
        target = make_responses(values, columns.presentations(rows, used), {"neuroid_id": targets})
    except MbenchError as error:
        raise misread(error, columns.roles, origin) from error
    return Dataset(target, notes=notes + identity_notes)


def _naming_columns(columns: Columns) -> list[str]:
    """The columns that say which target a row's value belongs to; none in a wide table."""
    if asked := columns.options.long:
        return [] if asked[0].lower() == "none" else columns.named(asked)

    keys = columns.rows.filter(["stimulus", "subject"])
    n_numeric = sum(not why for why in columns.reasons.values())

    def names_targets(name: str) -> bool:
        cells = columns.table[name]
        each_text = cells.groupby(keys["stimulus"]).nunique()
        if columns.reasons[name]:
            return each_text.max() > 1
        if n_numeric == 1 or not keys.duplicated().any() or each_text.max() == 1:
            return False
        if not cells.astype(str).str.isdigit().all():
            return False
        # Whole numbers are names, as of voxels, if they come once each or every text has them all.
        if keys.assign(_=cells).duplicated().any() and each_text.median() < cells.nunique():
            raise MbenchError(
                f"{columns.origin}: the numbers under {name} could name targets or be responses. "
                f"Say which, with --option long={name} or long=none."
            )
        return True

    likely = [name for name in columns.reasons if TARGET_NAMING.fullmatch(column_key(name))]
    return list(filter(names_targets, likely))


def _response_columns(columns: Columns, naming: list[str]) -> list[str]:
    options = columns.options
    if options.value and not naming:
        raise MbenchError("value= is for a long table. Name the targets' column with long=COLUMN.")
    if asked := [options.value] if options.value else not naming and options.targets:
        return columns.named(asked)
    found = [name for name, why in columns.reasons.items() if not why and name not in naming]
    if not found:
        raise MbenchError(
            f"{columns.origin} has no column of numbers to predict. Left out: "
            f"{columns.left_out(naming) or 'none'}. Name the targets with --option targets=A,B, "
            "or a column of classes with label=COLUMN."
        )
    if naming and len(found := present(columns.table[found], VALUE_COLUMNS) or found) > 1:
        raise MbenchError(
            f"{columns.origin} has a row for each {naming[0]}, and its values could be "
            f"{listing(found)}. Say which with --option value=COLUMN."
        )
    return found


def _widened(
    columns: Columns, naming: list[str], values: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """A row for each presentation, a column for each target, and the targets' names."""
    first, *others = (columns.filled(name).astype(str) for name in naming)
    names, rows = first.str.cat(others, " ") if others else first, columns.rows
    spellings = pd.Series(names.unique())
    _refuse_lookalikes(spellings, str.casefold, "targets", columns)
    _refuse_lookalikes(pd.Series(rows["stimulus"].unique()).astype(str), str, "texts", columns)
    if asked := columns.options.targets:
        by_key = dict(zip(spellings.str.casefold(), spellings, strict=True))
        for name in (name for name in asked if name.casefold() not in by_key):
            raise MbenchError(f"There is no target {name!r}. {suggestion(name, spellings)}")
        kept = names.isin([by_key[name.casefold()] for name in asked]).to_numpy()
        names, rows, values = names[kept], rows[kept], values[kept]
    if "stimulus_id" in rows and columns.rows["stimulus_id"].is_unique:  # it numbers the lines
        rows = rows.drop(columns="stimulus_id")
    keys = [rows[role] for role in rows]
    repeat = names.groupby([*keys, names]).cumcount()
    row = names.groupby([*keys, repeat], sort=False).ngroup()
    column, targets = pd.factorize(names, sort=True)
    check_shape(row.max() + 1, len(targets), columns.origin)
    wide = np.full((row.max() + 1, len(targets)), np.nan)
    wide[row, column] = values
    return rows[~row.duplicated()], wide, list(targets)


def _refuse_lookalikes(
    spellings: pd.Series, fold: Callable[[str], str], what: str, columns: Columns
) -> None:
    """A stray spelling would split one target or text into two, each with gaps."""
    plain = spellings.str.normalize("NFKC").str.split().str.join(" ").map(fold)
    if (alike := plain.duplicated(keep=False)).any():
        raise MbenchError(
            f"{columns.origin} has {what} that differ only in letter case, spacing or encoding: "
            f"{listing(map(ascii, spellings[alike]), 2)}. Spell each one way."
        )


def _refuse_hidden_targets(columns: Columns, naming: list[str], used: list[str]) -> None:
    """Rows would be averaged as repeats, though an unused column sets them apart."""
    keys = columns.rows.filter(["stimulus", "subject"]).join(columns.table[naming])
    if columns.options.long or keys.shape[1] == 1 or not keys.duplicated(keep=False).all():
        return
    size = keys.groupby(list(keys)).size().max()
    for name in columns.reasons:
        unexplained = name not in used and not BOOKKEEPING.fullmatch(column_key(name))
        cells = columns.table[name]
        if unexplained and cells.nunique() == size and not keys.assign(_=cells).duplicated().any():
            raise MbenchError(
                f"{columns.origin} has a row for each {name}. If those are targets, add "
                f"--option long={','.join([*naming, name])}; to average them, "
                f"long={','.join(naming) or 'none'}."
            )
