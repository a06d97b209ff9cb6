import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import mbench
from mbench.ridge.solver import GroupRidge, by_group_size, decompose, standardise
from tests.support import reference
from tests.support.plugins import Hashed, table


class Fixed(mbench.Model):
    """Row n of `features` for the text "n"."""

    def __init__(self, features):
        self.features = features

    def activations(self, stimuli, extraction):
        return mbench.make_activations(self.features[None, stimuli.values.astype(int)], stimuli)


def score_arrays(features, responses, groups=None, metric=None, **neuroids):
    rows = {"stimulus": range(len(responses))} | ({} if groups is None else {"group": groups})
    target = mbench.make_responses(responses, rows, neuroids)
    return mbench.score(Fixed(features), target, text="stimulus", metric=metric)


def linear_data(n, n_features, n_targets=3, seed=0):
    random = np.random.default_rng(seed)
    features = random.normal(3, 2, (n, n_features)).astype("float32").astype(float)
    signal = features @ random.normal(size=(n_features, n_targets)) / np.sqrt(n_features)
    return features, 10 + signal + random.normal(size=signal.shape) * np.linspace(0.3, 3, n_targets)


@pytest.mark.parametrize(("n_features", "n_targets"), [(4, 3), (60, 3), (60, 160)])
def test_scores_equal_a_literal_scikit_learn_loop(n_features, n_targets):
    features, responses = linear_data(42, n_features, n_targets)
    features[:, 0] = 7
    groups = np.repeat(np.arange(14) * 3, [2, 4] * 7)
    result = score_arrays(features, responses, groups)
    r, r2 = reference.scores(features, responses, groups)
    np.testing.assert_allclose(result.details["score"][0], r, atol=1e-5)
    np.testing.assert_allclose(result.details["r2"][0], r2, atol=1e-5)
    assert result.score == pytest.approx(r.mean(), abs=1e-5)
    assert result.r2 == pytest.approx(r2.mean(), abs=1e-5)


@given(st.lists(st.integers(1, 4), min_size=3, max_size=5), st.integers(1, 20), st.integers(0, 99))
def test_the_closed_form_equals_refitting_without_each_group(sizes, n_features, seed):
    groups = np.random.default_rng(seed).permutation(np.repeat(range(len(sizes)), sizes))
    features, responses = linear_data(len(groups) + 2, n_features, seed=seed)
    train, test, responses = features[2:], features[:2], responses[2:]
    penalties = n_features * np.logspace(-2, 3, 11)
    order, blocks = by_group_size(groups)
    ridge = GroupRidge(decompose(*standardise(train[order], test)), penalties, blocks)
    predicted, left_out, _ = ridge.fit(responses[order])
    errors = (left_out**2).sum(axis=0)
    expected, expected_errors = reference.fit_predict(train, responses, groups, test)
    np.testing.assert_allclose(errors, expected_errors, rtol=1e-6)
    np.testing.assert_allclose(predicted, expected, rtol=1e-6)


@given(st.integers(0, 99), st.floats(0.01, 100), st.floats(-100, 100))
def test_row_order_and_units_do_not_matter(seed, scale, shift):
    frame = table(24)
    changed = frame.sample(frac=1, random_state=seed).assign(left=frame["left"] * scale + shift)
    assert mbench.score(Hashed(), changed).score == pytest.approx(
        mbench.score(Hashed(), frame).score
    )


def test_noise_scores_zero_and_the_data_itself_one():
    random = np.random.default_rng(0)
    responses = random.normal(size=(120, 600))
    assert abs(score_arrays(random.normal(size=(120, 200)), responses).score) < 0.015
    assert score_arrays(responses[:, :2], responses[:, :2]).score > 0.999


def test_constant_features_score_exactly_zero():
    assert score_arrays(np.full((24, 5), 0.1), linear_data(24, 5)[1]).score == 0


def test_integer_features_score_as_floats_do():
    features, responses = linear_data(30, 5)
    whole = (features * 10).astype("int8")
    assert score_arrays(whole, responses).score == score_arrays(whole * 1.0, responses).score


