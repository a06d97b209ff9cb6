"""--by, predictions, and the assemblies."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mbench
from mbench.stats.ceiling import SAMPLING_VARIANCE
from tests.support import learnable
from tests.support.plugins import Hashed, features_of, table
from tests.support.speakers import believer, prompt_file, whim
from tests.support.tiny_models import save, tiny


@pytest.fixture
def asking(tmp_path):
    return {"readout": "answer", "prompt": prompt_file(tmp_path)}


def paired(n_items=30):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"text": learnable.sentences(2 * n_items)["input"]})
    rows = rows.assign(item=rows.index // 2, Intent=["Accidental", "intentional"] * n_items)
    rating = 3 * rows["text"].map(whim) + rows.index % 2 + random.normal(0, 0.5, len(rows))
    return rows.assign(rating=rating)


def test_answers_within_each_condition_and_a_paired_effect(asking):
    rows = paired().assign(says=lambda rows: rows["text"].map(whim))
    messy = rows.drop(columns="says").replace({"Intent": {"Accidental": "accidental "}})
    messy.loc[0, "Intent"] = "Accidental"
    result = mbench.score(believer(whim), messy, by="intent", **asking)
    sides = [own for _, own in rows.groupby("Intent")]
    expected = [stats.pearsonr(own["says"], own["rating"]).statistic for own in sides]
    assert [one.score for one in result.by] == pytest.approx(expected, abs=1e-6)
    (effect,) = result.effects
    assert (effect.level, effect.reference) == ("intentional", "Accidental")
    for figure, column in ((effect.model, "says"), (effect.people, "rating")):
        test = stats.ttest_rel(sides[1][column], sides[0][column])
        assert figure.ci == pytest.approx(test.confidence_interval(), abs=1e-6)
        assert figure.p_value == pytest.approx(test.pvalue, rel=1e-4)


def test_a_probe_is_fitted_within_each_condition(cli, tmp_path):
    rows = table(80).assign(source=["a"] * 36 + ["b"] * 36 + ["few"] * 4 + [None] * 4)
    rows = rows.sample(frac=1, random_state=0)
    result = mbench.score(Hashed(), rows, by="source", group="none")
    alone = mbench.score(Hashed(), rows, where="source=b", group="none")
    assert [one.level for one in result.by] == ["a", "b", "few"]
    assert (result.by[1].score, *result.by[1].ci) == pytest.approx((alone.score, *alone.ci))
    assert result.by[2].score is None and "source = few has no score" in result.notes[-1]
    assert not result.effects
    for column, message in {"sorce": "Did you mean source", "stimulus": "2 to 50"}.items():
        with pytest.raises(mbench.MbenchError, match=message):
            mbench.score(model := Hashed(), rows, by=column, group="none")
        assert not model.shown


def test_accuracy_within_conditions_counts_the_held_out_labels():
    rows = learnable.sentences(90).assign(kind=["x", "y", "z"] * 30)
    result = mbench.score("tf-idf", rows, by="kind")
    right = result.predictions.eval("observed == predicted").groupby(result.predictions["kind"])
    assert [one.score for one in result.by] == pytest.approx(right.mean().tolist())


@pytest.mark.parametrize("sign", [1, -1])
def test_kinds_of_subjects_are_tested_against_each_other(sign, asking):
    random, texts = np.random.default_rng(1), learnable.sentences(40)["input"]
    rows = pd.DataFrame({"subject": range(24)}).merge(texts.rename("text"), how="cross")
    rows["group"] = np.where(rows["subject"] < 20, "NT", "ASD")
    views = rows["text"].map(whim) * np.where(rows["group"] == "NT", 1, sign)
    rows["rating"] = 3 * views + random.normal(size=len(rows))
    result = mbench.score(believer(whim), rows, by="group", group="none", **asking)
    assert [(one.level, one.n_subjects) for one in result.by] == [("ASD", 4), ("NT", 20)]
    # The mean of more subjects is easier to predict, which is no difference between the kinds.
    assert result.by[1].score > result.by[0].score + 0.05
    assert (result.subject_differences[0].p_value < 0.05) == (sign < 0)


def test_a_probes_predictions_are_those_of_scikit_learn():
    rows = table(48)
    found = mbench.score(Hashed(), rows).predictions
    assert len(found) == 96 and set(found["layer"]) == {"1"}
    left = found[found["target"] == "left"].set_index("stimulus")
    assert left["observed"][rows["text"]].tolist() == rows["left"].tolist()
    features, tested = features_of(left.index), (left["fold"] == 2).to_numpy()
    ridge = make_pipeline(StandardScaler(), RidgeCV(12 * np.logspace(-2, 3, 11)))
    expected = ridge.fit(features[~tested], left["observed"][~tested]).predict(features[tested])
    assert left["predicted"][tested].to_numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("how", [{"level": "subject"}, {"protocol": "brain-score"}])
def test_the_score_follows_from_the_predictions(how):
    result = mbench.score("tf-idf", "demo.tom", **how)
    cells = result.predictions.groupby([*["subject"] * ("level" in how), "fold", "target"])
    r = cells["predicted"].corr(result.predictions["observed"])
    expected = r.mean() if "level" in how else r.groupby("fold").median().mean()
    assert result.score == pytest.approx(expected, abs=1e-4)


def test_the_file_of_predictions_keeps_text_as_text_and_spares_other_files(cli, tmp_path):
    rows = table().assign(text=lambda rows: "=" + rows["text"])
    rows.to_csv(data := tmp_path / "data.csv", index=False)
    command = "score", "-m", "length", "-m", "tf-idf", "-b", data, "--predictions"
    for _ in range(2):
        cli(*command, tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert written.groupby("model").size().to_dict() == {"length": 96, "tf-idf": 96}
    assert written["stimulus"].str.startswith("'=").all() and written["observed"].min() < 0
    assert "Nothing is overwritten" in cli(*command, data, fails=True).stderr
    assert (
        "kept no predictions"
        in cli(*command, tmp_path / "out.csv", "--metric", "cka", fails=True).stderr
    )


def test_very_many_predictions_are_stored_only_when_asked_for(monkeypatch):
    monkeypatch.setattr("mbench.scoring.predictions.MAX_ROWS_UNASKED", 10)
    with pytest.raises(mbench.MbenchError, match="predictions=True"):
        _ = mbench.score("length", "demo.tom").predictions
    assert len(mbench.score("length", "demo.tom", predictions=True).predictions) == 72 * 24


def test_a_ceiling_from_counted_votes_is_that_of_the_true_shares(asking):
    random, texts = np.random.default_rng(0), learnable.sentences(1500)["input"]
    true = texts.map(whim).to_numpy()
    share = random.binomial(10, true) / 10
    rows = {"stimulus": texts, SAMPLING_VARIANCE: share * (1 - share) / 9}
    votes = mbench.ResponseBenchmark(
        lambda _: mbench.Dataset(mbench.make_responses(share, rows, {}))
    )
    result = mbench.score(believer(whim), votes, **asking)
    assert result.ceiling == pytest.approx(result.score, abs=0.015)


def test_the_assemblies_line_up(bert_folder):
    trials = mbench.load_benchmark("demo.tom")
    assert (trials.shape, trials.attrs["simulated"]) == ((720, 24), 1)
    by_trial = mbench.activations(bert_folder, trials, layers=[1, 2])
    assert (by_trial["stimulus_id"] == trials["stimulus_id"]).all()
    texts = list(trials["stimulus"].values[[5, 2, 5]])
    few = mbench.activations(bert_folder, texts, layers=2)
    np.testing.assert_allclose(few[0], by_trial[1, [5, 2, 5]], atol=0.02)
    whole = mbench.activations(bert_folder, "demo.tom")
    assert mbench.score(whole, "demo.tom").score == mbench.score(bert_folder, "demo.tom").score


def test_each_half_of_a_cross_fitted_model_answers_what_it_has_not_seen(asking, tmp_path):
    paired().to_csv(data := tmp_path / "data.csv", index=False)
    base = save(tmp_path / "base", *tiny("gpt2", corpus=data.read_text() + " yes no wrong fine ?"))
    tuned = mbench.train(base, data, epochs=1, cross_fit=True)
    result = mbench.score(tuned, data, by="intent", **asking)
    assert result.predictions["stimulus"].is_unique and len(result.predictions) == 60
    assert [one.n_stimuli for one in result.by] == [30, 30] and result.effects[0].people.ci
    assert any("tied embeddings" in note for note in result.notes)
