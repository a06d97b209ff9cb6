import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.stats import pearsonr

import mbench
from tests.support import learnable
from tests.support.plugins import Hashed
from tests.support.speakers import FINE, WRONG, Speaker, believer, prompt_file, whim


class Logits(mbench.Model):
    def log_probabilities(self, contexts, continuations, extraction):
        return np.ones(len(contexts))


def rated(n=60, seed=0):
    texts = learnable.sentences(n, seed)["input"]
    noise = np.random.default_rng(seed).normal(0, 1, n)
    return pd.DataFrame({"text": texts, "rating": 4 * texts.map(whim) + noise})


def blames(text):
    return 0.8 if set(text.split()) & set(learnable.BAD) else 0.3


def answered(model, data, folder, *prompts, **options):
    prompt = prompt_file(folder, *prompts)
    return mbench.score(model, data, readout="answer", prompt=prompt, **options)


@given(st.integers(0, 99), st.booleans())
def test_the_score_is_the_signed_correlation_with_its_jackknife(tmp_path, seed, agrees):
    table = rated(40, seed)
    views = table["text"].map(whim) if agrees else 1 - table["text"].map(whim)
    result = answered(believer(dict(zip(table["text"], views, strict=True)).get), table, tmp_path)
    r = pearsonr(views, table["rating"]).statistic
    assert result.score == pytest.approx(r, abs=1e-6)
    assert list(result.prompts.values()) == pytest.approx([r, r], abs=1e-6)
    assert result.choice_probability == pytest.approx(0.5)
    without = [pearsonr(views.drop(n), table["rating"].drop(n)).statistic for n in range(40)]
    reach = 2.0227 * np.std(without) * 40**0.5 / (1 - r**2)
    assert result.ci == pytest.approx(np.tanh(np.arctanh(r) + np.array([-reach, reach])), abs=1e-4)
    assert ("Below 0" in result.interpretation) == (result.ci[1] < 0)


def test_the_answer_is_the_expected_value_of_any_number_of_choices(tmp_path):
    class Rater(mbench.Model):
        def log_probabilities(self, contexts, continuations, extraction):
            return np.log([whim(a + b) / 5 for a, b in zip(contexts, continuations, strict=True)])

    scale = {"template": "{text}:", "choices": {" 1": 1, " 2": 2, " 3": 3}}
    ends = {"template": "{text}?", "choices": {" no": 1, " yes": 3}}
    rows = answered(Rater(), rated(), tmp_path, scale, ends).predictions

    def expected(text, prompt):
        weights = [whim(text + prompt["template"][-1] + choice) for choice in prompt["choices"]]
        return np.average(list(prompt["choices"].values()), weights=weights)

    means = [(expected(text, scale) + expected(text, ends)) / 2 for text in rows["stimulus"]]
    assert rows["predicted"].tolist() == pytest.approx(means, abs=1e-6)


@pytest.mark.parametrize("name", ["dillion", "koster-hale.behavior", "ethics-cs.test-short"])
def test_a_model_that_only_likes_yes_is_not_above_chance(name, real_data):
    data = mbench.load_benchmark(name)
    people = pd.Series(data.values.ravel()).groupby(data["stimulus"].values).mean().rank(pct=True)
    # Its liking even follows people's judgements, but it ignores the question.
    model = Speaker(lambda question: 0.55 + 0.4 * people[question.fields["text"]])
    result = mbench.score(model, name, readout="answer")
    assert result.interpretation.startswith("Not above") and len(result.prompts) == 4
    assert any("disagree in sign" in note for note in result.notes) == (result.metric == "pearson")


def test_labels_take_the_likeliest_choice(tmp_path):
    table = learnable.sentences(60).replace({"label": {0: "Fine", 1: "Wrong"}})
    wrong = {"template": "{text} Wrong?", "choices": {" no": "fine", " yes": "WRONG"}}
    result = answered(believer(blames), table, tmp_path, wrong)
    assert (result.score, result.metric, result.readout) == (1, "accuracy", "answer")
    with pytest.raises(mbench.MbenchError, match="values 0, 1, but the labels are fine, wrong"):
        answered(believer(blames), table, tmp_path)


def test_braces_in_a_text_stay_text_and_columns_fill_the_template(tmp_path):
    table = rated().assign(text=lambda t: t["text"] + " {text} {0} {{x}} {answer}")
    table["Asked Of"] = ["you", "me"] * 30
    prompt = {"template": "{{{asked_of}}}: {text} Wrong?", "choices": WRONG["choices"]}
    answered(model := believer(whim), table, tmp_path, prompt)
    pairs = zip(table["Asked Of"], table["text"], strict=True)
    assert set(model.asked) == {f"{{{who}}}: {text} Wrong?" for who, text in pairs}


@pytest.mark.parametrize(
    ("prompts", "message"),
    [
        ([WRONG | {"template": "Wrong?"}], "number 1 template: it has no {text}"),
        ([FINE, WRONG | {"template": "{sentence} Wrong?"}], "number 2: it has no {text}"),
        ([WRONG | {"template": "{text} {rating}"}], "has {rating}, but no such column"),
        ([WRONG | {"template": "{answer} {text}"}], "only once, after every other"),
        ([WRONG | {"choices": {" yes": 1}}], "at least 2"),
        ([WRONG | {"choices": {" yes": 1, " no": 1}}], "the same value"),
        ([WRONG | {"choices": {" yes": 1, " ": 0}}], "a choice is empty"),
        ([WRONG | {"choices": {" yes": "a", " no": "b"}}], "needs a number"),
        ([WRONG, FINE | {"choices": {" yes": 1, " no": 7}}], "different ranges"),
    ],
)
def test_a_bad_prompt_is_refused_before_the_model_is_asked(prompts, message, tmp_path):
    with pytest.raises(mbench.MbenchError, match=message):
        answered(model := believer(whim), rated(), tmp_path, *prompts)
    assert not model.asked


