"""A table of labelled texts, as a dataset."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from mbench.core.assemblies import as_strings, make_labels
from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError, listing
from mbench.core.questions import Reading
from mbench.data.columns import column_key, label_key, present
from mbench.data.folds import checked, without_texts
from mbench.data.numbers import is_missing
from mbench.data.splitters import TRAINING
from mbench.data.user_data.columns import Columns
from mbench.data.user_data.design import find_design
from mbench.data.user_data.names import UNNAMED
from mbench.data.user_data.repeats import given_groups, refuse_unexplained
from mbench.data.user_data.spellings import one_spelling, respell
from mbench.data.user_data.targets import MAX_CLASSES_UNASKED, find_label
from mbench.data.user_data.values import USUAL_CODE, are_all_meant, ask_about_codes

MAX_CLASSES = 1000
SPLIT = "split"


def from_labels(columns: Columns, label: str, training: Columns | None) -> Dataset:
    """`training` has the table to fit on, if there is one."""
    columns.uses[label] = "label"
    if training:
        own = find_label(training)
        if not own or _layout(training, own) != _layout(columns, label):
            raise MbenchError(
                f"{training.origin} cannot be the training split of {columns.origin}, whose text "
                f"and label are {listing(_layout(columns, label))}. Score such benchmarks apart."
            )
        note = f"The training split is {Path(str(training.origin)).name}."
        return _fixed_split(columns, columns.table, training.table, label, note)
    if (split := _split_of(columns)) is None:
        return _labelled(columns, label)
    test, train = (columns.table[(split == side).to_numpy()] for side in ("test", TRAINING))
    for name in [] if columns.options.id else present(test, ["stimulus_id", "id"]):
        if test[name].is_unique:
            columns.roles.setdefault("id", name)
    return _fixed_split(columns, test, train, label, "Only train and test rows are used.")


def _layout(columns: Columns, label: str) -> list[str]:
    return [column_key(columns.roles["text"]), column_key(label)]


def _fixed_split(
    columns: Columns, test: pd.DataFrame, train: pd.DataFrame, label: str, note: str
) -> Dataset:
    """Both splits as one table with a column of folds, so that what ties them together shows."""
    text, id_column = columns.roles["text"], columns.roles.get("id")
    # A column with no name numbers the rows of each split, and ties nothing.
    names = {column_key(name): name for name in test if not UNNAMED.fullmatch(column_key(name))}
    train = train.rename(columns=lambda name: names.get(column_key(name), ""))
    train = train.drop(columns="", errors="ignore")
    shown = [pd.DataFrame({"stimulus": as_strings(side[text])}) for side in (train, test)]
    kept, notes = without_texts(shown[0], shown[1:])
    train = train.iloc[kept.index]
    if id_column:  # ids may start again in each split
        train = train.assign(
            **{id_column: f"{TRAINING} " + as_strings(train.get(id_column, train[text]))}
        )
    split = names.get(SPLIT, SPLIT)
    sides = [test.assign(**{split: "test"}), train.assign(**{split: TRAINING})]
    both = columns.holding(pd.concat(sides, join="inner"))
    both.roles["fold"] = split

    dataset = _labelled(both, label)
    if not id_column:
        target, is_train = dataset.target, dataset.target["fold"] == TRAINING
        ids = target["stimulus_id"].where(~is_train, f"{TRAINING} " + target["stimulus_id"])
        dataset = replace(dataset, target=target.assign_coords(stimulus_id=ids.variable))
    dataset = checked(dataset)
    known = () if dataset.train is None else dataset.train.values
    if unknown := sorted(set(dataset.target.values) - set(known)):
        raise MbenchError(
            f"No training row has the label {listing(unknown)}. Spell labels alike, or leave it "
            "out with --option missing=LABEL."
        )
    return replace(dataset, notes=[*dataset.notes, note, *notes])


def _labelled(columns: Columns, label: str) -> Dataset:
    """One row a stimulus. Where several people labelled it, the commonest label counts."""
    labels = columns[label].cells.map(_spelled)
    missing = is_missing(labels) | labels.isin(map(_spelled, columns.options.missing or ())).values
    notes = [f"{missing.sum():,} row(s) with no label are left out."] if missing.any() else []
    columns = columns.only(~missing)
    labels = labels[~missing].astype(object).reset_index(drop=True)
    if not 2 <= labels.nunique() <= MAX_CLASSES:
        raise MbenchError(
            f"{columns.origin}: the column {label} has {labels.nunique():,} class(es); 2 to "
            f"{MAX_CLASSES:,} are needed."
        )
    codes = [name for name in labels.unique() if USUAL_CODE.fullmatch(name)]
    if codes and labels.nunique() <= MAX_CLASSES_UNASKED and not are_all_meant(columns.options):
        ask_about_codes(codes, label, columns)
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
    return "" if pd.isna(cell) else label_key(cell)


def _split_of(columns: Columns) -> pd.Series | None:
    for name in [] if columns.options.fold else present(columns.table, [SPLIT]):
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
