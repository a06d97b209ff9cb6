"""Stray spellings, which would split one text, subject, target or class into several."""

import unicodedata
from collections.abc import Sequence

import pandas as pd

TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--", "\u200b\ufeff\xad")  # noqa: RUF001


def plain(cells: pd.Series) -> pd.Series:
    """Without what differs by accident: case, spacing, the style of marks, a final full stop."""

    def spelled(cell: str) -> str:
        words = unicodedata.normalize("NFKC", cell).casefold().translate(TYPOGRAPHY).split()
        return " ".join(words).rstrip(" .,;。") or cell

    return cells.map({cell: spelled(cell) for cell in cells.unique()}).astype(object)


def commonest(cells: pd.Series, same: pd.Series) -> pd.Series:
    """Each cell in the commonest spelling among those that are the `same`."""
    counts = pd.DataFrame({"same": same, "cell": cells}).value_counts().reset_index()
    best = counts.sort_values(["count", "cell"], ascending=[False, True]).drop_duplicates("same")
    return same.map(best.set_index("same")["cell"]).astype(object)


def without_strays(texts: pd.Series, same: pd.Series, readers: Sequence[pd.Series]) -> pd.Series:
    """As `commonest`, but if one of the `readers` had two spellings, the difference is meant."""
    had_both = texts.groupby([same, *readers]).transform("nunique") > 1
    return commonest(texts, same).mask(had_both.groupby(same).transform("any"), texts)
