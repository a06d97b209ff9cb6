import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mbench
from mbench.core.assemblies import make_labels
from tests.support.plugins import Hashed, features_of


class Labelled(mbench.Benchmark):
    kind, default_metric = "labels", "accuracy"

    def __init__(self, label, overlap=0):
        self.texts = np.array([f"text {n}" for n in range(900)])
        self.labels, self.overlap = label(features_of(self.texts)), overlap

    def load(self):
        train, test = (
            make_labels(self.labels[rows], {"stimulus": self.texts[rows]})
            for rows in (slice(500 + self.overlap), slice(500, None))
        )
        return mbench.Dataset(test, train=train)


def test_the_probe_agrees_with_plain_logistic_regression():
    noise = np.random.default_rng(0).normal(0, 0.7, 900)
    benchmark = Labelled(lambda x: x[:, 0] - x[:, 3] + noise > 0)
    features, labels = features_of(benchmark.texts), benchmark.labels
    plain = make_pipeline(StandardScaler(), LogisticRegression()).fit(features[:500], labels[:500])
    result = mbench.score(Hashed(), benchmark)
    assert result.score == pytest.approx(plain.score(features[500:], labels[500:]), abs=0.01)
    assert (list(result.layers), result.n_stimuli) == (["1"], 400)
    assert "logistic probe" in str(result)


def test_random_labels_score_chance():
    benchmark = Labelled(lambda x: np.random.default_rng(0).integers(2, size=len(x)))
    assert mbench.score(Hashed(), benchmark).score == pytest.approx(0.5, abs=0.07)


def test_splits_that_overlap_are_refused():
    with pytest.raises(mbench.MbenchError, match=r"share .* text 500"):
        mbench.score(Hashed(), Labelled(lambda x: x[:, 0] > 0, overlap=1))


def test_one_class_is_refused():
    with pytest.raises(mbench.MbenchError, match="one label"):
        mbench.score(Hashed(), Labelled(lambda x: x[:, 0] > 99))
