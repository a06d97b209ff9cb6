"""One of each kind of plugin, from mbench's public names alone."""

import json
import os
from pathlib import Path

import numpy as np
import xarray as xr

import mbench


class LetterCounts(mbench.Model):
    def activations(self, stimuli, extraction):
        counts = [
            [text.lower().count(c) for c in "abcdefghiklmnorstuwy"] for text in stimuli.values
        ]
        return mbench.make_activations(np.array([counts]), stimuli, layers=["counts"])

    def fingerprint(self):
        return "no weights"


def simulated_reading(options):
    """Eight simulated readers, who are slower on sentences with more words."""
    random = np.random.default_rng(0)
    words = ["you", "knew", "the", "water", "was", "deep", "and", "that", "she", "had", "gone"]
    lengths = random.integers(4, 20, 48)
    texts = [" ".join(random.choice(words, length)) for length in lengths]
    times = np.tile(lengths, 8)[:, None] * [0.2, 0.1, 0.05] + random.normal(size=(8 * 48, 3))
    rows = {"stimulus": texts * 8, "subject": np.arange(8).repeat(48)}
    target = mbench.make_responses(
        times, rows, {"neuroid_id": ["total", "first-pass", "rereading"]}
    )
    return mbench.Dataset(target, simulated=True)


class NearestNeighbour(mbench.Metric):
    """Predict each held-out response by that of the training text with the nearest activations."""

    min_test_stimuli = 3

    def evaluate(self, source, target, splits, protocol):
        responses = target.values

        def score(features, train, test):
            distances = ((features[test, None] - features[train]) ** 2).sum(axis=-1)
            predicted = responses[train][distances.argmin(axis=1)]
            both = [side - side.mean(axis=0) for side in (predicted, responses[test])]
            lengths = np.linalg.norm(both[0], axis=0) * np.linalg.norm(both[1], axis=0)
            return (both[0] * both[1]).sum(axis=0) / np.maximum(lengths, 1e-12)

        scores = [[score(layer, *split) for split in splits] for layer in source.values]
        coords = {"layer": source["layer"].values, **target["neuroid_id"].coords}
        return xr.Dataset({"score": (("layer", "fold", "neuroid"), scores)}, coords)


def reading_benchmark():
    return mbench.ResponseBenchmark(simulated_reading, sources=lambda options: [])


@mbench.hookimpl
def mbench_register_models(register):
    register("example.letters", LetterCounts, description="Counts of common letters")


@mbench.hookimpl
def mbench_register_benchmarks(register):
    register("example.reading", reading_benchmark, description="Simulated reading times")


@mbench.hookimpl
def mbench_register_metrics(register):
    register("example.neighbour", NearestNeighbour, description="The nearest text's response")


@mbench.hookimpl
def mbench_training_step(event):
    if path := os.environ.get("EXAMPLE_LOG"):
        with Path(path).open("a") as file:
            print(json.dumps({"step": event.step, **event.losses}), file=file)
