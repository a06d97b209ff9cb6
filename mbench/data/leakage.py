"""What a model was tuned on, and keeping that out of its scores."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, Field

from mbench.data.texts import letters
from mbench.store.digests import digest

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

DIGEST_CHARACTERS = 16
TARGETS_RECORDED = 16


class Seen(BaseModel):
    """The groups of each named data set, and digests of the letters of texts from any data."""

    groups: dict[str, list[str]] = Field(default_factory=dict)
    texts: list[str] = Field(default_factory=list)
    # For data with no name, which may come back reworded: by the digest of a target's values, the
    # ranks of those that were seen.
    responses: dict[str, list[int]] = Field(default_factory=dict)

    @classmethod
    def of(
        cls, texts: Iterable[str], groups: Iterable[str] = (), family: str | None = None
    ) -> Self:
        named = {family: sorted(set(groups))} if family and groups else {}
        return cls(groups=named, texts=sorted(set(map(_text_digest, texts))))

    @classmethod
    def of_responses(cls, target: xr.DataArray, rows: np.ndarray) -> Self:
        return cls(
            responses={key: sorted(set(r[rows].tolist()) - {-1}) for key, r in _ranks(target)}
        )

    def __bool__(self) -> bool:
        return bool(self.groups or self.texts or self.responses)

    def __or__(self, other: Seen) -> Seen:
        return Seen(
            groups=_united(self.groups, other.groups),
            texts=sorted({*self.texts, *other.texts}),
            responses=_united(self.responses, other.responses),
        )

    def rows_in(self, target: xr.DataArray, family: str | None) -> np.ndarray:
        """Which rows belong to a group that was seen, or that holds a text that was."""
        import numpy as np

        texts, groups, known = target["stimulus"].values, target["group"].values, set(self.texts)
        seen_texts = {t for t in set(texts) if known & {_text_digest(t), _word_digest(t)}}
        seen = {group for group, text in zip(groups, texts, strict=True) if text in seen_texts}
        for key, ranks in _ranks(target) if self.responses else ():
            seen.update(groups[np.isin(ranks, self.responses.get(key, []))])
        seen.update(self.groups.get(family or "", ()))
        return np.array([group in seen for group in groups])


def _text_digest(text: str) -> str:
    return digest("letters", letters(text))[:DIGEST_CHARACTERS]


def _word_digest(text: str) -> str:
    """The other digest that a stored model of format 1 may hold for a text."""
    words = re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())
    return digest(" ".join(words) or text)[:DIGEST_CHARACTERS]


def _ranks(target: xr.DataArray) -> Iterator[tuple[str, np.ndarray]]:
    """For the first targets: a digest of the values, and each row's rank, or -1 for a tie."""
    import numpy as np

    for column in target.values.T[:TARGETS_RECORDED] if "neuroid" in target.dims else ():
        values, ranks, counts = np.unique(column, return_inverse=True, return_counts=True)
        yield digest(values.tolist())[:DIGEST_CHARACTERS], np.where(counts[ranks] == 1, ranks, -1)


def _united(one: dict[str, list[Any]], other: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {key: sorted({*one.get(key, ()), *other.get(key, ())}) for key in one | other}