def test_what_cannot_be_asked_or_probed_says_so(tmp_path):
    with pytest.raises(mbench.MbenchError, match="prompt=FILE.toml"):
        mbench.score(believer(whim), rated(), readout="answer")
    with pytest.raises(mbench.MbenchError, match="readout=answer"):
        mbench.score(believer(whim), rated())
    with pytest.raises(mbench.MbenchError, match="no probabilities"):
        answered(Hashed(), rated(), tmp_path)
    with pytest.raises(mbench.MbenchError, match="not logits"):
        answered(Logits(), rated(), tmp_path)


def test_examples_are_never_scored_and_show_both_answers(tmp_path):
    table = rated(96).assign(item=np.arange(96) // 2)
    result = answered(model := believer(whim), table, tmp_path, shots=4)
    shown = {fields["text"] for question in model.asked for fields, _ in question.examples}
    spared = table["item"].isin(table["item"][table["text"].isin(shown)])
    assert (len(shown), set(result.predictions["stimulus"])) == (4, set(table["text"][~spared]))
    middle, people = table["rating"].agg(["min", "max"]).mean(), table.set_index("text")["rating"]
    for question in model.asked[0], model.asked[-1]:
        assert question.count(" yes\n\n") == question.count(" no\n\n") == 2
        for fields, answer in question.examples:
            assert question.prompt.choices[answer] == (people[fields["text"]] > middle)


def test_examples_come_from_a_training_split_if_there_is_one(tmp_path):
    table = learnable.sentences(90).assign(split=["train", "test", "test"] * 30)
    result = answered(model := believer(blames), table, tmp_path, shots=6)
    shown = {fields["text"] for fields, _ in model.asked[0].examples}
    assert len(shown) == 6 and shown <= set(table["input"][::3])
    assert result.n_stimuli == 60


def test_an_edited_prompt_is_asked_again_and_ranked_apart(tmp_path, install, cli):
    install(
        "speaker",
        "import mbench\nfrom tests.support.speakers import *\n"
        "class Mine(Speaker):\n    def fingerprint(self): return 'v1'\n"
        "@mbench.hookimpl\ndef mbench_register_models(register):\n"
        "    register('mine', lambda: Mine(lambda question: whim(question.fields['text'])))\n",
    )
    rated().to_csv(data := tmp_path / "data.csv", index=False)
    scores = [answered("mine", data, tmp_path, prompt).score for prompt in (WRONG, FINE)]
    assert scores[0] == pytest.approx(-scores[1]) and scores[0] > 0.5
    rated().rename(columns={"rating": "answer"}).to_csv(file := tmp_path / "said.csv", index=False)
    answered(file, data, tmp_path, FINE)
    with pytest.raises(mbench.MbenchError, match="needs --option readout=answer"):
        mbench.score("length", data, shots=2)
    mbench.score("length", data)
    assert [r.terms["readout"] for r in mbench.leaderboard().rankings].count("answer") == 2
    assert "gives the same answers twice" in cli("plugin", "check", "speaker").stdout


def test_compare_takes_answers(tmp_path):
    options = {"readout": "answer", "prompt": prompt_file(tmp_path)}
    guessing = believer(lambda text: whim(text, salt=1))
    (found,) = mbench.compare(guessing, believer(whim), rated(), **options)
    assert found.metric == "pearson" and found.p_value < 0.001


def test_a_file_of_answers_stands_as_the_model(tmp_path, cli):
    table, file = rated(), tmp_path / "said.csv"
    said = table[["text"]].assign(says=-(table["rating"] ** 3)).sample(frac=1, random_state=0)
    expected = pearsonr(said["says"].sort_index(), table["rating"]).statistic
    said.to_csv(file, sep=";", decimal=",", index=False)
    result = mbench.score(file, table, readout="answer", predictions=tmp_path / "again.csv")
    assert result.score == pytest.approx(expected)
    assert mbench.score(tmp_path / "again.csv", table, readout="answer").score == result.score

    said.assign(seconds=range(60)).to_csv(file, index=False)
    with pytest.raises(mbench.AmbiguityError, match="answers=says"):
        mbench.score(file, table, readout="answer")
    assert mbench.score(file, table, readout="answer", answers="Says").score == result.score
    said.assign(says=["I cannot say", *said["says"][1:]]).to_csv(file, index=False)
    with pytest.raises(mbench.MbenchError, match="include 'I cannot say'"):
        mbench.score(file, table, readout="answer")

    said.assign(says=[-9999, *said["says"][1:] / 100]).to_csv(file, index=False)
    with pytest.raises(mbench.AmbiguityError, match="-9999 stand apart"):
        mbench.score(file, table, readout="answer")

    labelled = learnable.sentences(60)
    labelled.assign(label=[1, *labelled["label"][1:] * 1.0]).to_csv(file, index=False)
    assert mbench.score(file, labelled, readout="answer").score >= 59 / 60


def test_a_model_that_opposes_people_scores_below_zero(real_data, tmp_path):
    trials = mbench.load_benchmark("koster-hale.behavior")
    says = np.where(trials["intent"] == "accidental", 4, 1)
    rows = pd.DataFrame({"stimulus_id": trials["stimulus_id"], "rating": says}).drop_duplicates()
    rows.to_csv(file := tmp_path / "opposite.csv", index=False)
    result = mbench.score(file, "koster-hale.behavior", readout="answer")
    assert result.score == pytest.approx(-0.614, abs=0.001)
    assert [effect.model.value for effect in result.effects] == [-3] * 6
    assert result.effects[0].people.value == pytest.approx(1.17, abs=0.005)
