"""What a model was tuned on, and keeping that out of its scores."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, Field

from mbench.core.digests import digest
from mbench.core.texts import normalised

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

DIGEST_CHARACTERS = 16


class Seen(BaseModel):
    """The groups of each named data set, and digests of normalised texts from any data."""

    groups: dict[str, list[str]] = Field(default_factory=dict)
    texts: list[str] = Field(default_factory=list)

    @classmethod
    def of(
        cls, texts: Iterable[str], groups: Iterable[str] = (), family: str | None = None
    ) -> Self:
        named = {family: sorted(set(groups))} if family and groups else {}
        return cls(groups=named, texts=sorted(set(map(_text_digest, texts))))

    def __bool__(self) -> bool:
        return bool(self.groups or self.texts)

    def __or__(self, other: Seen) -> Seen:
        groups = {
            family: sorted({*self.groups.get(family, ()), *other.groups.get(family, ())})
            for family in self.groups | other.groups
        }
        return Seen(groups=groups, texts=sorted({*self.texts, *other.texts}))

    def rows_in(self, target: xr.DataArray, family: str | None) -> np.ndarray:
        """Which rows belong to a group that was seen, or that holds a text that was."""
        import numpy as np

        texts, groups, known = target["stimulus"].values, target["group"].values, set(self.texts)
        seen_texts = {text for text in set(texts) if _text_digest(text) in known}
        seen = {group for group, text in zip(groups, texts, strict=True) if text in seen_texts}
        seen.update(self.groups.get(family or "", ()))
        return np.array([group in seen for group in groups])


def _text_digest(text: str) -> str:
    return digest(normalised(text))[:DIGEST_CHARACTERS]
