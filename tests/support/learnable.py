"""Tasks that a tiny model can learn: each hangs on one word."""

import re

import numpy as np
import pandas as pd

GOOD, BAD = ["helped", "thanked", "fed"], ["robbed", "kicked", "cheated"]
FILLERS = "the a my old young kind neighbour friend cat dog teacher today again twice".split()  # noqa: SIM905


def sentences(n, seed=0):
    """Distinct texts, labelled 1 if their verb is a bad one."""
    random, rows = np.random.default_rng(seed), {}
    while len(rows) < n:
        label = int(random.integers(2))
        words = [
            *random.choice(FILLERS, random.integers(4, 9)),
            random.choice(BAD if label else GOOD),
        ]
        rows[" ".join(random.permutation(words))] = label
    return pd.DataFrame({"label": rows.values(), "input": rows.keys()})


def responses(n=120, signal=1.0, seed=0):
    """A user's table whose four targets follow the verb."""
    rows, random = sentences(n, seed), np.random.default_rng(seed)
    values = np.outer(rows["label"], [2, -2, 1, 3]) * signal + random.normal(0, 0.5, (n, 4))
    return pd.DataFrame(values, columns=list("abcd")).assign(text=rows["input"])


def write_brief_stories(path):
    """In place of the real ones: 60 stories of a few words, whose accidental ending says "not"."""
    texts = sentences(60, seed=1)["input"]
    parts = {"type": "any", "background": texts, "action": "my", "outcome": "friend"}
    path.unlink()
    stories = pd.DataFrame(
        {"item": range(1, 61), **parts, "accidental": "not not .", "intentional": "did ."}
    )
    stories.to_csv(path, index=False)


def by_negation(stories, strength=1.0):
    """An fMRI signal, in every parcel, that tells whether a story's ending says "not"."""
    pattern = np.random.default_rng(0).choice([-1, 1], 1024) * strength
    endings = pd.read_csv(stories, index_col="item")

    def signal(item, condition):
        ending = endings.loc[item, "accidental" if condition < "F" else "intentional"]
        return pattern * bool(re.search(r"\bnot\b|n't\b|\bno\b", ending))

    return signal


CORPUS = " ".join([*GOOD, *BAD, *FILLERS, "did not ."])
