import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import binomtest, pearsonr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

import mbench
from mbench.core.assemblies import make_labels, stimuli_of
from mbench.core.protocols import Split
from mbench.plugins.models.controls import tf_idf
from mbench.ridge.agreement import Correlation
from mbench.ridge.partition import inner_products, partition
from mbench.ridge.solver import GroupRidge, by_group_size, decompose, standardise
from mbench.stats.estimates import membership
from tests.plugins.metrics.test_accuracy import Labelled
from tests.plugins.metrics.test_ridge_pearson import linear_data
from tests.support.plugins import Hashed, features_of, table


class Wordy(mbench.Model):
    """Knows the texts' length, among features that mean nothing."""

    def activations(self, stimuli, extraction):
        lengths = np.array([[len(text) / 10] for text in stimuli.values])
        return mbench.make_activations((features_of(stimuli.values) + lengths)[None], stimuli)


def test_a_real_effect_is_above_chance_and_the_controls():
    result = mbench.score(Hashed(), table(120, noise=2), layers=[0, 1])
    assert result.ci[0] < result.score < result.ci[1]
    assert result.p_value < 0.001
    assert result.interpretation.startswith("Above chance, and above the tf-idf control.")
    assert result.best_layer == {"layer": "1", "score": pytest.approx(result.layers["1"])}
    assert result.partition["beyond_controls"] == pytest.approx(result.partition["model"], abs=0.03)


def test_length_cannot_pass_for_alignment():
    random = np.random.default_rng(0)
    words = random.integers(3, 30, 150)
    frame = pd.DataFrame(
        {
            "text": [f"s{n} " + "word " * k for n, k in enumerate(words)],
            "y": words + random.normal(0, 6, 150),
        }
    )
    result = mbench.score(Wordy(), frame)
    assert result.interpretation.startswith("Above chance, but not above the length control")
    assert result.partition["model"] > 0.5
    assert abs(result.partition["beyond_controls"]) < 0.02
    assert result.controls["length"] == mbench.score("length", frame).score


def test_noise_is_seldom_above_chance():
    results = [mbench.score(Hashed(), table(120, noise=1000, seed=seed)) for seed in range(20)]
    assert sum(result.interpretation == "Not above chance." for result in results) >= 18


def test_the_influence_of_training_rows_is_the_effect_of_leaving_them_out():
    features, responses = linear_data(120, 8, 2)
    groups, (train, test) = np.arange(100) // 2, np.split(np.arange(120), [100])
    components = decompose(*standardise(features[train], features[test]))
    ridge = GroupRidge(components, np.array([30.0]), by_group_size(groups)[1])
    fit = ridge.fit(responses[train])
    gradient = Correlation(fit.predicted, responses[test]).gradient()
    training_influence = ridge.training_influence(
        fit, gradient, np.ones((1, 20)), membership(groups)[1]
    )[0]

    scaled = StandardScaler().fit(features[train]).transform(features)

    def score(rows):
        predicted = Ridge(30).fit(scaled[rows], responses[rows]).predict(scaled[test])
        return pearsonr(predicted, responses[test]).statistic.sum()

    effects = [score(train) - score(train[groups != group]) for group in range(50)]
    np.testing.assert_allclose(training_influence, effects, atol=0.1 * np.abs(effects).max())


def test_the_controls_on_the_ratings(real_data):
    result = mbench.score("mean-only", "koster-hale.behavior")
    assert result.controls == pytest.approx(
        {"length": 0.13, "tf-idf": 0.45, "design": 0.95}, abs=0.05
    )
    assert (result.score, result.p_value) == (0, 1)
    assert 0.95 < result.ceiling < 1


def test_tf_idf_is_scikit_learns():
    texts = ["You knew, you KNEW.", "It's a café", "?", "knew it"]
    stimuli = stimuli_of(make_labels(range(4), {"stimulus": texts}))
    np.testing.assert_allclose(
        tf_idf(stimuli), TfidfVectorizer().fit_transform(stimuli.values).toarray(), atol=1e-6
    )


def test_stacking_agrees_with_a_general_optimiser():
    random = np.random.default_rng(0)
    causes = random.normal(size=(3, 80, 2))
    responses, split = (
        causes.sum(axis=0) + random.normal(size=(80, 2)),
        Split(np.arange(60), np.arange(60, 80)),
    )
    predictions = causes * np.array([2, -1, 3])[:, None, None]
    scale, centred = responses[:60].std(axis=0), responses - responses[:60].mean(axis=0)

    def error(weights, rows):
        return np.sum(((centred - np.tensordot(weights, predictions, 1))[rows] / scale) ** 2)

    best = minimize(error, np.zeros(3), (split.train,), bounds=[(0, 1)] * 3, tol=1e-12).x
    columns = [[(one / scale)[rows] for rows in split] for one in (centred, *predictions)]
    (found,), _ = partition(inner_products(columns, np.full(2, 0.5), np.eye(20))[None, None])
    assert found[2] == pytest.approx(
        1 - error(best, split.test) / error(np.zeros(3), split.test), abs=1e-4
    )


