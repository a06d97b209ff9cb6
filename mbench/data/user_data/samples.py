"""A user's samples in time, beside the words that were heard."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError, listing
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.columns import column_key, present
from mbench.data.numbers import likely_numbers, to_numbers
from mbench.data.stories.time_series import make_time_series
from mbench.data.user_data import names, running
from mbench.data.user_data.column import Column
from mbench.data.user_data.options import ROWS, OwnDataOptions
from mbench.data.user_data.roles import Roles, labelling, labels, named, subject_of, told_apart_by
from mbench.data.user_data.word_files import STORY_COLUMNS, read_words

REPEAT_COLUMNS = ["repeat", "repetition", "rep"]
SECONDS = {"s", "sec", "secs", "second", "seconds"}
MILLISECONDS = {"ms", "msec", "milliseconds"}
BY_ROWS = Reading("go by the order of the rows", {"time": ROWS})
COUNTS = {"volume", "vol", "tr", "scan", "sample", "frame", "index"}
MAX_CHANGES = 0.02  # from row to row, in a column that names whole series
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
    roles["subject"] = subject_of(table, options, origin)
    roles["repeat"] = named(table, options.repeat, present(table, REPEAT_COLUMNS), origin)
    usual = [name for name in present(table, STORY_COLUMNS) if present(words, [name])]
    roles["story"] = named(table, options.story, usual, origin)
    words = _with_stories(words, roles["story"], options)
    _refuse_unexplained_rows(table, roles, options.time, origin)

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
    if not (found := named(table, options.time, usual, origin)) and not options.tr:
        raise MbenchError(
            f"{origin} has no column named time. Name one with --option time=COLUMN; or if the "
            "rows are in order and start at 0 s, give the seconds between them with --option tr=2."
        )
    return found[:1]


def _with_stories(words: pd.DataFrame, columns: list[str], options: OwnDataOptions) -> pd.DataFrame:
    """The words' column of stories has the name of the samples', or else is `story`."""
    theirs = present(words, columns) or present(words, STORY_COLUMNS[:3])[:1]
    own = {"story": theirs, "group": present(words, (options.group or "group").split(","))}
    if options.group and not own["group"]:
        raise MbenchError(f"The words have no column {options.group!r} to group stories by.")
    _refuse_own_timings(words, theirs)
    if not columns and theirs and (stories := labels(words, theirs)).nunique() > 1:
        raise MbenchError(
            f"The words are of several stories: {listing(stories.unique())}. Name the samples' "
            "column of stories with --option story=COLUMN."
        )
    labelled = {role: labels(words, found) for role, found in own.items() if found}
    return words.filter(["word", "onset", "offset", "duration"]).assign(**labelled)


def _refuse_own_timings(words: pd.DataFrame, story: list[str]) -> None:
    """The words of several readers would be read as one jumbled text."""
    for name in (name for name in words if names.SUBJECT.fullmatch(column_key(name))):
        n_readers = words.groupby([*story, "onset"])[name].nunique()
        if n_readers.median() < words.groupby(story or (lambda _: 0))[name].nunique().median():
            raise MbenchError(
                f"Each {name} has other times for the words. In both files, give each reading a "
                "`story` of its own. Those with the same words will share their folds."
            )


def _refuse_unexplained_rows(
    table: pd.DataFrame, roles: Roles, asked: str | None, origin: object
) -> None:
    """Where a time comes again, the rows may be of other people, or other runs."""
    if roles["time"]:
        (time,) = roles["time"]
        if (lacking := np.isnan(likely_numbers(table[time]))).any():
            raise MbenchError(f"{origin}, line {table.index[lacking][0]}: {time} is no number.")
        found = told_apart_by(table, roles)
    else:
        columns = labelling(table, roles)
        if (counting := [c.name for c in columns if c.counts]) and asked != ROWS:
            readings = [Reading(f"take {name} as the count", {"time": name}) for name in counting]
            raise AmbiguityError(
                f"{origin}: {counting[0]} may count the samples.", [*readings, BY_ROWS]
            )
        found = [c.name for c in columns if (c.strings != c.strings.shift()).mean() < MAX_CHANGES]
        found = [name for name in found if not _is_of_series(table, name, roles)]
    for name in found:
        readings = [Reading(f"take each {name} as the same story again", {"repeat": name})]
        if not (names.RUN.fullmatch(column_key(name)) or roles["subject"]):
            readings.insert(0, Reading(f"take each {name} as a subject", {"subject": name}))
        raise AmbiguityError(
            f"{origin}: the time seems to start again in each {name}. If these are different "
            f"stories, give the words a column {name} too, and add --option story={name}.",
            readings,
        )


def _is_of_series(table: pd.DataFrame, name: str, roles: Roles) -> bool:
    """Whether a column has one value in each series, as a subject's diagnosis has."""
    known = [name for columns in roles.values() for name in columns]
    return bool(known) and table.groupby(known)[name].nunique().max() == 1


