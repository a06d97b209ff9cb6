"""A user's data with a row for each word of some stories or sentences."""

import re
from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np
import pandas as pd

from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError
from mbench.core.questions import MAX_READINGS, AmbiguityError, Reading
from mbench.data.columns import WORD_COLUMNS, column_key, named_like_texts, present
from mbench.data.folds import linked
from mbench.data.numbers import to_numbers
from mbench.data.stories.word_responses import make_word_responses
from mbench.data.text_column import is_prose
from mbench.data.texts import words as words_of
from mbench.data.user_data import likeness, names, running
from mbench.data.user_data.column import Column
from mbench.data.user_data.options import ROWS, OwnDataOptions, is_none
from mbench.data.user_data.roles import (
    Roles,
    item_of,
    labelling,
    labels,
    named,
    subject_of,
    told_apart_by,
)

MIN_SINGLE = 0.8  # the share of texts that are one word
MIN_RECURRENCE = 3  # of the commonest word, against the usual one
MIN_STORY = 3  # words
MIN_DRIFT = 2.5  # standard errors of a correlation
PART = re.compile("sent|line|para|page")  # of a story
AVERAGED = Reading("average those rows", {"subject": "none"})
ALONE = Reading("score each word alone, out of context", {"story": "none"})


def word_column(table: pd.DataFrame, options: OwnDataOptions) -> str | None:
    """The column of words, if the rows may be running text."""
    if is_none(options.position) or (is_none(options.story) and not options.position):
        return None
    is_asked = bool(options.story or options.position)
    usual = [*present(table, WORD_COLUMNS), *named_like_texts(table)]
    for name in present(table, [options.text]) if options.text else usual:
        column = Column(name, table[name])
        counts = column.strings.value_counts()
        if column.is_numeric or (~counts.index.str.contains(" ")).mean() < MIN_SINGLE:
            continue
        if not options.text and any(
            _has_one_word_each(table, text, name) for text in named_like_texts(table)
        ):
            return None
        if is_asked or len(present(table, ["story", "position"])) == 2:
            return name
        recurs = counts.iloc[0] >= MIN_RECURRENCE * counts.median()
        return name if recurs and not is_none(options.time) else None
    return None


def _has_one_word_each(table: pd.DataFrame, text: str, word: str) -> bool:
    """Whether the rows are sentences, beside a column of their critical words."""
    texts = Column(text, table[text]).strings
    return is_prose(texts[:100]) and table[word].groupby(texts.to_numpy()).nunique().median() <= 1


def from_words(
    table: pd.DataFrame, word: str, find: running.Finder, options: OwnDataOptions, origin: object
) -> Dataset:
    roles = {"word": [word], "subject": subject_of(table, options, origin)}
    roles["story"] = named(table, options.story, present(table, ["story"]), origin)
    asked = "none" if options.position == ROWS else options.position
    roles["position"] = named(table, asked, present(table, ["position"]), origin)
    is_settled = options.position == ROWS or roles["position"]
    if not is_settled or not (options.story or _fixes_the_word(table, roles, origin)):
        _ask(table, roles, options, origin)
    _positions(table, roles, origin)  # a cell that is no number shows here, with its line
    if not options.subject and (found := told_apart_by(table, roles)) and not roles["subject"]:
        readings = [Reading(f"take each {name} as a subject", {"subject": name}) for name in found]
        raise AmbiguityError(f"{origin}: each word has several rows.", [*readings, AVERAGED])
    item = [item_of(table, roles["story"])] if roles["story"][1:] else []
    roles["group"] = named(table, options.group, item, origin)

    responses = find({role: columns for role, columns in roles.items() if columns})
    rows = responses.rows
    positions = _positions(rows, roles, origin)
    stories = labels(rows, roles["story"]) if roles["story"] else pd.Series("", rows.index)
    if not options.gaps and len(roles["position"]) == 1:
        _refuse_gaps(stories, positions, roles["position"][0], origin)
    exact = {"position": positions, "word": rows[word]}
    if not options.group:
        exact["group"] = _versions(rows, stories, roles)
    dataset = running.made(make_word_responses, responses, roles, options, **exact)
    if not (dataset.design and dataset.design.drift) and not is_none(options.time):
        _refuse_drift(dataset, rows, roles, origin)
    return dataset


def _refuse_drift(dataset: Dataset, rows: pd.DataFrame, roles: Roles, origin: object) -> None:
    """Short stories are taken as independent, which the sentences of one text are not."""
    target, groups = dataset.target, dataset.target["group"].values
    means = pd.DataFrame(target.values[:, :100]).groupby(groups).mean()
    by_name = sorted(means.index, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))
    group_of = dict(zip(target["story"].values, groups, strict=True))
    by_row = labels(rows, roles["story"]).map(group_of).dropna().unique()
    alike = max(means.loc[o].corrwith(means.loc[o].shift()).mean() for o in (by_name, by_row))
    if alike > MIN_DRIFT / len(means) ** 0.5:
        *outer, inner = roles["story"]
        whole = {
            "story": ",".join(outer) or "none",
            "position": ",".join([inner, *roles["position"]]),
        }
        can_join = roles["position"] and Column(inner, rows[inner]).is_numeric
        raise AmbiguityError(
            f"{origin}: the responses are alike from one {inner} to the next. If these were read "
            "in this order, slow noise would pass for an effect of the words.",
            [
                *([Reading("read them as one running text", whole)] if can_join else []),
                Reading("take them as independent", {"time": "none"}),
            ],
        )


