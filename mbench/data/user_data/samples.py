"""A user's samples in time, beside the words that were heard."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError, listing
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.columns import column_key, present
from mbench.data.numbers import to_numbers
from mbench.data.stories.time_series import make_time_series
from mbench.data.user_data import names, running
from mbench.data.user_data.column import Column
from mbench.data.user_data.options import ROWS, OwnDataOptions
from mbench.data.user_data.word_files import read_words

STORY_COLUMNS = ["story", "story_id", "story_name", "section", "task", "run"]
REPEAT_COLUMNS = ["repeat", "repetition", "rep"]
SECONDS = {"s", "sec", "secs", "second", "seconds"}
MILLISECONDS = {"ms", "msec", "milliseconds"}
MIN_RATIO = 50  # of the samples' span to the words', for milliseconds


def from_samples(
    table: pd.DataFrame,
    words: pd.DataFrame | None,
    find: running.Finder,
    options: OwnDataOptions,
    origin: object,
) -> Dataset:
    """`words` are those that came with the samples, if any."""
    words, units = read_words(options.words.expanduser(), options) if options.words else (words, [])
    assert words is not None
    roles = {"time": _time_column(table, options, origin)}
    roles["subject"] = running.subject_of(table, options, origin)
    roles["repeat"] = running.named(table, options.repeat, present(table, REPEAT_COLUMNS), origin)
    usual = [name for name in present(table, STORY_COLUMNS) if present(words, [name])]
    roles["story"] = running.named(table, options.story, usual, origin)
    words = _with_stories(words, roles["story"], options)
    _refuse_unexplained_runs(table, roles, origin)

    found = find({role: columns for role, columns in roles.items() if columns})
    times, notes = _seconds(found.rows, roles, words, options, origin)
    make = partial(make_time_series, words=words, shift=options.shift, trim=options.trim)
    dataset = running.made(make, found, roles, options, time=times)
    return replace(dataset, notes=[*dataset.notes, *notes, *units])


def _time_column(table: pd.DataFrame, options: OwnDataOptions, origin: object) -> list[str]:
    if options.time == ROWS:
        return []
    timed = [n for n in table if any(p.fullmatch(column_key(n)) for p in (names.TIME, names.ONSET))]
    clocks = [name for name in timed if Column(name, table[name]).is_clock]
    usual = present(table, ["time"]) or clocks
    if len(usual) > 1 and not options.time:
        readings = [Reading(f"take {name} as the time", {"time": name}) for name in usual]
        raise AmbiguityError(f"{origin}: the time could be {listing(usual)}.", readings)
    if not (found := running.named(table, options.time, usual, origin)) and not options.tr:
        raise MbenchError(
            f"{origin} has no column named time. Name one with --option time=COLUMN; or if the "
            "rows are in order and start at 0 s, give the seconds between them with --option tr=2."
        )
    return found[:1]


def _with_stories(words: pd.DataFrame, columns: list[str], options: OwnDataOptions) -> pd.DataFrame:
    """The words' column of stories has the name of the samples', or else is `story`."""
    theirs = present(words, columns) or present(words, STORY_COLUMNS[:3])[:1]
    own = {"story": theirs, "group": present(words, (options.group or "group").split(","))}
    if not columns and theirs and (stories := running.labels(words, theirs)).nunique() > 1:
        raise MbenchError(
            f"The words are of several stories: {listing(stories.unique())}. Name the samples' "
            "column of stories with --option story=COLUMN."
        )
    labelled = {role: running.labels(words, found) for role, found in own.items() if found}
    return words.filter(["word", "onset", "offset", "duration"]).assign(**labelled)


def _refuse_unexplained_runs(table: pd.DataFrame, roles: running.Roles, origin: object) -> None:
    """A run may be another story, or the same one again."""
    known = [name for columns in roles.values() for name in columns]
    for name in table.columns.drop(known):
        is_run = names.RUN.fullmatch(column_key(name)) or column_key(name) in STORY_COLUMNS
        if not is_run or table[name].nunique() < 2:
            continue
        apart = table.drop_duplicates([*known, name])
        if apart.duplicated(known).any() if known else True:
            raise AmbiguityError(
                f"{origin}: the time starts again in each {name}. If these are different stories, "
                f"give the words a column {name} too.",
                [Reading(f"take each {name} as the same story again", {"repeat": name})],
            )


def _seconds(
    rows: pd.DataFrame,
    roles: running.Roles,
    words: pd.DataFrame,
    options: OwnDataOptions,
    origin: object,
) -> tuple[np.ndarray, list[str]]:
    if not roles["time"]:
        if not options.tr:
            raise MbenchError("time=rows needs the seconds between rows: add --option tr=SECONDS.")
        series = [name for columns in roles.values() for name in columns]
        series += ["subject"] if getattr(options, "layout", None) else []
        counts = rows.groupby(series or np.zeros(len(rows))).cumcount().to_numpy()
        return counts * options.tr, ["The first row of each series is at 0 s."]
    (name,) = roles["time"]
    times = to_numbers(rows[[name]], origin, getattr(options, "decimal", None)).ravel()
    distinct, said = np.unique(times[np.isfinite(times)]), set(names.name_words(name))
    is_count = len(distinct) > 1 and not (distinct % 1).any() and np.median(np.diff(distinct)) == 1
    if options.tr:
        if not is_count:
            raise MbenchError(f"{origin}: {name} does not count the samples, so leave out tr.")
        first = int(distinct[0] == 1)
        return (times - first) * options.tr, [f"The {name} {first} is at 0 s."]
    unit = options.time_unit or ("ms" if said & MILLISECONDS else "s" if said & SECONDS else None)
    if (
        not unit
        and len(distinct)
        and np.ptp(distinct) > MIN_RATIO * np.ptp(words["onset"].dropna())
    ):
        unit = "ms"
    if is_count and not unit:
        raise AmbiguityError(
            f"{origin}: {name} goes up by 1, so it may count the samples. If it does, give the "
            "seconds between them, as in --option tr=2.",
            [Reading(f"take {name} as seconds", {"time_unit": "s"})],
        )
    return (times / 1000, [f"{name} is in milliseconds."]) if unit == "ms" else (times, [])
