"""Intervals and tests on simulated running text, with autocorrelated noise and drifting features.

Usage: python -m calibration.series [REPEATS] [PART OF A WORLD'S NAME]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import signal

import mbench
from calibration.study import estimate_of, summarise
from mbench.core.outcome import BEYOND
from mbench.data.splitting import make_splits
from mbench.plugins.protocols import STANDARD
from mbench.scoring.jobs import Job
from mbench.scoring.layers import outcomes
from mbench.stats.estimates import Jackknife, Sampled
from mbench.stats.significance import paired_difference

TR, N_TARGETS = 2, 6
N_CAUSES, N_FEATURES = 3, 24
TOPIC = 150  # words for which a slow feature stays alike
RESPONSE = np.array([0.4, 1, 0.8, 0.3])  # at each delay
VOCABULARY = ["a", "the", "was", "very", "tired", "rabbit", "curiosity", "marmalade", "of", "fell"]
LAYERS = ["a", "b", "slow", "position"]

Noise = Callable[[np.random.Generator, int], np.ndarray]


def alike_for(steps: float, white: np.ndarray) -> np.ndarray:
    kept = np.exp(-1 / steps)
    white[0] /= (1 - kept**2) ** 0.5
    return signal.lfilter([(1 - kept**2) ** 0.5], [1, -kept], white, axis=0)


def white(random: np.random.Generator, n: int) -> np.ndarray:
    """Half of it is common to all targets."""
    return (random.normal(size=(n, N_TARGETS)) + random.normal(size=(n, 1))) / 2**0.5


def autocorrelated(random: np.random.Generator, n: int) -> np.ndarray:
    return alike_for(10 / TR, white(random, n))


def random_walk(random: np.random.Generator, n: int) -> np.ndarray:
    return white(random, n).cumsum(axis=0) / 2


def filtered(random: np.random.Generator, n: int) -> np.ndarray:
    """A random walk, which the user has band-passed as a whole."""
    band = signal.butter(5, [0.008, 0.1], "bandpass", fs=1 / TR, output="sos")
    return signal.sosfiltfilt(band, random_walk(random, n), axis=0)


def like_alice(random: np.random.Generator, n: int) -> np.ndarray:
    """The subjects' mean, with the same random phases for every region."""
    spectrum = np.fft.rfft(_alice(), axis=0)
    phases = np.exp(2j * np.pi * random.random((len(spectrum), 1)))
    series = np.fft.irfft(spectrum * phases, axis=0)
    return series[:n] / series.std()


@cache
def _alice() -> np.ndarray:
    trials = mbench.load_benchmark("alice")
    return pd.DataFrame(trials.values).groupby(trials["time"].values).mean().to_numpy()


def reading_noise(random: np.random.Generator, n: int) -> np.ndarray:
    return white(random, n) + alike_for(TOPIC, white(random, n)) + random.normal()


@dataclass(frozen=True)
class World:
    noise: Noise
    n_stories: int
    seconds: int  # of each story
    by_word: bool = False

    def draw(self, random: np.random.Generator) -> mbench.Dataset:
        """The speaker's pace varies, and so does the text."""
        n = 4 * self.seconds
        paces = 0.33 * np.exp(0.4 * alike_for(10, random.normal(size=(n, self.n_stories))))
        words = pd.DataFrame(paces.cumsum(axis=0)).melt(var_name="story", value_name="onset")
        words = words[words["onset"] < self.seconds]
        words = words.assign(word=random.choice(VOCABULARY, len(words)), position=range(len(words)))
        if self.by_word:
            values = random.normal(size=(len(words), N_TARGETS))
            return mbench.make_word_responses(values, words.drop(columns="onset"))
        samples = pd.MultiIndex.from_product(
            [range(self.n_stories), range(0, self.seconds, TR)], names=["story", "time"]
        ).to_frame()
        return mbench.make_time_series(
            random.normal(size=(len(samples), N_TARGETS)), samples, words
        )


NOISES = {
    "autocorrelated": autocorrelated,
    "random walks": random_walk,
    "filtered": filtered,
    "Alice's with random phases": like_alice,
}
WORLDS = {
    **{f"one story, {name}": World(noise, 1, 720) for name, noise in NOISES.items()},
    **{f"eight stories, {name}": World(noise, 8, 180) for name, noise in NOISES.items()},
    "word by word, one story": World(reading_noise, 1, 600, by_word=True),
    "word by word, eight stories": World(reading_noise, 8, 90, by_word=True),
}


