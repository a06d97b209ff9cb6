"""One spelling for each text, subject, target and class of a user's data."""

import html
import re
import unicodedata
from collections.abc import Sequence

import pandas as pd

from mbench.core.errors import listing
from mbench.core.questions import Reading
from mbench.data.spellings import commonest, plain, without_strays
from mbench.data.user_data.column import FEW_VALUES
from mbench.data.user_data.columns import Columns

TAG = re.compile(r"</?(p|div|span|br|h\d|b|i|u|em|strong|font|center)\b[^<>]*>", re.IGNORECASE)
LINE_BREAK = re.compile(r"</(p|div|h\d)>|<br\b", re.IGNORECASE)


def respell(columns: Columns, keys: Sequence[pd.Series] = ()) -> list[str]:
    """Give each text and subject its commonest spelling, and return notes on that.

    `keys` are what, beside the subject, lets a text come several times.
    """
    if columns.options.spellings == "keep":
        return []
    notes = []
    if (subjects := columns.role("subject")) is not None:
        notes += _replace(columns, "subject", commonest(subjects, plain(subjects)))
        keys = [*keys, columns.filled(columns.roles["subject"])]
    texts = columns.filled(columns.roles["text"])
    if (shown := _without_tags(texts)) is not texts:
        columns.replace(columns.roles["text"], texts := shown)
        notes.append("HTML tags are taken out of the texts.")
    same = plain(texts)
    if same.nunique() == texts.nunique():
        return notes

    return notes + _replace(columns, "text", _usual(texts, same, keys, columns))


def _usual(
    texts: pd.Series, same: pd.Series, keys: Sequence[pd.Series], columns: Columns
) -> pd.Series:
    """The texts in their usual spellings, unless an id or a condition tells those apart."""
    ids = columns.role("id")
    has_ids = ids is not None and not ids.is_unique
    if has_ids and columns.roles["id"] != columns.roles["text"]:
        return commonest(texts, texts.groupby([same, ids]).ngroup())
    marks = [c.labels for c in columns.unused if not c.has_fractions and c.n_values <= FEW_VALUES]
    conditions = [mark for mark in marks if mark.groupby(texts).nunique().max() == 1]
    same = texts.groupby([same, *conditions], dropna=False).ngroup()
    return commonest(texts, same) if has_ids and not keys else without_strays(texts, same, keys)


def one_spelling(cells: pd.Series, what: str, columns: Columns) -> pd.Series:
    """Names of targets or classes, which only the user can say are the same."""
    cells = cells.map({cell: unicodedata.normalize("NFC", cell) for cell in cells.unique()})
    joined = commonest(cells, plain(cells).str.replace(r"(?<=\w)[ _-](?=\D)", "", regex=True))
    if columns.options.spellings == "keep" or not (stray := joined != cells).any():
        return cells
    if columns.options.spellings == "join":
        return joined
    pairs = dict(zip(cells[stray], joined[stray], strict=True))
    raise columns.ask(
        f"some {what} differ only in letter case, spacing or punctuation: "
        f"{listing((f'{one!a} and {other!a}' for one, other in pairs.items()), 3)}.",
        [
            Reading("take each pair as one", {"spellings": "join"}),
            Reading("keep them apart", {"spellings": "keep"}),
        ],
    )


def _replace(columns: Columns, role: str, spelled: pd.Series) -> list[str]:
    before = columns.filled(columns.roles[role])
    if (stray := before[before != spelled]).empty:
        return []
    columns.replace(columns.roles[role], spelled)
    return [
        f"{stray.nunique():,} stray spelling(s) of a {role} count as the usual one, such as "
        f"{stray.iloc[0][:80]!r}."
    ]


def _without_tags(texts: pd.Series) -> pd.Series:
    """As subjects saw them, if the texts are the markup of a browser experiment."""
    distinct = texts.unique()
    if sum(bool(TAG.match(text)) for text in distinct) <= len(distinct) / 2:
        return texts

    def shown(text: str) -> str:
        spaced = LINE_BREAK.sub(r" \g<0>", text)
        return " ".join(html.unescape(TAG.sub("", spaced)).split()) or text

    return texts.map({text: shown(text) for text in distinct}).astype(object)
