"""Words with their times, as aligners and annotators give them."""

import re

import numpy as np
import pandas as pd

from mbench.core.errors import MbenchError
from mbench.data.stories import assembling
from mbench.data.stories.assembling import Table

# Pauses and noises, as the common aligners and transcribers mark them.
NO_WORD = re.compile(r"|sp|sil|spn|ns|br|lg|#|\{.*\}|<.*>|\[.*\]", re.IGNORECASE)
CLITIC = re.compile(r"['\u2019]?(s|d|ll|m|re|ve)|n['\u2019]?t", re.IGNORECASE)
MAX_OVERLAPPING, MAX_REVERSED = 0.3, 0.02  # of the words
SECONDS_A_WORD = (0.03, 20)
ROUNDING = 0.02  # seconds


def timed_words(given: Table) -> tuple[pd.DataFrame, list[str]]:
    """`stimulus_id`, `stimulus`, `story`, `onset` and `offset`, in order; and notes."""
    words = assembling.as_table(given, ["word", "onset"], "words")
    onsets = assembling.as_numbers(words, "onset")
    if "offset" in words:
        offsets = assembling.as_numbers(words, "offset")
    else:
        offsets = onsets + (assembling.as_numbers(words, "duration") if "duration" in words else 0)
    words = words.filter(["story", "group"]).assign(
        stimulus=assembling.as_texts(words["word"]), onset=onsets, offset=offsets.fillna(onsets)
    )
    is_mark = words["stimulus"].map(NO_WORD.fullmatch).notna()
    is_twice = words.duplicated() & words["onset"].notna() & ~is_mark
    words = words[~(is_mark | is_twice)]
    if words["onset"].notna().sum() < 2:
        raise MbenchError("The table of words has no words with onsets.")
    if np.isinf(words[["onset", "offset"]]).any(axis=None):
        raise MbenchError("Some of the words' times are infinite.")
    if (is_wrong := words["offset"] < words["onset"]).mean() > MAX_REVERSED:
        wrong = words[is_wrong].iloc[0]
        raise MbenchError(
            f"The word {wrong['stimulus']!r} starts at {wrong['onset']:g} and ends at "
            f"{wrong['offset']:g}. If that is its length, name the column duration."
        )
    words["offset"] = words["offset"].mask(is_wrong, words["onset"])
    n_untimed = words["onset"].isna().sum()
    words = assembling.in_reading_order(_with_untimed_placed(words), "onset")
    overlaps = words["onset"] < words.groupby("story")["offset"].shift() - ROUNDING
    n_phrases = words["stimulus"].str.contains(" ").sum()
    words = _one_word_a_row(words)
    _check_pace(words, overlaps.mean())
    counts = {
        "pause(s) or noise(s) are no words": is_mark.sum(),
        "repeated row(s) of words count once": is_twice.sum(),
        "word(s) end before they start, and count as instants": is_wrong.sum(),
        "word(s) without times go with the word before": n_untimed,
        "word(s) overlap the one before, and are read in the order of their onsets": overlaps.sum(),
        "row(s) have several words, which are spread evenly over their time": n_phrases,
    }
    notes = [f"{n:,} {what}." for what, n in counts.items() if n]
    return words.assign(stimulus_id=assembling.word_ids(words)), notes


def _with_untimed_placed(words: pd.DataFrame) -> pd.DataFrame:
    """A clitic joins the word before it. Any other word takes no time, just after that one."""
    untimed, texts = words["onset"].isna(), words["stimulus"]
    if not untimed.any():
        return words
    follows = words["story"] == words["story"].shift()
    joins = untimed & follows & texts.map(CLITIC.fullmatch).notna()
    bare = texts.str.replace("['\u2019]", "", regex=True)
    endings = ("'" + bare).replace({"'nt": "n't", "'NT": "N'T"})
    joined = texts.mask(joins, endings).groupby((~joins).cumsum()).transform("sum")
    ends = words.groupby("story")["offset"].ffill().fillna(words.groupby("story")["onset"].bfill())
    if ends.isna().any():
        raise MbenchError(f"No word of {words['story'][ends.isna()].iloc[0]!r} has an onset.")
    return words.assign(stimulus=joined, onset=words["onset"].fillna(ends), offset=ends)[~joins]


def _one_word_a_row(words: pd.DataFrame) -> pd.DataFrame:
    words = words.assign(stimulus=words["stimulus"].str.split(" ")).explode("stimulus")
    own = words.groupby(level=0)
    each = (words["offset"] - words["onset"]) / own["onset"].transform("size")
    onsets = words["onset"] + each * own.cumcount()
    return words.assign(onset=onsets, offset=onsets + each).reset_index(drop=True)


def _check_pace(words: pd.DataFrame, overlapping: float) -> None:
    if overlapping > MAX_OVERLAPPING:
        raise MbenchError(
            f"{overlapping:.0%} of the words overlap the one before. If they are of several "
            "stories, or of several listeners' timings, give each a `story` of its own. If not, "
            "check that onsets and durations have one unit."
        )
    steps = words.groupby("story")["onset"].diff()
    if not SECONDS_A_WORD[0] <= (step := steps[steps > 0].median()) <= SECONDS_A_WORD[1]:
        raise MbenchError(
            f"The words follow each other {step:g} apart, which is no pace of speech or reading "
            "in seconds. Give their times in seconds."
        )