def repeat(world: World, seed: int) -> dict[str, Sampled]:
    random = np.random.default_rng([world.n_stories, seed])
    dataset = world.draw(random)
    stimuli, target, design = dataset.stimuli, dataset.target, dataset.design

    def drifting(n_columns: int, share: float = 0.3) -> np.ndarray:
        quick, slow = random.normal(size=(2, len(stimuli), n_columns))
        return (1 - share) ** 0.5 * quick + share**0.5 * alike_for(TOPIC, slow)

    causes = drifting(2 * N_CAUSES)
    places = pd.Series(0, stimuli["story"].values).groupby(level=0).cumcount().to_numpy()[:, None]
    # Like real activations, these have a mean, by which they carry the word rate.
    a, b = (1 + np.hstack([own, drifting(N_FEATURES - N_CAUSES)]) for own in np.hsplit(causes, 2))
    position = np.cos(places / np.geomspace(30, 3000, N_FEATURES))
    features = mbench.make_activations(
        [a, b, 1 + drifting(N_FEATURES, 1), position], stimuli, LAYERS
    )

    def evoked(of_words: np.ndarray) -> np.ndarray:
        delayed = design.features(of_words.astype(np.float32)[None], target)[0]
        response = np.tensordot(
            delayed.reshape(len(target), len(design.weights), -1),
            RESPONSE[: len(design.weights)],
            (1, 0),
        )
        return response / np.diff(response, axis=0).std()

    sizes = pd.Series(target["story"].values).value_counts(sort=False)
    noise = np.vstack([world.noise(random, n) for n in sizes])
    meaning = evoked(causes)
    rate = evoked(np.array([[1 + len(word) / 4] for word in stimuli.values]))
    job = Job(
        None, None, None, mbench.create("metric", "ridge-pearson"), STANDARD, mbench.Extraction()
    )

    def estimates(signal: np.ndarray | float, n_layers: int) -> Callable[..., Jackknife]:
        data = replace(dataset, target=target.copy(data=noise + signal))
        (split,), _ = make_splits(data, job.metric, STANDARD)
        return partial(
            estimate_of, outcomes(job, split, [features[:n_layers]], dataset.covariates)[0]
        )

    def compared(of: Callable[..., Jackknife], name: str = "score") -> Sampled:
        return paired_difference([of("a", name)], [of("b", name)])

    nothing, only_rate = estimates(0, 4), estimates(0.3 * rate, 1)
    weak, strong = estimates(0.2 * meaning, 2), estimates(0.6 * meaning + 0.3 * rate, 2)
    return {
        "score: noise": nothing("a").sampled(),
        "score: noise, slow features": nothing("slow").sampled(),
        "score: noise, position": nothing("position").sampled(),
        "score: weak signal": weak("a").sampled(),
        "score: strong signal": strong("a").sampled(),
        "compare: noise": compared(nothing),
        "compare: equal, weak": compared(weak),
        "compare: equal, strong": compared(strong),
        "beyond: noise": nothing("a", BEYOND).sampled(),
        "beyond: noise, slow features": nothing("slow", BEYOND).sampled(),
        "beyond: noise and word rate": only_rate("a", BEYOND).sampled(),
        "beyond: weak signal": weak("a", BEYOND).sampled(),
        "beyond: strong signal": strong("a", BEYOND).sampled(),
        "compare beyond: equal, weak": compared(weak, BEYOND),
        "compare beyond: equal, strong": compared(strong, BEYOND),
    }


if __name__ == "__main__":
    n_repeats, wanted = int([*sys.argv, 500][1]), "".join(sys.argv[2:3])
    from calibration.series import WORLDS, repeat  # the workers need them by this name

    for name, world in WORLDS.items():
        if wanted in name:
            found = Parallel(n_jobs=-1)(delayed(repeat)(world, 1000 + n) for n in range(n_repeats))
            print(f"{name} (simulated; {n_repeats} repeats)")
            print(summarise(found).round(3).to_string(), end="\n\n", flush=True)