def test_weights_weigh_the_targets():
    features, responses = linear_data(30, 5)
    each = score_arrays(features, responses).details["score"].mean("fold").values[0]
    weighted = score_arrays(features, responses, weight=[3, 0, 1])
    assert weighted.score == pytest.approx(np.average(each, weights=[3, 0, 1]))
    assert weighted.n_targets == 2


def test_unusable_targets_are_reported_and_the_rest_scored():
    frame = table().assign(group=np.arange(48) // 2)
    flawed = frame.assign(flat=1.5, holed=frame["left"].mask(frame.index % 4 == 3))
    flawed["flat_once"] = frame["left"].mask(frame["group"] % 6 == 2, 0.0)
    result = mbench.score(Hashed(), flawed, targets="left,right,flat..flat_once")
    assert result.score == mbench.score(Hashed(), frame).score
    assert list(result.details["neuroid_id"]) == ["left", "right"]
    assert "and 9 more: holed" in str(result)
    assert "a single value in a fold: flat, flat_once" in str(result)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (table(10), "at least 18 texts"),
        (table().assign(group=np.arange(48) % 5), "too few for 6 folds"),
        (pd.DataFrame({"text": table()["text"], "y": 1.5}), "no column of numbers that vary"),
    ],
)
def test_hopeless_data_is_refused_before_the_model_runs(frame, message):
    model = Hashed()
    with pytest.raises(mbench.MbenchError, match=message):
        mbench.score(model, frame)
    assert not model.shown


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("runtime.parallel.CELLS_AT_ONCE", 300),
        ("ridge.solver.BY_ROW_UP_TO", 0),
        ("ridge.fold.WORKING_DTYPE", np.float64),
    ],
)
def test_each_way_of_computing_gives_the_same_figures(setting, value, monkeypatch):
    features, responses = linear_data(120, 30, n_targets=7)

    def figures():
        found = score_arrays(features, responses, np.arange(120) // 3, weight=range(1, 8))
        extras = [found.r2, *found.ci, *found.partition.values(), *found.controls.values()]
        return [*found.details["score"].values.ravel(), *extras]

    usual = figures()
    monkeypatch.setattr("mbench.ridge.solver.TILE", 4)
    monkeypatch.setattr(f"mbench.{setting}", value)
    assert figures() == pytest.approx(usual, abs=1e-5)


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_extreme_units_do_not_matter(scale, shift):
    features, responses = linear_data(60, 5)
    assert score_arrays(features, responses * scale + shift).score == pytest.approx(
        score_arrays(features, responses).score, abs=1e-5
    )


def test_layers_may_be_fitted_a_few_at_a_time(monkeypatch):
    usual = mbench.score(Hashed(), table(), layers=[0, 1])
    monkeypatch.setattr("mbench.runtime.parallel.CELLS_AT_ONCE", 48)
    monkeypatch.setattr("mbench.ridge.cross_validation.WORKING_BYTES", 1)
    monkeypatch.setattr("mbench.ridge.cross_validation.STACKED_VALUES", 1)
    found = mbench.score(Hashed(), table(), layers=[0, 1])
    for figures in ("layers", "controls", "partition", "ci"):
        assert getattr(found, figures) == pytest.approx(getattr(usual, figures), abs=1e-5)


@pytest.mark.parametrize("n_features", [5, 80])
def test_layers_of_different_rank_score_in_a_stack_as_they_do_alone(n_features):
    features, responses = linear_data(60, n_features)
    layers = np.array([features, features * (np.arange(n_features) < 2), features * 0])
    rows = {"stimulus": [f"t{n}" for n in range(60)]}
    target = mbench.make_responses(responses, rows, {})
    model = mbench.make_activations(layers, target)
    together = mbench.score(model, target).layers
    alone = {name: mbench.score(model, target, layers=name).score for name in together}
    assert together == pytest.approx(alone, abs=1e-5)
    assert together["2"] == 0