def test_accuracy_has_wilsons_interval_and_the_majority_control():
    noise = np.random.default_rng(0).normal(size=900)
    benchmark = Labelled(lambda x: x[:, 0] + noise > 0.5)
    result = mbench.score(Hashed(), benchmark)
    expected = binomtest(round(400 * result.score), 400).proportion_ci(method="wilson")
    assert result.ci == pytest.approx(expected, abs=0.001)
    assert result.controls == {"majority": pytest.approx(1 - benchmark.labels[500:].mean())}
    assert result.interpretation == "Above chance, and above the majority control."
    guess = mbench.score("majority", benchmark)
    assert (guess.score, guess.interpretation) == (
        result.controls["majority"],
        "Not above the majority control.",
    )


def test_an_untrained_model_is_seeded(bert_folder):
    trained, first, other = (
        mbench.score(f"{bert_folder}{end}", "demo.tom")
        for end in ("", "-untrained@3", "-untrained@4")
    )
    assert (
        mbench.score(f"{bert_folder}-untrained", "demo.tom", seed=3, recompute=True).score
        == first.score
    )
    assert len({trained.score, first.score, other.score}) == 3


def test_confounds_that_add_up_leave_nothing_beyond_the_controls():
    class Both(mbench.Model):
        def activations(self, stimuli, extraction):
            features = [[len(text.split()), "cat" in text] for text in stimuli.values]
            return mbench.make_activations(np.array([features]), stimuli)

    random = np.random.default_rng(0)
    words, cat = random.permutation(150) + 2, random.integers(2, size=150)
    texts = ["a " * k + ["dog", "cat"][c] for k, c in zip(words, cat, strict=True)]
    frame = pd.DataFrame({"text": texts, "y": words / 43 + 2 * cat + random.normal(0, 0.5, 150)})
    result = mbench.score(Both(), frame)
    assert result.partition["model"] > 0.8
    assert result.partition["beyond_controls"] < 0.04


def test_too_few_groups_get_no_interval():
    frame = table(120).assign(group=np.arange(120) // 20)
    result = mbench.score(Hashed(), frame)
    assert (result.ci, result.p_value) == (None, None)
    with pytest.raises(mbench.MbenchError, match="at least 12 groups"):
        mbench.compare("length", Hashed(), frame)


def test_tf_idf_has_one_vocabulary_for_both_splits():
    assert mbench.score("tf-idf", Labelled(lambda x: x[:, 0] > 0)).n_stimuli == 400


def test_a_control_that_can_predict_nothing_is_not_beaten():
    result = mbench.score(Hashed(), table(120))
    assert (result.controls["length"], list(result.p_controls)) == (0, ["tf-idf"])
    assert result.interpretation.endswith("The length control can predict nothing here.")


@pytest.mark.parametrize("protocol", ["standard", "brain-score"])
@pytest.mark.parametrize("seed", range(6))
def test_words_that_training_never_saw_score_exactly_zero(seed, protocol):
    ratings = np.random.default_rng(seed).normal(size=40)
    frame = pd.DataFrame({"text": [f"w{n}x" for n in range(40)], "rating": ratings})
    assert mbench.score("tf-idf", frame, protocol=protocol).score == 0


@pytest.mark.parametrize("start", ["\u4e00", "\u0e01", "\u3042"])
def test_a_count_of_letters_does_not_beat_the_controls_in_a_script_without_spaces(start):
    random = np.random.default_rng(0)
    lengths = random.integers(5, 30, 90)
    texts = ["".join(chr(ord(start) + k) for k in random.integers(0, 40, n)) for n in lengths]
    frame = pd.DataFrame({"text": texts, "rt": lengths + random.normal(0, 2, 90)})
    stimuli = stimuli_of(make_labels(lengths, {"stimulus": texts}))
    counts = mbench.make_activations([[[len(text)] for text in stimuli.values]], stimuli)
    result = mbench.score(counts, frame)
    assert result.interpretation == "Above chance, but not above the length control."
    assert result.controls["length"] > 0.9
    assert result.controls["tf-idf"] != 0


def test_a_fit_that_reverses_the_sign_says_so():
    frame = table(120)[["text", "left"]]
    stimuli = make_labels(range(120), {"stimulus": frame["text"]})
    same, opposite = (
        mbench.score(mbench.make_activations(sign * frame[["left"]].values[None], stimuli), frame)
        for sign in (1, -1)
    )
    assert same.score == opposite.score
    assert [same.feature_correlation, opposite.feature_correlation] == pytest.approx([1, -1])
    assert ["reversed the sign" in one.interpretation for one in (same, opposite)] == [False, True]
    assert "not whether it agrees with people" in str(same)


def test_the_printed_r2_is_the_stored_one():
    result = mbench.score(Hashed(), table())
    assert [line.split() for line in str(result).splitlines() if "R^2" in line] == [
        ["R^2", f"{result.r2:.3f}"]
    ]
