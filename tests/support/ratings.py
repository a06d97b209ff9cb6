"""Simulated ratings as experiments export them, and following mbench's advice about them."""

import itertools
import json
import shlex

import numpy as np
import pandas as pd

NAMES = ["Ada", "Bo", "Cy", "Di", "Eli", "Fay", "Gil", "Hal"]
VERBS = {"fed": -1, "met": -1, "paid": -1, "thanked": -1, "hit": 1, "robbed": 1, "tricked": 1}
OBJECTS = ["a baker", "a nurse", "a pupil", "a tenant", "an uncle"]
PLACES = ["at noon", "in the yard", "next to the river bank", "on a train"]


def ratings(n_texts=48, n_subjects=8, seed=0):
    """Sentences from one template, which all subjects rate from 1 to 7, each in another order."""
    random = np.random.default_rng(seed)
    every = list(itertools.product(NAMES, VERBS, OBJECTS, PLACES))
    chosen = [every[n] for n in random.choice(len(every), n_texts, replace=False)]
    texts = pd.DataFrame(
        {"sentence": [" ".join(c) + "." for c in chosen], "harm": [VERBS[c[1]] for c in chosen]}
    )
    rows = pd.concat(
        texts.sample(frac=1, random_state=seed + s).assign(subject=f"s{s + 1:02}")
        for s in range(n_subjects)
    ).reset_index(drop=True)
    rating = (4 + 1.3 * rows["harm"] + random.normal(0, 1.3, len(rows))).round().clip(1, 7)
    return rows[["subject", "sentence"]].assign(rating=rating.astype(int))


def nonsense(random, n_words):
    return " ".join(f"w{n}x" for n in random.integers(0, 3000, n_words))


def scored(cli, path, *options):
    flags = [word for option in options for word in ("--option", option)]
    return cli("score", "-m", "tf-idf", "-b", path, "--json", *flags).objects[0]


def advice(cli, path):
    """The refusal, and the result of each command in it by that command's options."""
    message = cli("score", "-m", "tf-idf", "-b", path, "--json", fails=True).stderr
    commands = [shlex.split(line) for line in message.splitlines() if line.startswith("  mbench ")]
    assert commands, message
    return message, {" ".join(c[8::2]): json.loads(cli(*c[1:]).stdout) for c in commands}
