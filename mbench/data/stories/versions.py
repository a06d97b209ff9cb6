"""Stories that come more than once: under two names, cut short, or transcribed otherwise."""

from collections import Counter

import numpy as np
import pandas as pd

from mbench.data.folds import linked
from mbench.data.texts import letters

RUN = 10  # words, by which a passage is recognised
MIN_SAME, MIN_SHARED = 0.7, 0.1  # of a story's runs: to be the same text, and to share its fold


def versions(words: pd.DataFrame) -> pd.DataFrame:
    """For each word: its story's `text` and `set`, and the word's number `in_text`.

    A text is named by the longest story that tells it. The stories of a set must share a fold.
    """
    spelled = words["stimulus"].map({word: letters(word) for word in words["stimulus"].unique()})
    stories = sorted(spelled.groupby(words["story"], sort=False), key=lambda own: -len(own[1]))
    known: dict[object, tuple[str, int]] = {}
    texts, likest, numbers = {}, {}, pd.Series(0.0, words.index)
    for name, own in stories:
        told = own.tolist()
        runs = [tuple(told[n : n + RUN]) for n in range(max(1, len(told) - RUN + 1))]
        found = {n: known[run] for n, run in enumerate(runs) if run in known}
        [(other, count)] = Counter(text for text, _ in found.values()).most_common(1) or [(name, 0)]
        texts[name] = other if count >= MIN_SAME * len(runs) else name
        likest[name] = other if count >= MIN_SHARED * len(runs) else name
        lead = np.zeros(len(told))
        if texts[name] == name:
            known |= {run: (name, n) for n, run in enumerate(runs) if run not in known}
        else:
            leads = {n: there - n for n, (text, there) in found.items() if text == other}
            lead = np.interp(range(len(told)), list(leads), list(leads.values()))
        numbers[own.index] = np.arange(len(told)) + lead

    by_story = words.groupby("story", sort=False)
    names = by_story["story"].first()
    # Each story is listed twice, so that it is linked both to its own name and to its likest's.
    ties = [pd.concat([names, names]), pd.concat([names, names.map(likest)])]
    ties += [pd.concat([by_story["group"].first()] * 2)] if "group" in words else []
    sets = names.groupby(linked(*ties)[: len(names)]).transform("first")
    return pd.DataFrame(
        {"text": words["story"].map(texts), "set": words["story"].map(sets), "in_text": numbers}
    )
