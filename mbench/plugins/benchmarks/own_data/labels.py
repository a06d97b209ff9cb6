"""A table of labelled texts, as a dataset."""

import re
from pathlib import Path

import pandas as pd
import xarray as xr

from mbench.core.assemblies import make_labels
from mbench.core.columns import column_key, present
from mbench.core.contracts import Dataset
from mbench.core.errors import MbenchError, listing
from mbench.plugins.benchmarks.ethics.rows import contrast_pairs, without_texts
from mbench.plugins.benchmarks.own_data.columns import NOT_NUMBERS, Columns, identified
from mbench.plugins.benchmarks.own_data.options import ETHICS_TEXTS
from mbench.plugins.benchmarks.own_data.roles import JOINT, described, misread

NO_LABEL = {"", "na", "n/a", "nan", "#n/a", "<na>"}
MOST_CLASSES = 1000
MOST_CONFLICTS = 0.2  # of the rows: beyond this, the text is likely to lack a part


def from_labels(columns: Columns, training: Columns | None) -> Dataset:
    split = None if training else _split_of(columns)
    rows, notes = _labelled_rows(columns, slice(None) if split is None else split == "test")
    classes = listing((f"{k} ({n:,})" for k, n in rows["label"].value_counts().items()), 20)
    notes.insert(0, f"{described(columns.roles)} Label: {columns.label}. Classes: {classes}.")
    if training:
        if _layout(training) != _layout(columns):
            raise MbenchError(
                f"{training.origin} cannot be the training split of {columns.origin}, whose text "
                f"and label are {listing(_layout(columns))}. Score such benchmarks apart."
            )
        train, more = _labelled_rows(training, slice(None))
        notes.append(f"The training split is {Path(str(training.origin)).name}.")
    elif split is not None:
        train, more = _labelled_rows(columns, split == "train")
        notes.append(f"Split by the column {split.name}; only train and test rows are used.")
    else:
        return Dataset(_assembly(rows, columns), notes=notes)
    notes += [f"Training split: {note}" for note in more]
    train, leak_notes = without_texts(train, [rows])
    if unknown := sorted(set(rows["label"]) - set(train["label"])):
        raise MbenchError(f"No training row has the label {listing(unknown)}. Spell labels alike.")
    train = train.assign(stimulus_id="train " + train["stimulus_id"].astype(str))
    return Dataset(_assembly(rows, columns), _assembly(train, columns), notes=notes + leak_notes)


def _layout(columns: Columns) -> list[str]:
    return [column_key(columns.roles["stimulus"]), column_key(columns.label)]


def _labelled_rows(columns: Columns, some: slice | pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """One row a stimulus. Where several people labelled it, the commonest label counts."""
    rows, notes = identified(columns.rows[some])
    if "group" not in rows and set(map(column_key, columns.roles["stimulus"].split(JOINT))) <= set(
        ETHICS_TEXTS
    ):
        rows = rows.assign(group=contrast_pairs(rows["stimulus"].astype(str)))
        columns.roles["group"] = "neighbouring rows with words in common"
    rows = rows.assign(label=columns.table[columns.label].map(_spelled))
    if (missing := rows["label"].isin(NO_LABEL)).any():
        notes.append(f"{missing.sum():,} row(s) with no label are left out.")
        rows = rows[~missing]
    if not 2 <= (n_classes := rows["label"].nunique()) <= MOST_CLASSES:
        raise MbenchError(
            f"{columns.origin}: the column {columns.label} has {n_classes:,} class(es); 2 to "
            f"{MOST_CLASSES:,} are needed."
        )
    _refuse_partial_texts(rows, columns)
    stimulus = rows.groupby(["stimulus_id", "stimulus"]).ngroup()
    votes = stimulus.groupby([stimulus, rows["label"]]).transform("size")
    best = rows[votes == votes.groupby(stimulus).transform("max")]
    best = best.drop_duplicates(["stimulus_id", "stimulus", "label"])
    tied = stimulus[best.index].duplicated(keep=False)
    if stimulus.duplicated().any():
        n_tied = stimulus[best.index[tied]].nunique()
        notes.append(f"Each stimulus takes its commonest label; {n_tied:,} tied ones are left out.")
    return best[~tied].drop(columns="subject", errors="ignore"), notes


def _spelled(cell: object) -> str:
    """1 is 1.0, and Yes is yes."""
    text = "" if pd.isna(cell) else str(cell).strip().casefold()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def _refuse_partial_texts(rows: pd.DataFrame, columns: Columns) -> None:
    conflicts = rows.groupby("stimulus")["label"].transform("nunique") > 1
    if "subject" not in rows and conflicts.mean() > MOST_CONFLICTS:
        words = [
            n for n, why in columns.reasons.items() if why == NOT_NUMBERS and n != columns.label
        ]
        raise MbenchError(
            f"{columns.origin}: {conflicts.sum():,} rows share a text but not its label. If the "
            f"text has another part{f' ({listing(words)}?)' * bool(words)}, name all parts with "
            "--option text=A,B. If people disagree, name their column with subject=."
        )


def _split_of(columns: Columns) -> pd.Series | None:
    for name in present(columns.table, ["split"]):
        split = columns.table[name].map(_spelled).str.removesuffix("ing")
        if {"train", "test"} <= set(split):
            return split
        if "train" in set(split) and split.nunique() > 1:
            raise MbenchError(
                f"{columns.origin}: the column {name} has {listing(split.unique())}, but no test. "
                "Mark the test rows so, or remove the column to use folds."
            )
    return None


def _assembly(rows: pd.DataFrame, columns: Columns) -> xr.DataArray:
    try:
        return make_labels(rows["label"].to_numpy(str), rows.drop(columns="label"))
    except MbenchError as error:
        raise misread(error, columns.roles, columns.origin) from error
