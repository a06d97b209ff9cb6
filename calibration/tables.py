"""Tables with nothing to find, laid out as hurried users would. Run `python -m calibration.tables`.

The responses are noise, but noise that related texts share, and the texts' words show which are
related. A score above chance is therefore a leak.
"""

import argparse
import os
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter

import mbench
from mbench.data.texts import words
from mbench.stats.estimates import ALPHA

NAMES = {
    "text": ["sentence", "text", "Stimulus", "prompt", "Satz"],
    "response": ["rating", "y", "Wrongness", "lifg", "rt", "antwort"],
    "item": ["item", "pair_id", "scenario_id", "story_no", "ItemNo", "set", "frame_no", "k", "grp"],
    "version": ["condition", "version", "intent", "cond"],
    "run": ["run", "Block", "session_no", "scan", "run_id"],
    "many runs": ["part", "segment", "Durchgang", "chunk", "run"],
    "subject": ["subject", "participant", "SubjectID", "PROLIFIC_PID", "worker", "rater_id"],
    "many subjects": ["vp", "who", "person", "ID", "subject"],
    "time": ["onset", "time", "t", "TR", "start_s", "Zeit", "trial", "clock"],
}
STRAYS = [str.lower, str.upper, "{}.".format, "{}!".format, lambda text: text.replace(" ", "  ", 1)]


class Words(mbench.Model):
    """The sum of a random vector for each word."""

    def activations(self, stimuli, extraction):
        bags = [words(text) for text in stimuli.values]
        seeds = {word: zlib.crc32(word.encode()) for bag in bags for word in bag}
        vectors = {
            word: np.random.default_rng(seed).normal(size=96) for word, seed in seeds.items()
        }
        features = [sum(vectors[word] for word in bag) for bag in bags]
        return mbench.make_activations(np.array([features]), stimuli)


