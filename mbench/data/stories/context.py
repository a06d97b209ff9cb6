"""Windows: each word or sentence with what is read before it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import as_strings, presentations_of, stimuli_of
from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError
from mbench.core.features import Context
from mbench.data.columns import present
from mbench.data.folds import all_rows
from mbench.data.numbers import likely_numbers
from mbench.data.stories.covariates import as_covariate, position

WINDOW_WORDS = {"auto": 32, "passage": 1024, "none": 1}
HEARD = 0.3  # the weight from which a word counts as a row's own


def with_context(dataset: Dataset, asked: Context | None) -> Dataset:
    """With `stimuli` wherever they are to be read in context. Whole texts have their group's."""
    if dataset.stimuli is not None:
        return replace(dataset, context=asked or dataset.context)
    if asked in {None, "none", "auto"}:
        return dataset
    stimuli, note = _in_passages(dataset)
    places = position(np.arange(len(stimuli)), stimuli["story"].values)
    return replace(
        dataset,
        stimuli=stimuli,
        context=asked or "auto",
        covariates={"position": as_covariate(places, stimuli), **dataset.covariates},
        notes=[*dataset.notes, note],
    )


def windows(stimuli: xr.DataArray, context: Context) -> xr.DataArray:
    """The stimuli with their windows as texts, and their own texts as `part`."""
    parts = stimuli["stimulus"].values
    n_words = context if isinstance(context, int) else WINDOW_WORDS[context]
    texts = np.array([*_windows(parts, stimuli["story"].values, n_words - 1)], object)
    along = {"stimulus": ("presentation", texts), "part": ("presentation", parts)}
    return stimuli.copy(data=texts).assign_coords(along)


def latest_windows(dataset: Dataset, rows: xr.DataArray) -> np.ndarray:
    """For each row, the window that ends in the last word to affect it; or "" if none does."""
    assert dataset.stimuli is not None and dataset.design
    is_heard: Any = sum(matrix > HEARD for matrix in dataset.design.weights_of(rows))
    numbers = np.arange(1, len(dataset.stimuli) + 1)
    latest = (is_heard * numbers).max(axis=1).toarray()
    return np.array(["", *windows(dataset.stimuli, "auto").values], object)[latest]


def _windows(parts: np.ndarray, stories: np.ndarray, n_before: int) -> Iterator[str]:
    before: deque[str] = deque(maxlen=n_before)
    for n, part in enumerate(parts):
        if n and stories[n] != stories[n - 1]:
            before.clear()
        yield " ".join([*before, part])
        before.extend(part.split(" "))


def _in_passages(dataset: Dataset) -> tuple[xr.DataArray, str]:
    trials = all_rows(dataset).drop_vars("fold", errors="ignore")
    stimuli, rows = stimuli_of(trials), presentations_of(trials)
    table = presentations_of(stimuli)
    for own in (table, rows):  # a group may hold several stories, such as an item's versions
        own["group"] = own["group"] + ("/" + as_strings(own["story"]) if "story" in table else "")
    if table["group"].is_unique or dataset.inferred.get("group") == "variants":
        raise MbenchError(
            "The option context needs passages: groups of texts that follow each other. For a "
            "table, name their column with --option group=COLUMN."
        )
    if column := next(iter(present(table, ["position"])), None):
        order, by = likely_numbers(table[column]), f"the column {column}"
        if np.isnan(order).any() or table.assign(at=order).duplicated(["group", "at"]).any():
            raise MbenchError(f"The column {column} must number the texts of each passage.")
    else:
        by, firsts = "the order of the rows", rows.drop_duplicates("stimulus_id")
        order = pd.Index(firsts["stimulus_id"]).get_indexer(table["stimulus_id"])
        _refuse_several_orders(
            rows.drop_duplicates(rows.columns.intersection(["stimulus_id", "subject"]))
        )
    stimuli = stimuli.assign_coords(story=("presentation", table["group"].to_numpy(object)))
    note = f"Each text is read after the earlier ones of its group, by {by}."
    return stimuli[np.lexsort([order, pd.factorize(table["group"])[0]])], note


def _refuse_several_orders(rows: pd.DataFrame) -> None:
    """Rows that were shuffled or sorted say nothing about the order of reading."""
    passages = rows.groupby(rows.columns.intersection(["subject", "group"]).tolist())
    earlier = passages["stimulus_id"].shift()
    pairs = set(zip(earlier, rows["stimulus_id"], strict=True))
    own = rows.drop_duplicates("stimulus_id")
    is_scattered = (own["group"] != own["group"].shift()).sum() > 1.5 * own["group"].nunique()
    is_sorted = own.groupby("group")["stimulus"].is_monotonic_increasing.all()
    if is_scattered or is_sorted or any((b, a) in pairs for a, b in pairs):
        raise MbenchError(
            "The rows do not show in which order a passage's texts are read. Add a column named "
            "position that numbers them, or name one with --option position=COLUMN."
        )
