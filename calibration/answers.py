"""Answers, conditions, kinds of subjects and accuracy. Run `python -m calibration.answers`.

Each repeat scores simulated answers through `mbench.score`, on new stories and new subjects.
"""

import argparse
import os
import tempfile
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit

import mbench
from mbench.stats.estimates import ALPHA

KINDS = np.repeat(["few", "many"], [4, 8])


class World(NamedTuple):
    n_stories: int  # each in two versions
    steepness: float  # a steep model's answers crowd at 0 and 1
    probes: bool = False  # fit probes, in place of asking


WORLDS = {
    "60 stories": World(60, 1),
    "60 stories, answers near 0 or 1": World(60, 6),
    "14 stories": World(14, 1),
    "probes on 60 stories": World(60, 1, probes=True),
}


class Found(NamedTuple):
    value: float
    ci: tuple[float, float]
    p_value: float | None = None  # only where nothing is there to find


class Simulated(mbench.Model):
    """It has a view of each text: as an answer, or as one feature among distractions."""

    def __init__(self, views: np.ndarray, distractions: np.ndarray) -> None:
        self.views, self.distractions = views, distractions

    def log_probabilities(self, contexts, continuations, extraction):
        views = self.views[[int(context.fields["text"]) for context in contexts]]
        return np.log(expit(np.where(np.equal(continuations, " yes"), views, -views)))

    def activations(self, stimuli, extraction):
        features = np.column_stack([self.views, self.distractions])[stimuli.values.astype(int)]
        return mbench.make_activations(features[None], stimuli, ["all"])


class Data(mbench.Benchmark):
    prompts = (mbench.Prompt(template="{text}", choices={" no": 0, " yes": 1}),)

    def __init__(self, target) -> None:
        self.target, self.kind = target, "responses" if target.ndim > 1 else "labels"

    def load(self):
        return mbench.Dataset(self.target, simulated=True, offsets=())


def repeat(world: World, seed: int) -> dict[str, Found]:
    random, n = np.random.default_rng([*world[:2], seed]), 2 * world.n_stories

    def by_story(*shape: int) -> np.ndarray:
        shared = random.normal(size=(world.n_stories, *shape)).repeat(2, axis=0)
        return (shared + random.normal(size=(n, *shape))) / 2**0.5

    def model(knowledge: float, intent: float = 0) -> Simulated:
        views = knowledge * truth + by_story() + intent * (np.arange(n) % 2)
        return Simulated(world.steepness * views, by_story(8))

    truth = by_story()
    rows = pd.DataFrame({"stimulus": [f"{k:04d}" for k in range(n)], "group": np.arange(n) // 2})
    rows = rows.assign(intent=rows.index % 2, source=rows["group"] % 2)
    gains = random.uniform(0.3, 1.7, len(KINDS))
    ratings = gains[:, None] * truth + by_story(len(KINDS)).T
    trials = pd.DataFrame({"subject": range(len(KINDS)), "kind": KINDS}).merge(rows, how="cross")
    rated = Data(mbench.make_responses(ratings.ravel(), trials, {}))
    labelled = Data(mbench.make_labels((truth > 0) * 1, rows))
    if world.probes:
        guess, right = (mbench.score(model(k), labelled, by="intent") for k in (0, 2))
        return {
            "accuracy: guessing": _null(guess),
            "accuracy: signal": Found(right.score, right.ci),
            "accuracy by: guessing": _null(guess.by[0]),
            "ridge by: noise": _null(mbench.score(model(0), rated, by="intent").by[0]),
        }

    asking, by = {"readout": "answer"}, ["intent", "source"]

    noise = mbench.score(model(0), rated, by=by, **asking)
    signal = mbench.score(model(1.5, intent=1), rated, by=[*by, "kind"], **asking)
    guess, right = (mbench.score(model(k), labelled, by="intent", **asking) for k in (0, 2))
    (equal,) = mbench.compare(model(1), model(1), rated, **asking)
    (equal_labels,) = mbench.compare(model(1), model(1), labelled, **asking)
    (kinds,) = signal.subject_differences
    return {
        "answers: noise": _null(noise),
        "answers: signal": Found(signal.score, signal.ci),
        "compare answers: equal": Found(equal.difference, equal.ci, equal.p_value),
        "by: noise": _null(noise.by[0]),
        "by: signal": Found(signal.by[0].score, signal.by[0].ci),
        "effect within stories: none": Found(*vars(noise.effects[0].model).values()),
        "effect between stories: none": Found(*vars(signal.effects[1].people).values()),
        "effect: real": Found(signal.effects[0].model.value, signal.effects[0].model.ci),
        "kinds of subjects: alike": Found(kinds.difference, kinds.ci, kinds.p_value),
        "accuracy: guessing": _null(guess),
        "accuracy: signal": Found(right.score, right.ci),
        "accuracy by: signal": Found(right.by[0].score, right.by[0].ci),
        "compare accuracy: equal": Found(
            equal_labels.difference, equal_labels.ci, equal_labels.p_value
        ),
    }


def _null(result: mbench.Score | mbench.Condition) -> Found:
    return Found(result.score, result.ci, result.p_value)


def summarise(repeats: list[dict[str, Found]]) -> pd.DataFrame:
    """The true value is the mean over repeats."""
    rows = {}
    for case in repeats[0]:
        values, intervals, p_values = zip(*(one[case] for one in repeats), strict=True)
        (low, high), mean = np.transpose(intervals), np.mean(values)
        rows[case] = {
            "mean": mean,
            "false positives": np.nan if None in p_values else np.mean(np.less(p_values, ALPHA)),
            "covers": np.mean((low <= mean) & (mean <= high)),
            "width": np.mean(high - low) / (2 * 1.96 * np.std(values, ddof=1)),
        }
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Check answers' intervals on simulated data.")
    parser.add_argument("--repeats", type=int, default=600)
    parser.add_argument("--world", default="", help="only the worlds whose name has this")
    arguments = parser.parse_args()
    for name in (name for name in WORLDS if arguments.world in name):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ |= {"MBENCH_HOME": f"{scratch}/home", "MBENCH_CACHE": f"{scratch}/cache"}
            jobs = (delayed(repeat)(WORLDS[name], seed) for seed in range(arguments.repeats))
            table = summarise(Parallel(n_jobs=-1, backend="multiprocessing")(jobs))
        print(f"{name} (simulated; {arguments.repeats} repeats)")
        print(table.round(3).to_string(na_rep=""), end="\n\n", flush=True)
