"""Simulated stories, with responses to their words."""

import numpy as np
import pandas as pd
from scipy import stats

import mbench
from tests.support.plugins import features_of

VOCABULARY = ["the", "a", "of", *(a + b + "t" for a in "bcdfghlmprsw" for b in ("a", "ee", "oo"))]


class LastWord(mbench.Model):
    """It knows only whole texts, and heeds their last word. Layer 1 explains the responses."""

    def __init__(self):
        self.texts = []

    def activations(self, stimuli, extraction):
        self.texts[:] = stimuli.values.tolist()
        last = [text.split()[-1] for text in self.texts]
        return mbench.make_activations([features_of(last, 6, salt) for salt in (1, 0)], stimuli)


def told(seconds=420, seed=0):
    random = np.random.default_rng(seed)
    ends = (2 + random.uniform(0.2, 0.6, 5 * seconds).cumsum()).round(2)
    ends = ends[ends < seconds]
    often = np.r_[8, 6, 4, np.ones(len(VOCABULARY) - 3)]
    words = random.choice(VOCABULARY, len(ends) - 1, p=often / often.sum())
    return pd.DataFrame({"word": words, "onset": ends[:-1], "offset": ends[1:]})


def evoked(words, times):
    """Two features of `LastWord` through a double-gamma response, each with a deviation of 1."""
    since = times[:, None] - (words["onset"] + words["offset"]).to_numpy() / 2
    response = stats.gamma.pdf(since, 6) - stats.gamma.pdf(since, 16) / 6
    return stats.zscore(response @ features_of(words["word"], 6)[:, :2])


def recorded(words, n_subjects=3, tr=2.0, gain=1.0, seed=0):
    """A row for each subject and volume, with drifting noise."""
    random, times = np.random.default_rng(seed), np.arange(0, words["offset"].max() + 8, tr)
    tables = []
    for subject in range(n_subjects):
        quick, steps = random.normal(size=(2, len(times), 2))
        values = 100 + gain * evoked(words, times) + quick + 0.2 * steps.cumsum(axis=0)
        table = pd.DataFrame(values.round(3), columns=["left", "right"])
        tables.append(table.assign(subject=f"s{subject}", time=times))
    return pd.concat(tables, ignore_index=True)[["subject", "time", "left", "right"]]


def read(n_stories=6, seconds=80, gain=1.0, seed=0):
    """A reading time for each word, with a part that spills over from the word before."""
    random, tables = np.random.default_rng(seed), []
    for story in range(n_stories):
        words = told(seconds, seed + story)["word"]
        effect = features_of(words, 6)[:, 0]
        rt = gain * (effect + np.r_[0, effect[:-1]]) + random.normal(size=len(words))
        rt = (400 + 30 * (rt + random.normal())).round(1)
        tables.append(
            pd.DataFrame({"story": story + 1, "position": words.index + 1, "word": words, "rt": rt})
        )
    return pd.concat(tables, ignore_index=True)
