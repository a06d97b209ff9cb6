"""Which column of a table holds the text."""

import re

import pandas as pd

from mbench.core.errors import MbenchError, listing, suggestion
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.columns import ETHICS_TEXTS, TEXT_COLUMNS, named_like_texts, present
from mbench.data.numbers import is_missing, numeric_share
from mbench.data.texts import word_count

FILE_NAME = re.compile(
    r".*\.(wav|mp[34]|m4a|ogg|flac|aiff?|png|jpe?g|gif|bmp|tiff?|svg|avi|mov|webm|txt|html?)", re.I
)
CODE = re.compile(r"[!-~]*\d[!-~]*")
CELLS_THAT_TELL = 1000
MAX_OFFERED = 3


def find_text(
    table: pd.DataFrame, asked: str | None, origin: object, *, refuse_codes: bool = False
) -> list[str]:
    """The columns whose cells, joined by spaces, are the text.

    Codes such as `s12` pass for texts unless the table has sentences too, or `refuse_codes` is set.
    """
    if asked:
        return present(table, [asked]) or [column_named(table, n, origin) for n in asked.split(",")]
    found = named_like_texts(table)
    if len(both := present(table, ETHICS_TEXTS[1:])) == 2 and both[0] in found:
        return both
    if not found:
        problem = f"there is no column named {' or '.join(TEXT_COLUMNS)}"
    elif any(not table[name].equals(table[found[0]]) for name in found):
        problem = f"the text could be {' or '.join(found)}"
    elif _holds_no_texts(cells := _cells(table[found[0]])) or (
        _mostly(cells, CODE) and (refuse_codes or any(map(is_prose, _of_words(table).values())))
    ):
        problem = f"the column {found[0]} holds numbers or file names, or other codes"
    else:
        return found[:1]

    of_words = _of_words(table)
    prose = [name for name, cells in of_words.items() if is_prose(cells) or name in found]
    likely = prose or [name for name, cells in of_words.items() if not _mostly(cells, CODE)]
    likely.sort(key=lambda name: -sum(map(len, of_words[name])))
    readings = [
        Reading(f"take {name} as the text", {"text": name})
        for name in dict.fromkeys(likely[:MAX_OFFERED] or found)
    ]
    if len(prose) == 2 and not found:
        both = [name for name in table if name in prose]
        readings.append(Reading(f"join {' and '.join(both)}", {"text": ",".join(both)}))
    raise AmbiguityError(
        f"{origin}: {problem}. Its columns are {listing(table.columns, 12) or 'none'}.", readings
    )


def column_named(table: pd.DataFrame, name: str, origin: object) -> str:
    if not (found := present(table, [name])):
        raise MbenchError(f"{origin} has no column {name!r}. {suggestion(name, table.columns)}")
    return found[0]


def _of_words(table: pd.DataFrame) -> dict[str, pd.Series]:
    columns = {name: _cells(column) for name, column in table[:CELLS_THAT_TELL].items()}
    return {k: cells for k, cells in columns.items() if len(cells) and not _holds_no_texts(cells)}


def _cells(column: pd.Series) -> pd.Series:
    distinct = column.drop_duplicates()[:CELLS_THAT_TELL]
    return distinct[~is_missing(distinct)].astype(str)


def _holds_no_texts(cells: pd.Series) -> bool:
    return numeric_share(cells) > 0.5 or _mostly(cells, FILE_NAME)


def _mostly(cells: pd.Series, pattern: re.Pattern[str]) -> bool:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells) / 2


def is_prose(cells: pd.Series) -> bool:
    return len(cells) > 5 and cells.map(word_count).median() >= 3
