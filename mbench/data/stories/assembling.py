"""What time series and word-by-word responses have in common on their way to a `Dataset`."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from mbench.core.assemblies import as_strings, make_responses, stimuli_of
from mbench.core.benchmark import Dataset
from mbench.core.design import Design
from mbench.core.errors import MbenchError, listing
from mbench.core.limits import within_limit
from mbench.core.protocols import sorted_groups
from mbench.data.splitters import GivenFolds
from mbench.data.stories.covariates import covariates

type Table = Mapping[str, Any] | pd.DataFrame
ONE_STORY = "story"
MAX_DELAYS = 64


def as_table(given: Table, needed: Sequence[str], what: str) -> pd.DataFrame:
    """With a `story`, which is a string and orders the stories."""
    try:
        table = pd.DataFrame({name: pd.Series(own).to_numpy() for name, own in given.items()})
    except (ValueError, AttributeError) as error:
        raise MbenchError(f"The {what} must be columns of one length, by name.") from error
    if (lacking := [name for name in needed if name not in table]) or table.empty:
        raise MbenchError(f"The {what} need rows, and the columns {listing(lacking or needed)}.")
    stories = as_strings(table["story"]) if "story" in table else np.full(len(table), ONE_STORY)
    if "" in stories:
        raise MbenchError(f"Some of the {what} have no story.")
    return table.assign(story=pd.Series(stories, dtype=object))


def as_values(values: ArrayLike, n_rows: int) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim not in {1, 2} or len(array) != n_rows or array.dtype.kind not in "biuf":
        raise MbenchError(
            f"Expected numbers of the shape ({n_rows:,} rows, targets); got {array.dtype} of the "
            f"shape {array.shape}."
        )
    return array.reshape(n_rows, -1)


def as_numbers(table: pd.DataFrame, name: str) -> pd.Series:
    try:
        return pd.to_numeric(table[name]).astype(float)
    except (ValueError, TypeError) as error:
        raise MbenchError(f"Each `{name}` must be a number ({error}).") from error


def as_texts(words: pd.Series) -> list[str]:
    within_limit("words", len(words), "The data")
    return [unicodedata.normalize("NFC", " ".join(word.split())) for word in as_strings(words)]


def in_reading_order(table: pd.DataFrame, by: str) -> pd.DataFrame:
    ranks = {story: rank for rank, story in enumerate(sorted_groups(table["story"]))}
    return table.iloc[np.lexsort([table[by], table["story"].map(ranks)])]


def of_story(story: str) -> str:
    """For a message; nothing if the user named no stories."""
    return "" if story == ONE_STORY else f" of {story!r}"


def word_ids(words: pd.DataFrame) -> pd.Series:
    """Each ends in its word, so that the ids of one story never pass for those of another."""
    numbers = words.groupby("story").cumcount().map(".{:05}.".format)
    return words["story"] + numbers + words["stimulus"].str[:20]


def checked_delays(delays: Sequence[int]) -> list[int]:
    if not 0 < len(own := sorted(set(delays))) <= MAX_DELAYS or own[0] < 0 or np.mod(own, 1).any():
        raise MbenchError(f"Give 1 to {MAX_DELAYS} delays, each a whole number of rows from 0.")
    return list(map(int, own))


def assembled(
    values: np.ndarray,
    rows: pd.DataFrame,
    neuroids: Table | None,
    words: pd.DataFrame,
    design: Design,
    gap: int,
    language: str,
    notes: list[str],
) -> Dataset:
    target = make_responses(values, rows, {} if neuroids is None else neuroids)
    controls, more = covariates(words, design, stimuli_of(target), language)
    return Dataset(
        target,
        notes=[*notes, *more],
        stimuli=as_stimuli(words.filter(["stimulus_id", "stimulus", "story", "onset", "offset"])),
        design=design,
        covariates=controls,
        splitter=GivenFolds(gap),
    )


def as_stimuli(table: pd.DataFrame) -> xr.DataArray:
    coords = {name: ("presentation", column.to_numpy()) for name, column in table.items()}
    return xr.DataArray(table["stimulus"].to_numpy(object), dims="presentation").assign_coords(
        coords
    )
