"""The usual names of columns and of missing values, and how names are compared."""

import re
from collections.abc import Iterable

TEXT_COLUMNS = ("stimulus", "sentence", "text")
WORD_COLUMNS = ("word", "words", "token")
ETHICS_TEXTS = ("input", "scenario", "excuse")  # deontology's text is the last two together
ID_COLUMNS = ("stimulus_id", "item_id", "id")
LABEL_COLUMNS = ("label", "labels", "class", "class_label", "gold_label")
PASSAGE_COLUMNS = (
    "group_id", "passage_id", "passage_label", "passage", "story_id", "story", "sentence_id",
)  # fmt: skip
# As R, pandas, BIDS, JSON, SPSS and spreadsheets write it, in lower case.
MISSING = frozenset(
    ["", "na", "n/a", "nan", "<na>", "null", "#null!", "#n/a", "#div/0!", "#value!", "#num!"]
)


def column_key(name: object) -> str:
    """A column's name as it is compared: `Item ID` is `item_id`."""
    return "_".join(str(name).casefold().replace("-", " ").split())


def label_key(cell: object) -> str:
    """A class as it is compared: 1 is 1.0, and Yes is yes."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", str(cell).strip().casefold())


def present(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    """Those of `columns` that have one of the `names`, in the order of the names."""
    by_key = {column_key(column): column for column in columns}
    return [by_key[key] for key in map(column_key, names) if key in by_key]


def named_like_texts(columns: Iterable[str]) -> list[str]:
    """The columns with a usual name for the text, the likeliest first."""
    names = list(columns)
    return present(names, TEXT_COLUMNS) or present(names, ETHICS_TEXTS[:2])
