"""The file that `words=` names: a table of words and their times, or a Praat TextGrid."""

import re
from pathlib import Path

import pandas as pd

from mbench.core.errors import MbenchError, listing, one_line, suggestion
from mbench.core.limits import within_limit
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.columns import TEXT_COLUMNS, WORD_COLUMNS, present
from mbench.data.numbers import to_numbers
from mbench.data.tables import read_table
from mbench.data.user_data.columns import with_distinct_names
from mbench.data.user_data.names import name_words
from mbench.data.user_data.options import OwnDataOptions

STORY_COLUMNS = ["story", "story_id", "story_name", "section", "task", "run"]
TIMES = {
    "onset": r"(word )?(onsets?|start|begin|xmin|tmin)",
    "offset": r"(word )?(offsets?|end|stop|xmax|tmax)",
    "duration": r"(word )?(durations?|dur)",
}
UNIT = r"( times?)?( in)?( (?P<ms>ms|msec|milliseconds)| s| secs?| seconds)?"
MIN_MILLISECONDS = 30  # from word to word; fewer are seconds


def read_words(path: Path, options: OwnDataOptions) -> tuple[pd.DataFrame, list[str]]:
    """`word`, `onset` and any `offset` or `duration` in seconds, beside the other columns."""
    if not path.is_file():
        raise MbenchError(f"There is no file {path}. Check the option words.")
    if path.suffix.lower() == ".textgrid":
        return _from_textgrid(path, options.tier), []
    texts = [*WORD_COLUMNS, *TEXT_COLUMNS]
    hint = "It needs the columns word, onset and offset."
    encoding = getattr(options, "encoding", "utf-8-sig")
    table = with_distinct_names(read_table(path, texts, encoding, hint), path)
    found = {
        role: match
        for role, pattern in TIMES.items()
        for name in reversed(table.columns)
        if (match := _named(pattern, name))
    }
    if "onset" not in found or not present(table, texts):
        raise MbenchError(f"{path} has the columns {listing(table, 12)}. {hint}")
    names = [name for name, _ in found.values()]
    times = pd.DataFrame(
        to_numbers(table[names], path, getattr(options, "decimal", None)), table.index, list(found)
    )
    series = present(table, [*STORY_COLUMNS, *(options.story or "").split(",")])
    steps = (
        times["onset"]
        .sort_values()
        .groupby([table[name] for name in series] or (lambda _: 0))
        .diff()
    )
    is_large = steps[steps > 0].median() >= MIN_MILLISECONDS
    in_ms = [role for role, (_, says_ms) in found.items() if says_ms or is_large]
    times[in_ms] /= 1000
    text = present(table, texts)[0]
    others = table.drop(columns=[*names, text, *present(table, ["word", *TIMES])])
    notes = [f"The times in {path.name} are in milliseconds."] if in_ms else []
    return others.join(times).assign(word=table[text]), notes


def _named(pattern: str, name: str) -> tuple[str, bool] | None:
    match = re.fullmatch(pattern + UNIT, " ".join(name_words(name)))
    return (name, bool(match["ms"])) if match else None


def _from_textgrid(path: Path, asked: str | None) -> pd.DataFrame:
    from praatio import textgrid

    within_limit("bytes of table", path.stat().st_size, path)
    try:
        grid = textgrid.openTextgrid(str(path), False, "silence", "rename")
    except Exception as error:  # a damaged file can raise almost anything
        raise MbenchError(f"Cannot read {path} as a TextGrid ({one_line(error)}).") from error
    tiers = {tier.name: tier for tier in grid.tiers if tier.tierType == textgrid.INTERVAL_TIER}
    if asked and asked not in tiers:
        raise MbenchError(f"{path} has no interval tier {asked!r}. {suggestion(asked, tiers)}")
    likely = [asked] if asked else [name for name in tiers if {*name_words(name)} & {*WORD_COLUMNS}]
    if len(likely) != 1:
        raise AmbiguityError(
            f"{path}: it is not plain which interval tier has the words.",
            [Reading(f"read the tier {name}", {"tier": name}) for name in likely or tiers],
        )
    return pd.DataFrame(tiers[likely[0]].entries, columns=["onset", "offset", "word"])
