"""From a user's rows to stimuli, groups and folds. Tables and arrays both come through here."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError
from mbench.core.questions import Reading
from mbench.data.columns import ETHICS_TEXTS, PASSAGE_COLUMNS, column_key
from mbench.data.folds import check_apart, linked, same_texts
from mbench.data.splitters import TRAINING
from mbench.data.texts import words
from mbench.data.user_data import likeness
from mbench.data.user_data.columns import Columns
from mbench.data.user_data.likeness import contrast_pairs
from mbench.data.user_data.options import VARIANTS, is_none
from mbench.data.user_data.repeats import stimulus_ids
from mbench.data.user_data.ties import Ties
from mbench.data.user_data.timeline import Timeline, find_timeline
from mbench.stats.estimates import MIN_UNITS

RESERVED = {"presentation", "neuroid", "neuroid_id", "layer", "weight", "unit"}
RESERVED |= {"stimulus", "stimulus_id", "group", "fold", "subject"}


@dataclass
class Design:
    """`rows` has the coordinates of the rows that are kept, indexed by their places in the data."""

    columns: Columns
    rows: pd.DataFrame
    offsets: list[str] = field(default_factory=list)
    inferred: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    timeline: Timeline | None = None

    def responses(self, values: np.ndarray) -> np.ndarray:
        if self.timeline and self.timeline.is_long:
            values = self.timeline.without_drift(values, self.rows["fold"])
            self.notes.append(
                "Slow drift is removed from the responses, in each run and fold apart."
            )
        return values if len(values) == len(self.rows) else values[self.rows.index]

    def dataset(self, make: Callable[[pd.DataFrame], xr.DataArray], notes: list[str]) -> Dataset:
        try:
            target = make(self.rows)
        except MbenchError as error:
            raise MbenchError(
                f"{self.columns.origin}: {error} {self.columns.described()[0]} Change that with "
                "--option id=, group= or subject=, each a column or `none`."
            ) from error
        notes = [*self.columns.described(), *notes, *self.notes]
        return Dataset(target, notes=notes, offsets=self.offsets, inferred=self.inferred)


def find_design(columns: Columns, values: np.ndarray, *, repeats_apart: bool = True) -> Design:
    """`values` has a number for each row and target. Without ids, a text that repeats for no
    subject is another stimulus if `repeats_apart`."""
    options, texts = columns.options, columns.filled(columns.roles["text"])
    design = Design(columns, pd.DataFrame({"stimulus": texts}))
    rows, numbers = design.rows, same_texts(texts)
    for role in {"subject", "fold"} & set(columns.roles):
        rows[role] = columns.role(role)
    if "fold" in rows:
        is_training = rows["fold"].str.casefold().isin([TRAINING, "training"])
        rows["fold"] = rows["fold"].mask(is_training, TRAINING)

    bags = [tuple(words(text)) for text in texts.groupby(numbers).first()]
    windows = None if is_none(options.time) else likeness.windows(bags)
    in_time = windows if windows and windows.are_in_time else None
    timeline = None if "fold" in rows else find_timeline(columns, numbers, in_time, values)
    if timeline and timeline.name in columns.table:
        columns.uses[timeline.name] = "time"

    ties = Ties(columns, numbers, None if in_time else _variants(columns, numbers, bags, windows))
    if not is_none(options.offsets):
        further = [
            t for t in ties.named(options.offsets or ()) if t.name != columns.roles.get("subject")
        ]
        for tie in further:
            name = _unreserved(tie.name)
            rows[name], columns.uses[tie.name] = tie.labels, "offsets"
            design.offsets.append(name)
        design.offsets.append("subject")
    group = ties.group(timeline and timeline.series)
    if group:
        rows["group"] = group.labels.astype(object).fillna(texts)
        _record_group(design, group.name)

    if repeats_apart:
        is_given = "group" not in design.inferred and not (group and group.name == VARIANTS)
        shown = rows if is_given else rows.drop(columns="group")
        rows["stimulus_id"], notes = stimulus_ids(columns, shown)
        design.notes += notes
    elif "id" in columns.roles:
        rows["stimulus_id"] = columns.role("id")
    if timeline:
        _put_in_time(design, timeline)
    elif options.time and not is_none(options.time):
        design.notes.append(
            "time= changes nothing, as the subjects share no order or folds are given."
        )
    _refuse_parted_groups(design)
    others = {c.name: _unreserved(c.name) for c in columns.unused}
    others = {name: kept for name, kept in others.items() if kept not in design.rows}
    design.rows = design.rows.join(
        columns.table[[*others]].rename(columns=others).reset_index(drop=True)
    )
    return design


def _variants(
    columns: Columns, numbers: np.ndarray, bags: likeness.Words, chains: likeness.Windows | None
) -> pd.Series | None:
    """For each row, a label that it shares with the other variants of its item."""
    texts = columns.filled(columns.roles["text"])
    if _is_ethics(columns):
        pairs = pd.Series(contrast_pairs(texts))
        if (folds := columns.role("fold")) is not None:
            pairs += (folds != folds.shift()).cumsum()
        if MIN_UNITS <= pairs.nunique() < len(pairs):
            return pairs.map("{:06} ".format) + texts.groupby(pairs).transform("first").str[:60]
    found = [
        sets for sets in (likeness.variants(bags), chains and chains.story) if sets is not None
    ]
    return texts.groupby(linked(*found)[numbers]).transform("min") if found else None


def _is_ethics(columns: Columns) -> bool:
    named_so = {column_key(part) for part in columns.text_parts} <= set(ETHICS_TEXTS)
    return named_so and "label" in columns.uses.values()


def _record_group(design: Design, name: str) -> None:
    columns = design.columns
    columns.uses |= dict.fromkeys(name.split(","), "group")
    if name == VARIANTS:
        design.notes.append(
            "Texts that look like variants of one item share a fold. A column of items is surer."
        )
    usual = ["group", *PASSAGE_COLUMNS, *([VARIANTS] if _is_ethics(columns) else [])]
    if not columns.options.group and column_key(name) not in usual:
        design.inferred["group"] = name


def _put_in_time(design: Design, timeline: Timeline) -> None:
    rows = design.rows
    found, how = timeline.folds(rows.get("group", rows["stimulus"]), design.columns)
    kept = rows.drop(columns="group", errors="ignore").join(found, how="inner").sort_index()
    lost = (
        f" {len(rows) - len(kept):,} row(s) are left out for that." if len(kept) < len(rows) else ""
    )
    design.notes.append(f"The rows are in time, so the folds are {how}.{lost}")
    design.rows, design.timeline, design.inferred["time"] = kept, timeline, timeline.name


def _refuse_parted_groups(design: Design) -> None:
    """Given folds that would leak are refused later in any case. Here the ways out are known."""
    if "fold" not in (columns := design.columns).roles:
        return
    try:
        check_apart(design.rows.assign(group=design.rows.get("group", design.rows["stimulus"])))
    except MbenchError as error:
        is_one_table = not getattr(columns.options, "train", None)
        readings = (
            [Reading("deal the groups to new folds", {"fold": "none"})] if is_one_table else []
        )
        if "group" in design.rows and not columns.options.group:
            readings.append(Reading("take the texts as independent", {"group": "none"}))
        raise columns.ask(str(error), readings) from error
    if column_key(columns.roles["fold"]) == "fold":
        design.inferred["fold"] = columns.roles["fold"]


def _unreserved(name: str) -> str:
    return f"{name} (column)" if name in RESERVED else name
