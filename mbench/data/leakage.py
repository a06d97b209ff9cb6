"""What a model was tuned on, and keeping that out of its scores."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr

from mbench.core.assemblies import presentations_of
from mbench.core.design import PLACE, SILENCE, is_running
from mbench.core.records import Seen
from mbench.data.texts import letters
from mbench.store.digests import digest

DIGEST_CHARACTERS = 16
TARGETS_RECORDED = 16
PHRASE_WORDS = 10
SENTENCE_END = re.compile(r"(?<=[.!?]) ")


def seen_texts(texts: Iterable[str], groups: Iterable[str] = (), family: str | None = None) -> Seen:
    named = {family: sorted(set(groups))} if family and groups else {}
    return Seen(groups=named, texts=sorted(set(map(_text_digest, texts))))


def seen_responses(target: xr.DataArray, rows: np.ndarray) -> Seen:
    return Seen(responses={key: sorted(set(r[rows].tolist()) - {-1}) for key, r in _ranks(target)})


def rows_seen(seen: Seen, target: xr.DataArray, family: str | None) -> np.ndarray:
    """Which rows belong to a group that was seen, or that holds a text that was."""
    pairs, groups, known = texts_by_group(target), target["group"].values, set(seen.texts)
    texts = {text for _, text in pairs}
    matches = {text for text in texts if known & {_text_digest(text), _word_digest(text)}}
    leaking = {group for group, text in pairs if text in matches}
    for key, ranks in _ranks(target) if seen.responses else ():
        leaking.update(groups[np.isin(ranks, seen.responses.get(key, []))])
    leaking.update(seen.groups.get(family or "", ()))
    return np.array([group in leaking for group in groups])


def texts_by_group(rows: xr.DataArray) -> set[tuple[str, str]]:
    """What a group is known by. In running text that is its phrases, and never a single word."""
    if not is_running(rows):
        return set(zip(rows["group"].values, rows["stimulus"].values, strict=True))
    table = presentations_of(rows).drop_duplicates("stimulus_id").sort_values(PLACE)
    spoken = table[table["stimulus"] != SILENCE].groupby(["group", "story"])["stimulus"]
    return {(key[0], phrase) for key, own in spoken for phrase in _phrases(" ".join(own))}


def _phrases(text: str) -> list[str]:
    """The whole, each sentence and each run of words. However a story is cut, some match."""
    words = text.split()
    runs = (words[n : n + PHRASE_WORDS] for n in range(len(words) - PHRASE_WORDS + 1))
    sentences = (one for one in SENTENCE_END.split(text) if one.count(" ") >= 3)
    return [text, *sentences, *map(" ".join, runs)]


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
