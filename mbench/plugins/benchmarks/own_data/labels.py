"""A table of labelled texts, as a dataset."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mbench.core.assemblies import make_labels, presentations_of
from mbench.core.columns import column_key, present
from mbench.core.contracts import Dataset
from mbench.core.errors import MbenchError, listing
from mbench.core.folds import TRAINING, all_rows, check_apart
from mbench.core.numbers import is_missing
from mbench.core.questions import Reading
from mbench.plugins.benchmarks.ethics.rows import without_texts
from mbench.plugins.benchmarks.own_data.columns import Columns
from mbench.plugins.benchmarks.own_data.design import find_design
from mbench.plugins.benchmarks.own_data.repeats import given_groups, refuse_unexplained
from mbench.plugins.benchmarks.own_data.spellings import one_spelling, respell
from mbench.plugins.benchmarks.own_data.targets import find_label

MAX_CLASSES = 1000


def from_labels(columns: Columns, label: str, training: Columns | None) -> Dataset:
    """`training` has the table to fit on, if there is one."""
    if training:
        own = find_label(training)
        if not own or _layout(training, own) != _layout(columns, label):
            raise MbenchError(
                f"{training.origin} cannot be the training split of {columns.origin}, whose text "
                f"and label are {listing(_layout(columns, label))}. Score such benchmarks apart."
            )
        note = f"The training split is {Path(str(training.origin)).name}."
        return _fixed_split(columns, training, label, own, note)
    if (split := _split_of(columns)) is None:
        return _labelled(columns, label)
    columns.uses[str(split.name)] = "split"
    test, train = (columns.only((split == side).to_numpy()) for side in ("test", TRAINING))
    return _fixed_split(test, train, label, label, "Only train and test rows are used.")


def _layout(columns: Columns, label: str) -> list[str]:
    return [column_key(columns.roles["text"]), column_key(label)]


def _fixed_split(tested: Columns, training: Columns, label: str, own: str, note: str) -> Dataset:
    dataset, train = _labelled(tested, label), _labelled(training, own)
    rows = presentations_of(train.target).assign(label=train.target.values)
    rows, notes = without_texts(rows, [presentations_of(dataset.target)])
    if unknown := sorted(set(dataset.target.values) - set(rows["label"])):
        raise MbenchError(f"No training row has the label {listing(unknown)}. Spell labels alike.")
    rows["stimulus_id"] = "train " + rows["stimulus_id"]
    notes = [*dataset.notes, note, *(f"Training split: {one}" for one in train.notes), *notes]
    labels = make_labels(rows["label"].to_numpy(), rows.drop(columns="label"))
    dataset = replace(dataset, train=labels, notes=notes)
    try:
        check_apart(presentations_of(all_rows(dataset)))
    except MbenchError as error:
        readings = [Reading("take the texts as independent", {"group": "none"})]
        if "split" in tested.uses.values():
            readings.insert(0, Reading("deal the groups to new folds", {"fold": "none"}))
        raise tested.ask(str(error), readings) from error
    return dataset


def _labelled(columns: Columns, label: str) -> Dataset:
    """One row a stimulus. Where several people labelled it, the commonest label counts."""
    labels = columns[label].cells.map(_spelled)
    missing = is_missing(labels) | labels.isin(map(_spelled, columns.options.missing or ())).values
    notes = [f"{missing.sum():,} row(s) with no label are left out."] if missing.any() else []
    columns = columns.only(~missing)
    columns.uses[label] = "label"
    labels = labels[~missing].astype(object).reset_index(drop=True)
    if not 2 <= labels.nunique() <= MAX_CLASSES:
        raise MbenchError(
            f"{columns.origin}: the column {label} has {labels.nunique():,} class(es); 2 to "
            f"{MAX_CLASSES:,} are needed."
        )
    labels = one_spelling(labels, "classes", columns)
    notes += respell(columns)
    refuse_unexplained(columns, given_groups(columns), [])
    design = find_design(columns, pd.get_dummies(labels).to_numpy())

    rows, labels = design.rows, labels[design.rows.index]
    stimulus = rows.groupby(["stimulus_id", "stimulus"]).ngroup()
    votes = stimulus.groupby([stimulus, labels]).transform("size")
    best = stimulus[votes == votes.groupby(stimulus).transform("max")]
    best = best[~pd.concat([best, labels[best.index]], axis=1).duplicated()]
    tied = best.duplicated(keep=False)
    if stimulus.duplicated().any():
        n_tied = best[tied].nunique()
        notes.append(f"Each stimulus takes its commonest label; {n_tied:,} tied ones are left out.")
    design.rows = rows.loc[best.index[~tied]].drop(columns="subject", errors="ignore")
    labels = labels[design.rows.index]
    notes.insert(
        0, f"Classes: {listing((f'{k} ({n:,})' for k, n in labels.value_counts().items()), 20)}."
    )
    return design.dataset(lambda rows: make_labels(labels.to_numpy(str), rows), notes)


def _spelled(cell: object) -> str:
    """1 is 1.0, and Yes is yes."""
    text = "" if pd.isna(cell) else str(cell).strip().casefold()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def _split_of(columns: Columns) -> pd.Series | None:
    for name in [] if columns.options.fold else present(columns.table, ["split"]):
        split = columns.table[name].map(_spelled).str.removesuffix("ing")
        if {TRAINING, "test"} <= set(split):
            return split
        if TRAINING in set(split) and split.nunique() > 1:
            raise columns.ask(
                f"the column {name} has {listing(split.unique())}, but no test.",
                [
                    Reading("test on the rows that are not for training", {"fold": name}),
                    Reading("deal all rows to folds", {"fold": "none"}),
                ],
            )
    return None
