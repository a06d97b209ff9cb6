"""A response to each word, such as a reading time or an ERP."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from mbench.core.benchmark import Dataset
from mbench.core.design import PLACE, Design
from mbench.core.errors import MbenchError
from mbench.data.splitters import N_FOLDS
from mbench.data.stories import assembling
from mbench.data.stories.stretches import BLOCK, DRIFT, GAP, stretches
from mbench.data.stories.versions import versions

SECONDS_A_WORD = 0.4


def make_word_responses(
    values: ArrayLike,
    words: Mapping[str, Any] | pd.DataFrame,
    neuroids: Mapping[str, Any] | pd.DataFrame | None = None,
    *,
    delays: Sequence[int] = (0, 1),
    step: float = SECONDS_A_WORD,
    test_story: str | None = None,
    language: str = "en",
) -> Dataset:
    """Responses to the words of stories or sentences, which are read in their context.

    Args:
        values: (row, target). A word with only NaN is still read as context.
        words: For each row its `word`, its `position` in the story, and any `story`, `subject` and
            conditions. Stories with one value of `group` share a fold.
        neuroids: The targets' coordinates, as for `make_responses`.
        delays: A response is fitted on the words that are this many places before it.
        step: Roughly the seconds from row to row, which sets the lengths of gaps and blocks.
        test_story: The one story to test on, in place of six folds.
        language: That of the control for word frequency, such as "de"; or "none".

    Example:
        words = {"word": text.split(), "position": range(len(times))}
        mbench.score("openai-community/gpt2", mbench.make_word_responses(times, words))
    """
    rows = assembling.as_table(words, ["word", "position"], "words")
    values = assembling.as_values(values, len(rows))
    rows = rows.assign(position=assembling.as_numbers(rows, "position"))
    rows = assembling.in_reading_order(rows, "position")
    words = _distinct_words(rows)
    numbers = rows.groupby(["story", "position"], sort=False).ngroup()
    values = values[rows.index]
    if not (answered := np.isfinite(values).any(axis=1)).any():
        raise MbenchError("No word has a response.")
    counts, block = words["story"].iloc[numbers[answered].unique()].value_counts(), BLOCK / step
    is_long = counts.median() >= block / 2 or len(counts) < N_FOLDS
    places = versions(words).rename(columns={"in_text": "place"}).assign(story=words["story"])
    found = stretches(places, block if is_long else np.inf, test_story)
    words = words.drop(columns="group", errors="ignore").join(found.table)

    own = words[["stimulus_id", "stimulus", "fold", "group", PLACE]].iloc[numbers]
    rows = rows.drop(columns=["word", *own], errors="ignore").join(own.set_axis(rows.index))
    notes = [f"{len(words):,} words in {words['story'].nunique():,} stories. {found.note}"]
    if n_unanswered := len(words) - numbers[answered].nunique():
        notes.append(f"{n_unanswered:,} word(s) have no response, and are only context.")

    weights = [_lagged(words[PLACE].to_numpy(), d) for d in assembling.checked_delays(delays)]
    design = Design(words["stimulus_id"].tolist(), weights, DRIFT * step if is_long else 0)
    return assembling.assembled(
        values[answered],
        rows[answered],
        neuroids,
        words,
        design,
        round(GAP / step),
        language,
        notes,
    )


def _distinct_words(rows: pd.DataFrame) -> pd.DataFrame:
    """Each place of each story once, in order."""
    if rows["position"].isna().any():
        raise MbenchError("Each word needs a position.")
    words = rows.filter(["story", "position", "word", "group"])
    words = words.drop_duplicates(["story", "position", "word"])
    words = words.assign(stimulus=assembling.as_texts(words["word"]))
    words = words.drop_duplicates(["story", "position", "stimulus"]).reset_index(drop=True)
    is_twice = words.duplicated(["story", "position"], keep=False)
    if is_twice.any():
        one, other = words[is_twice].head(2).itertuples()
        raise MbenchError(
            f"Position {one.position:g} of {one.story!r} has several words, such as "
            f"{one.stimulus!r} and {other.stimulus!r}. Each version of a story needs a name of its "
            "own. If positions are counted by rows, no subject's row may be missing."
        )
    if (is_blank := words["stimulus"] == "").any():
        blank = words[is_blank].iloc[0]
        raise MbenchError(f"Position {blank['position']:g} of {blank['story']!r} has no word.")
    places = words.groupby("story").cumcount()
    return words.assign(**{PLACE: places}, stimulus_id=assembling.word_ids(words))


def _lagged(places: np.ndarray, delay: int) -> sparse.csr_array:
    rows = np.flatnonzero(places >= delay)
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_array((ones, (rows, rows - delay)), (len(places), len(places)))
