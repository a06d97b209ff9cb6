"""What texts themselves show of their ties: variants of one item, and windows on one story."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

Words = Sequence[tuple[str, ...]]  # of each distinct text

MIN_SHARE = 1 / 3  # of the texts; fewer are alike by chance
MIN_SETS = 6
MIN_OWN_WORDS = 3
MAX_VARIANTS = 12
MIN_OVERLAP = 4  # words; or 2, between neighbouring rows
MIN_VOCABULARY = 10  # texts of fewer words in all overlap by chance
MAX_TRIED = 8
TEXTS_THAT_TELL = 300


def variants(texts: Words) -> list[list[int]]:
    """Sets of texts that have most of their words in common, and some that no other text has."""
    found_in = defaultdict(list)
    for number, words in enumerate(texts):
        for word in set(words):
            found_in[word].append(number)
    own_words = defaultdict[tuple[int, ...], int](int)
    for numbers in found_in.values():
        if 1 < len(numbers) <= MAX_VARIANTS:
            own_words[tuple(numbers)] += 1

    def are_alike(numbers: tuple[int, ...]) -> bool:
        bags = [set(texts[number]) for number in numbers]
        return len(set.intersection(*bags)) >= np.mean([len(bag) for bag in bags]) / 2

    sets = [list(own) for own, n in own_words.items() if n >= MIN_OWN_WORDS and are_alike(own)]
    n_tied = len({number for own in sets for number in own})
    return sets if len(sets) >= MIN_SETS and n_tied >= MIN_SHARE * len(texts) else []


class Windows(NamedTuple):
    story: np.ndarray  # for each text, a number for the chain of windows that it lies in
    place: np.ndarray  # its place in their order
    reach: int  # over how many places a window overlaps others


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

    some = range(0, len(texts), 1 + len(texts) // TEXTS_THAT_TELL)
    if sum(successor(number) is not None for number in some) < MIN_SHARE * len(some):
        return None
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

    links = np.array([(n, *found) for n in range(len(texts)) if (found := successor(n))])
    graph = sparse.csr_array((np.ones(len(links)), links.T[:2]), (len(texts), len(texts)))
    reach = np.median([len(words) for words in texts]) / max(np.median(links[:, 2]), 1)
    place = np.argsort(reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True))
    return Windows(connected_components(graph, directed=False)[1], place, int(np.ceil(reach)))
