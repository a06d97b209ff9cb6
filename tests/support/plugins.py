"""Small plugins and tables that need no torch."""

import zlib

import numpy as np
import pandas as pd

import mbench


def features_of(texts, n_features=12, salt=0):
    seeds = ([zlib.crc32(text.encode()), salt] for text in texts)
    return np.array([np.random.default_rng(seed).normal(size=n_features) for seed in seeds])


class Hashed(mbench.Model):
    """Random features that depend on the text alone. Layer 1 explains `table`'s responses."""

    def __init__(self):
        self.shown = []

    def activations(self, stimuli, extraction):
        self.shown.append(stimuli)
        layers = [features_of(stimuli.values, salt=salt) for salt in (1, 0)]
        return mbench.make_activations(np.array(layers), stimuli)


def table(n=48, noise=1.0, seed=0):
    random = np.random.default_rng(seed)
    texts = [f"Sentence number {row}, said plainly." for row in range(n)]
    values = features_of(texts) @ random.normal(size=(12, 2)) + random.normal(0, noise, (n, 2))
    return pd.DataFrame({"text": texts, "left": values[:, 0], "right": values[:, 1]}).round(4)
