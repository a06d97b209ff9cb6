"""What texts themselves show of their ties: variants of one item, and windows on one story."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mbench.data.folds import linked
from mbench.data.texts import words
from mbench.runtime.parallel import column_chunks

Words = Sequence[tuple[str, ...]]  # of each distinct text

PAIR_OVERLAP = 0.3

TEXTS_THAT_TELL = 300
MAX_VARIANTS = 12
MIN_SIMILARITY = 0.35  # a cosine of words, weighted by their rarity
# The next text's similarity, as a share of the last variant's. Once enough texts have a steep
# drop, the data are taken to hold variants, and a slight drop will do for the rest.
STEEP_DROP, SLIGHT_DROP = 0.5, 0.85
MIN_VARIANTS, MIN_VARIANT_SHARE = 12, 0.15
NEARLY_SAME = 0.5  # the same cosine
MIN_WINDOW_SHARE = 1 / 3
MIN_OVERLAP = 4  # words; or 2, between neighbouring rows
MIN_VOCABULARY = 10  # texts of fewer words in all overlap by chance
MAX_TRIED = 8


def variants(texts: Words) -> np.ndarray | None:
    """A number for each text, shared by a few that are much more like each other than the rest."""
    if len(texts) <= MAX_VARIANTS or not any(texts):
        return None
    vectors, some = _weighted(texts), _some_of(texts)
    one, other = _nearest(vectors, some, STEEP_DROP)
    # One word in common, but for those that most texts have, is only a slot of a template.
    telling = (vectors > 0)[:, (vectors > 0).mean(axis=0) < 0.5]
    n_sure = len(set(one[(telling[one] * telling[other]).sum(axis=1) > 1]))
    if n_sure < max(MIN_VARIANTS, MIN_VARIANT_SHARE * len(some)):
        return None
    pairs = _nearest(vectors, np.arange(len(texts)), SLIGHT_DROP)
    links = sparse.csr_array((np.ones(pairs.shape[1]), pairs), (len(texts), len(texts)))
    sets = _components(np.array((links * links.T).nonzero()), len(texts))
    # The sentences of a template are linked too, but all in one large set.
    sizes = np.bincount(sets)[sets]
    is_tied = (sizes > 1) & (sizes <= 2 * MAX_VARIANTS)
    if is_tied.mean() < MIN_VARIANT_SHARE:
        return None
    return np.where(is_tied, sets, len(texts) + np.arange(len(texts)))


def near_duplicates(texts: Words) -> np.ndarray:
    """A number for each of a few thousand texts at most, shared by those with most words alike."""
    vectors = _weighted(texts)
    return _components(np.array((vectors @ vectors.T > NEARLY_SAME).nonzero()), len(texts))


def _weighted(texts: Words) -> sparse.csr_array:
    """(text, word), each row of length 1."""
    bags = pd.Series([list(set(words)) for words in texts]).explode().dropna()
    rows, words = bags.index.to_numpy(), pd.factorize(bags, sort=True)[0]
    weights = np.log((1 + len(texts)) / np.bincount(words))[words]
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    return sparse.csr_array((weights, (rows, words)), (len(texts), words.max() + 1))


def _nearest(vectors: sparse.csr_array, rows: np.ndarray, drop: float) -> np.ndarray:
    """(2, pairs): each of `rows` with the texts before the widest drop in its similarities."""
    pairs = []
    for chunk in column_chunks((vectors.shape[0], len(rows))):
        own = rows[chunk]
        similar = (vectors[own] @ vectors.T).toarray()
        similar[np.arange(len(own)), own] = 0
        others = np.argpartition(-similar, range(MAX_VARIANTS))[:, :MAX_VARIANTS]
        ranked = np.take_along_axis(similar, others, axis=1)
        counts = (ranked[:, :-1] >= MIN_SIMILARITY) & (ranked[:, 1:] <= drop * ranked[:, :-1])
        drops = -np.diff(ranked) * counts
        n_variants = (drops.argmax(axis=1) + 1) * counts.any(axis=1)
        row, rank = np.nonzero(np.arange(MAX_VARIANTS) < n_variants[:, None])
        pairs.append([own[row], others[row, rank]])
    return np.hstack(pairs)


def _components(pairs: np.ndarray, n: int) -> np.ndarray:
    link = np.r_[np.full(n, np.nan), np.tile(np.arange(pairs.shape[1]), 2)]
    return linked(np.r_[np.arange(n), pairs.ravel()], link)[:n]


def _some_of(texts: Words) -> np.ndarray:
    return np.arange(0, len(texts), 1 + len(texts) // TEXTS_THAT_TELL)


class Windows(NamedTuple):
    story: np.ndarray  # for each text, a number for the chain of windows that it lies in
    place: np.ndarray  # its place in their order
    reach: int  # over how many places a window overlaps others

    @property
    def are_in_time(self) -> bool:
        """Short chains are the variants of an item, or the parts of a passage."""
        return bool(np.median(np.bincount(self.story)[self.story]) > MAX_VARIANTS)


def windows(texts: Words) -> Windows | None:
    """The order of texts that each run on into another, as a sliding or growing context does."""
    if len({word for words in texts[:TEXTS_THAT_TELL] for word in words}) < MIN_VOCABULARY:
        return None
    by_start = defaultdict(list)
    for number in sorted(range(len(texts)), key=texts.__getitem__):
        by_start[texts[number][:MIN_OVERLAP]].append(number)
    longer = {a: b for own in by_start.values() for a, b in pairwise(own)}

    def successor(number: int) -> tuple[int, int] | None:
        """The text that goes on from this one, and how many words later it starts."""
        words = texts[number]
        for shift in range(len(words) - 1):
            rest = words[shift:]
            tried = [number + 1] if number + 1 < len(texts) else []
            if len(rest) >= MIN_OVERLAP:
                later = by_start.get(rest[:MIN_OVERLAP], [])[:MAX_TRIED]
                tried += later if shift else [longer.get(number, number)]
            for other in tried:
                if texts[other][: len(rest)] == rest and texts[other] != words:
                    return other, shift
        return None

    some = _some_of(texts)
    if sum(successor(number) is not None for number in some) < MIN_WINDOW_SHARE * len(some):
        return None
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    links = np.array([(n, *found) for n in range(len(texts)) if (found := successor(n))])
    graph = sparse.csr_array((np.ones(len(links)), links.T[:2]), (len(texts), len(texts)))
    reach = np.median([len(words) for words in texts]) / max(np.median(links[:, 2]), 1)
    place = np.argsort(reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True))
    return Windows(_components(links.T[:2], len(texts)), place, int(np.ceil(reach)))


def contrast_pairs(texts: Iterable[str]) -> np.ndarray:
    """A number for each row, shared by neighbours with many words in common.

    Most rows were written in pairs that differ by a few words, and the files keep them together.
    """
    bags = [set(words(text)) for text in texts]
    apart = [len(a & b) < PAIR_OVERLAP * len(a | b) for a, b in pairwise(bags)]
    return np.cumsum([0, *apart])
