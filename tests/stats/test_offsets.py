import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.linalg import sqrtm

import mbench
from mbench.stats.offsets import Design
from tests.support.plugins import Hashed, features_of, table
from tests.support.ratings import ratings


def crowd(each, raters, offsets, seed):
    """200 texts with a true effect, each rated `raters` times by people who rate `each`."""
    random, texts = np.random.default_rng(seed), table(200)["text"].to_numpy()
    shown = random.permutation(texts.repeat(raters))
    subject = np.arange(len(shown)) // each
    noise = random.normal(0, offsets, subject.max() + 1)[subject] + random.normal(size=len(shown))
    rating = features_of(shown).sum(axis=1) / 3 + noise
    return pd.DataFrame({"subject": subject, "text": shown, "rating": rating})


def with_and_without(frame, model=None):
    return [mbench.score(model or Hashed(), frame, offsets=how).score for how in (None, "none")]


@given(st.integers(0, 99))
def test_the_offsets_equal_those_of_dense_linear_algebra(seed):
    random = np.random.default_rng(seed)
    cells = np.union1d(np.arange(40) * 8 + np.arange(40) % 8, random.choice(320, 40))
    stimuli, subjects = np.divmod(cells, 8)
    y = random.normal(size=40)[stimuli] + np.arange(8)[subjects] + random.normal(size=len(cells))
    y = y[:, None] / y.std()
    x, z = np.eye(40)[stimuli], np.eye(8)[subjects]
    average = np.linalg.pinv(x)
    within, design = np.eye(len(y)) - x @ average, Design(stimuli, subjects)
    of_subjects, of_stimuli, noise = np.ravel(design._variances(y, within @ y, z.T @ within @ y))

    # What differences within stimuli tell of the offsets; then the stimulus means, decorrelated.
    doubt = np.linalg.inv(z.T @ within @ z / noise + np.eye(8) / of_subjects)
    rest = average @ y - (average @ y).mean() - average @ z @ doubt @ z.T @ within @ y / noise
    spread = np.sqrt(of_stimuli + noise / x.sum(axis=0))[:, None]
    shared = average @ z / spread
    expected = spread * np.linalg.solve(
        sqrtm(np.eye(40) + shared @ doubt @ shared.T), rest / spread
    )
    found = average @ (y - z @ design.offsets(y)) - (average @ y).mean()
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_the_variances_are_recovered():
    random = np.random.default_rng(0)
    stimuli, subjects = np.divmod(np.unique(random.choice(1000 * 400, 12_000)), 400)
    y = 2 * random.normal(size=400)[subjects] + random.normal(size=1000)[stimuli]
    y = (y + 0.5 * random.normal(size=len(y)))[:, None]
    differences = y - pd.DataFrame(y).groupby(stimuli).transform("mean").values
    contrasts = pd.DataFrame(differences).groupby(subjects).sum().values
    found = Design(stimuli, subjects)._variances(y, differences, contrasts)
    assert np.ravel(found) == pytest.approx([4, 1, 0.25], rel=0.15)


def test_subjects_with_their_own_texts_and_levels_score_near_zero():
    def scores(seed):
        random, subject = np.random.default_rng(seed), np.arange(120) // 20
        texts = [f"s{s}a s{s}w{random.integers(8)} n{n}" for n, s in enumerate(subject)]
        rating = 2 * random.normal(size=6)[subject] + random.normal(size=120)
        frame = pd.DataFrame({"subject": subject, "text": texts, "rating": rating})
        return with_and_without(frame, "tf-idf")

    removed, kept = np.mean([scores(seed) for seed in range(12)], axis=0)
    assert abs(removed) < 0.08
    assert kept > 0.6


@pytest.mark.parametrize("frame", [ratings(), crowd(1, 3, 1, seed=0)])
def test_a_complete_design_and_single_ratings_score_exactly_as_their_means(frame):
    means = frame.groupby(frame.columns[1])[["rating"]].mean()
    assert mbench.score("tf-idf", frame).score == mbench.score("tf-idf", means).score


@pytest.mark.parametrize(
    ("each", "raters", "offsets", "least_gain"),
    [(2, 2, 0, -0.003), (10, 3, 0, -0.003), (3, 3, 0.5, 0), (5, 3, 1, 0.03), (20, 1, 1, 0.03)],
)
def test_sparse_ratings_score_no_lower_than_by_the_plain_mean(each, raters, offsets, least_gain):
    scores = [with_and_without(crowd(each, raters, offsets, seed)) for seed in range(4)]
    removed, kept = np.mean(scores, axis=0)
    assert removed - kept > least_gain


def test_each_target_has_its_own_design():
    one, other = (crowd(10, 3, 1, seed) for seed in (0, 1))
    both = pd.concat([one.assign(roi="a"), other.assign(roi="b")])
    alone = {name: mbench.score(Hashed(), own).score for name, own in (("a", one), ("b", other))}
    assert mbench.score(Hashed(), both).targets == pytest.approx(alone, abs=0.002)


def test_built_in_benchmarks_keep_the_plain_mean(real_data):
    for name in ("demo.tom", "koster-hale.behavior"):
        assert "offsets" not in mbench.score("length", name).provenance["scoring_options"]