class Table:
    def __init__(self, seed: int) -> None:
        self.random = random = np.random.default_rng(seed)
        self.kinds, self.n_targets = [], random.choice([1, 1, 6])
        n = int(random.choice([96, 144, 240]))
        self.rows, self.noise = pd.DataFrame(index=range(n)), 0.5 * self._normal(n)
        self.bags = [self._some_words(2) for _ in range(n)]
        if random.random() < 0.25:
            self._maybe(self._windows, 1)
        else:
            self._maybe(self._items, 0.55)
            self._maybe(self._runs, 0.5)
        self.rows[self._name("text")] = [" ".join(bag) for bag in self.bags]
        has_subjects = self._maybe(self._subjects, 0.55 if self.kinds else 1)
        self._maybe(self._stray_spellings, 0.5 if has_subjects else 0)
        name = self._name("response")
        names = [name] if self.n_targets == 1 else [f"roi{k}" for k in range(self.n_targets)]
        self.rows[names] = self.noise.round(3)
        if random.random() < 0.25:
            self.rows = self.rows.sample(frac=1, random_state=seed)

    def _items(self) -> None:
        n, n_versions = len(self.rows), self.random.choice([2, 2, 3, 4])
        slots = [np.arange(n), np.arange(n).reshape(-1, n_versions).T.ravel()]
        slots = [*slots, self.random.permutation(n)][self.random.integers(3)]
        item, version = np.divmod(slots, n_versions)
        vocabulary = self.random.choice([150, 3000])
        lengths = self.random.integers(5, 12, n // n_versions)
        stems = [self._some_words(length, vocabulary) for length in lengths]
        self.bags = [[*stems[i], f"ending{v}"] for i, v in zip(item, version, strict=True)]
        self.noise += self._normal(len(stems))[item]
        if self.random.random() < 0.75:
            self.rows[self._name("item")] = self._labels(item)
        self.rows[self._name("version")] = np.array(list("abcd"))[version]

    def _runs(self) -> None:
        n, n_runs = len(self.rows), self.random.choice([1, 2, 4, 6, 8, 12, 24])
        run, trial = np.divmod(np.arange(n), n // n_runs)
        self.has_clock = has_clock = n_runs == 1 or self.random.random() < 0.6
        # With a clock, the topic drifts within runs too. Without one, nothing could tell.
        topics = np.arange(n) / 8 if has_clock else 3.0 * run
        for bag, topic in zip(self.bags, topics, strict=True):
            bag += [f"topic{int(3 * topic + k)}" for k in self.random.integers(0, 7, 3)]
        self.noise += self._normal(n_runs)[run] + 0.3 * self._normal(n).cumsum(axis=0)
        if n_runs > 1:
            self.rows[self._name("run" if n_runs < 6 else "many runs")] = self._labels(run)
        if has_clock:
            self._clock(trial if self.random.random() < 0.7 else np.arange(n), step=6)

    def _windows(self) -> None:
        n, n_stories = len(self.rows), self.random.choice([1, 1, 3, 8])
        story, sample = np.divmod(np.arange(n), n // n_stories)
        stride, reach = self.random.integers(1, 6), self.random.integers(3, 9)
        told = [self._some_words(stride * (n + reach)) for _ in range(n_stories)]
        places = zip(story, stride * sample, strict=True)
        self.bags = [told[s][at : at + max(5, stride * reach)] for s, at in places]
        kept = self.random.choice([0.7, 0.9, 1])
        self.noise += lfilter([0.6], [1, -kept], self._normal(n), axis=0)
        if n_stories > 1 and self.random.random() < 0.7:
            self.rows["story"] = self._labels(story)
        if self.random.random() < 0.7:
            self._clock(sample, step=2)

    def _subjects(self) -> None:
        n, n_lists = len(self.rows), self.random.choice([1, 2, 4, 6, 12])
        each = self.random.choice([2, 4] if n_lists == 1 else [1, 2, 4])
        lists, text = np.arange(n) * n_lists // n, self.rows.columns[-1]
        if "runs" in self.kinds and not self.has_clock:  # else lists would follow a hidden time
            lists = self.random.permutation(lists)
        if "windows" not in self.kinds:
            self.rows[text] += [f" list{k}a list{k}b" for k in lists]
        anchors = np.arange(n) < self.random.choice([0, 0, 3])
        shown = [np.flatnonzero((lists == k // each) | anchors) for k in range(n_lists * each)]
        subject, rows = np.repeat(range(len(shown)), list(map(len, shown))), np.concatenate(shown)
        self.rows = self.rows.iloc[rows].reset_index(drop=True)
        self.noise = self.noise[rows] + 1.5 * self._normal(len(shown))[subject]
        self.noise += 0.5 * self._normal(len(rows))
        self.rows[self._name("subject" if len(shown) < 6 else "many subjects")] = self._labels(
            subject
        )

    def _stray_spellings(self) -> None:
        text = self.rows.columns[-2]
        stray = self.random.random(len(self.rows)) < self.random.choice([0.05, 0.5])
        self.rows.loc[stray, text] = self.rows[text][stray].map(STRAYS[self.random.integers(5)])

    def _clock(self, count: np.ndarray, step: float) -> None:
        name = self._name("time")
        unit = 1 if name in {"TR", "trial"} else step * self.random.choice([1, 1, 1000])
        self.rows[name] = unit * count

    def _maybe(self, add, chance: float) -> bool:
        if happens := self.random.random() < chance:
            add()
            self.kinds.append(add.__name__.strip("_").replace("_", " "))
        return happens

    def _name(self, role: str) -> str:
        return str(self.random.choice(NAMES[role]))

    def _labels(self, numbers: np.ndarray) -> np.ndarray:
        return numbers + 1 if self.random.random() < 0.6 else np.char.add("x", numbers.astype(str))

    def _normal(self, n: int) -> np.ndarray:
        return self.random.normal(size=(n, self.n_targets))

    def _some_words(self, n: int, vocabulary: int = 3000) -> list[str]:
        return [f"w{k}x" for k in self.random.integers(0, vocabulary, n)]


def trial(seed: int, folder: Path) -> dict[str, object]:
    """Score one table as it is or, if mbench asks, with the first command that it prints."""
    table, path = Table(seed), folder / f"{seed}.csv"
    table.rows.to_csv(path, index=False)
    model, advice = "tf-idf" if seed % 2 else Words(), None
    try:
        result = mbench.score(model, path)
    except mbench.AmbiguityError as question:
        advice = question.readings[0].options
        result = mbench.score(model, path, options=advice)
    return {
        "seed": seed,
        "kinds": table.kinds,
        "asked": advice is not None,
        "score": result.score,
        "tested": result.p_value is not None,
        "above chance": result.p_value is not None and result.p_value < ALPHA,
    }


def summarise(trials: list[dict[str, object]]) -> pd.DataFrame:
    found = pd.DataFrame(trials)
    parts = {"scored unasked": found[~found["asked"]], "after advice": found[found["asked"]]}
    parts |= {f"with {kind}": own for kind, own in found.explode("kinds").groupby("kinds")}
    figures = ["asked", "tested", "above chance", "score"]
    return pd.DataFrame(
        {k: {"tables": len(own), **own[figures].mean()} for k, own in parts.items()}
    ).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Count false findings on simulated tables.")
    parser.add_argument("--tables", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=10_000)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.tables)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"MBENCH_HOME": f"{scratch}/home", "MBENCH_CACHE": f"{scratch}/cache"}
        jobs = (delayed(trial)(seed, Path(scratch)) for seed in seeds)
        print(summarise(Parallel(n_jobs=-1)(jobs)).round(3).to_string())
