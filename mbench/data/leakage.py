"""What a model was tuned on, and keeping that out of its scores."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr

from mbench.core.assemblies import presentations_of
from mbench.core.design import PLACE, SILENCE, is_running
from mbench.core.records import Seen
from mbench.data.stories.versions import RUN
from mbench.data.texts import letters
from mbench.store.digests import digest

DIGEST_CHARACTERS = 16
TARGETS_RECORDED = 16
SENTENCE_END = re.compile(r"(?<=[.!?]) ")


def seen_texts(texts: Iterable[str], groups: Iterable[str] = (), family: str | None = None) -> Seen:
    named = {family: sorted(set(groups))} if family and groups else {}
    return Seen(groups=named, texts=sorted(set(map(_text_digest, texts))))


def seen_rows(rows: xr.DataArray) -> Seen:
    texts = {text for _, text in _texts_by_group(rows)}
    phrases = {run for text in texts for run in _runs(text)} if is_running(rows) else set()
    return seen_texts(texts) | Seen(phrases=sorted(phrases))


def seen_responses(target: xr.DataArray, rows: np.ndarray) -> Seen:
    return Seen(responses={key: sorted(set(r[rows].tolist()) - {-1}) for key, r in _ranks(target)})


def rows_seen(seen: Seen, target: xr.DataArray, family: str | None) -> np.ndarray:
    """Which rows belong to a group that was seen, or that holds a text that was."""
    pairs, groups, known = _texts_by_group(target), target["group"].values, set(seen.texts)
    texts = {text for _, text in pairs}
    matches = {text for text in texts if known & {_text_digest(text), _word_digest(text)}}
    if phrases := set(seen.phrases):
        matches.update(text for text in texts if not phrases.isdisjoint(_runs(text)))
    leaking = {group for group, text in pairs if text in matches}
    for key, ranks in _ranks(target) if seen.responses else ():
        leaking.update(groups[np.isin(ranks, seen.responses.get(key, []))])
    leaking.update(seen.groups.get(family or "", ()))
    return np.array([group in leaking for group in groups])


def _texts_by_group(rows: xr.DataArray) -> set[tuple[str, str]]:
    """In running text, a group is known by its whole text and its sentences, never by a word."""
    if not is_running(rows):
        return set(zip(rows["group"].values, rows["stimulus"].values, strict=True))
    table = presentations_of(rows).drop_duplicates("stimulus_id").sort_values(PLACE)
    spoken = table[table["stimulus"] != SILENCE].groupby(["group", "story"])["stimulus"]
    return {
        (group, part)
        for (group, _), text in spoken.agg(" ".join).items()
        for part in (text, *(one for one in SENTENCE_END.split(text) if one.count(" ") >= 3))
    }


def _runs(text: str) -> Iterator[str]:
    """However a story is cut into rows, some of these will match."""
    words = text.split()
    return (_text_digest(" ".join(words[n : n + RUN])) for n in range(len(words) - RUN + 1))


def _text_digest(text: str) -> str:
    return digest("letters", letters(text))[:DIGEST_CHARACTERS]


def _word_digest(text: str) -> str:
    """The other digest that a stored model of format 1 may hold for a text."""
    words = re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())
    return digest(" ".join(words) or text)[:DIGEST_CHARACTERS]


def _ranks(target: xr.DataArray) -> Iterator[tuple[str, np.ndarray]]:
    """For the first targets: a digest of the values, and each row's rank, or -1 for a tie."""
    for column in target.values.T[:TARGETS_RECORDED] if "neuroid" in target.dims else ():
        values, ranks, counts = np.unique(column, return_inverse=True, return_counts=True)
        yield digest(values.tolist())[:DIGEST_CHARACTERS], np.where(counts[ranks] == 1, ranks, -1)