def _positions(table: pd.DataFrame, roles: Roles, origin: object) -> pd.Series:
    if not roles["position"]:
        keys = roles["subject"] + roles["story"]
        return table.groupby(keys or np.zeros(len(table))).cumcount()
    numbers = pd.DataFrame(to_numbers(table[roles["position"]], origin), table.index)
    return numbers[0] if numbers.shape[1] == 1 else numbers.groupby(list(numbers)).ngroup()


def _fixes_the_word(table: pd.DataFrame, roles: Roles, origin: object) -> bool:
    places = table[roles["story"]].assign(_at=_positions(table, roles, origin))
    words = places.assign(_word=table[roles["word"][0]]).drop_duplicates()
    return not words.duplicated(list(places)).any()


def _ask(table: pd.DataFrame, roles: Roles, options: OwnDataOptions, origin: object) -> None:
    readings = list(islice(_readings(table, roles, options, origin), MAX_READINGS // 2))
    raise AmbiguityError(
        f"{origin}: the rows seem to be the single words of a running text. To read them in "
        "context, name the columns that tell each word's story and its position there, as in "
        "--option story=item --option position=zone.",
        readings if options.story or options.position else [*readings, ALONE],
    )


def _readings(
    table: pd.DataFrame, roles: Roles, options: OwnDataOptions, origin: object
) -> Iterator[Reading]:
    """Those in which each story has one word at each of a run of positions, the simplest first."""
    whole = labelling(table, {role: roles[role] for role in ("word", "subject")})
    counts = [c for c in whole if c.is_numeric and c.step == 1 and c.labels.notna().all()]
    counts = [c for c in counts if not names.ITEM.fullmatch(c.key)] or counts
    counting = [[c.name] for c in sorted(counts, key=lambda c: -(np.diff(c.numbers) == 1).mean())]
    positions = [roles["position"]] if options.position else counting
    stories = [list(some) for n in range(3) for some in combinations([c.name for c in whole], n)]

    def reading(story: list[str], position: list[str]) -> Reading:
        given = {"story": ",".join(story) or "none", "position": ",".join(position) or ROWS}
        apart = f"each {' and '.join(story)} as a story" if story else "one story"
        return Reading(
            f"read {apart}, in the order of {' and '.join(position) or 'the rows'}", given
        )

    def simplest(position: list[str]) -> list[str] | None:
        tried = [roles["story"]] if options.story else stories[not position and len(stories) > 1 :]
        apart = (story for story in tried if not {*story} & {*position})
        fits = (
            s
            for s in apart
            if _is_plausible(table, {**roles, "story": s, "position": position}, origin)
        )
        return next(fits, None)

    found = [(story, own) for own in positions if (story := simplest(own)) is not None]
    if not found and not options.position and (story := simplest([])) is not None:
        found = [(story, [])]
    for story, position in found:
        for inner in (name for name in story if story[1:] and position and not options.story):
            if PART.match(column_key(inner)) and Column(inner, table[inner]).is_numeric:
                yield reading([name for name in story if name != inner], [inner, *position])
        yield reading(story, position)


def _is_plausible(table: pd.DataFrame, roles: Roles, origin: object) -> bool:
    stories = labels(table, roles["story"]) if roles["story"] else np.zeros(len(table))
    by_story = _positions(table, roles, origin).groupby(stories)
    sizes, spans = by_story.nunique(), by_story.max() - by_story.min() + 1
    is_dense = sizes.median() >= MIN_STORY and sizes.sum() > 0.7 * spans.sum()
    return bool(is_dense) and _fixes_the_word(table, roles, origin)


def _versions(rows: pd.DataFrame, stories: pd.Series, roles: Roles) -> pd.Series:
    """A label that stories share if they are versions of one item."""
    bags = rows[roles["word"][0]].astype(str).groupby(stories).unique()
    alike = likeness.variants([tuple(words_of(" ".join(own))) for own in bags])
    ties = [stories, *([labels(rows, roles["group"])] if roles["group"] else [])]
    ties += [] if alike is None else [stories.map(pd.Series(alike, bags.index))]
    return pd.Series(linked(*ties), rows.index)


def _refuse_gaps(stories: pd.Series, positions: pd.Series, name: str, origin: object) -> None:
    """A model that reads across a missing word reads another text than the people did."""
    if positions.isna().any():
        raise MbenchError(f"{origin}: {name} is empty for {positions.isna().sum():,} row(s).")
    places = pd.DataFrame({"story": stories, "at": positions}).drop_duplicates().sort_values("at")
    steps, firsts = places.groupby("story")["at"].diff(), places.groupby("story")["at"].first()
    n_missing = int((steps - 1).clip(0).sum())
    if (start := firsts.mode()[0]) > 1 and (firsts == start).mean() > 0.5:
        n_missing += int(start - 1) * len(firsts)
    if n_missing:
        raise AmbiguityError(
            f"{origin}: by {name}, {n_missing:,} word(s) are missing, so the model would read "
            "another text than the people did. Give each a row, with an empty response.",
            [Reading("read on without them", {"gaps": "skip"})],
        )