def _series(rows: pd.DataFrame, roles: Roles) -> pd.Series:
    """A label for each recording. Subjects may have come from the columns, and have no role."""
    columns = {*roles["subject"], *roles["story"], *roles["repeat"], *present(rows, ["subject"])}
    return labels(rows, sorted(columns)) if columns else pd.Series("", rows.index)


def _by_rows(rows: pd.DataFrame, roles: Roles, tr: float | None, origin: object) -> np.ndarray:
    if not tr:
        raise MbenchError("time=rows needs the seconds between rows: add --option tr=SECONDS.")
    series = _series(rows, roles)
    lengths = series.map(series.value_counts())
    if (
        lengths.groupby(labels(rows, roles["story"]) if roles["story"] else lengths * 0).nunique()
        > 1
    ).any():
        raise MbenchError(
            f"{origin}: the series of one story have {listing(sorted(set(lengths)), 3)} rows, so "
            "some may be missing. Add a column with each row's time."
        )
    return series.groupby(series).cumcount().to_numpy() * tr


def _seconds(
    rows: pd.DataFrame, roles: Roles, words: pd.DataFrame, options: OwnDataOptions, origin: object
) -> tuple[np.ndarray, list[str]]:
    if not roles["time"]:
        return _by_rows(rows, roles, options.tr, origin), ["Each series starts at 0 s."]
    (name,) = roles["time"]
    times = to_numbers(rows[[name]], origin, getattr(options, "decimal", None)).ravel()
    distinct, said = np.unique(times), set(names.name_words(name))
    is_count = len(distinct) > 1 and not (distinct % 1).any() and np.median(np.diff(distinct)) == 1
    if options.tr:
        if not is_count:
            raise MbenchError(f"{origin}: {name} does not count the samples, so leave out tr.")
        if {0, 1} <= set(pd.Series(times, rows.index).groupby(_series(rows, roles)).min()):
            raise MbenchError(f"{origin}: {name} counts from 0 in some series, and else from 1.")
        first = int(distinct[0] == 1)
        return (times - first) * options.tr, [f"The {name} {first} is at 0 s."]
    unit = options.time_unit or ("ms" if said & MILLISECONDS else "s" if said & SECONDS else None)
    if not unit and np.ptp(distinct) > MIN_RATIO * (words["onset"].max() - words["onset"].min()):
        unit = "ms"
    if is_count and not unit:
        step = words["onset"].max() / distinct[-1]
        may_be_seconds = 0.9 < step < 1.05 and not said & COUNTS
        raise AmbiguityError(
            f"{origin}: {name} goes up by 1, so it may count the samples. Give the seconds between "
            f"them with --option tr=SECONDS; the words suggest a little over {step:.2g}. If {name} "
            "is in seconds, add --option time_unit=s.",
            [Reading(f"take {name} as seconds", {"time_unit": "s"})] if may_be_seconds else [],
        )
    return (times / 1000, [f"{name} is in milliseconds."]) if unit == "ms" else (times, [])
