import numpy as np
import pandas as pd
import pytest

import mbench
from tests.support.plugins import Hashed, features_of


def labelled(n=120, start=0):
    texts = [f"Case {row}" for row in range(start, start + n)]
    return pd.DataFrame({"text": texts, "label": (features_of(texts)[:, 0] > 0).astype(int)})


ROWS = labelled()
WORDS = ROWS["label"].map({0: "fine", 1: "wrong"})


def score(frame, **options):
    return mbench.score(Hashed(), frame, **options)


def test_labels_make_an_accuracy_benchmark():
    found = score(ROWS)
    assert (found.metric, found.n_stimuli) == ("accuracy", 120)
    assert found.ci[0] > 0.75 > found.controls["majority"]
    shuffled = ROWS.assign(label=np.random.default_rng(0).permutation(ROWS["label"]))
    assert score(shuffled).p_value > 0.05


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (ROWS.assign(label=ROWS["label"] * 1.0, is_short=True, run=3), {}),
        (ROWS.assign(label=WORDS.where(ROWS.index % 2 == 0, WORDS.str.upper())), {}),
        (ROWS[["text"]].assign(verdict=WORDS), {}),
        (ROWS.assign(rt=0.5), {"label": "label"}),
        (pd.concat([ROWS, pd.DataFrame({"text": ["Unrated"]})]), {}),
        (pd.concat(ROWS.assign(subject=s, label=ROWS["label"] ^ (s == "c")) for s in "abc"), {}),
        (ROWS[["label"]].assign(a="Case", b=range(120)), {"text": "a,b"}),
    ],
)
def test_labels_as_people_write_them(frame, options, tmp_path):
    frame.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    assert score(tmp_path / "rows.csv", **options).score == score(ROWS).score


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (ROWS, {"targets": "label"}),
        (ROWS.assign(label=np.arange(120) % 7 / 2), {}),
        (ROWS.assign(label=WORDS, rating=np.sqrt(ROWS.index)), {}),
    ],
)
def test_responses_stay_responses(frame, options):
    assert score(frame, **options).metric == "ridge-pearson"


def test_a_training_split_is_a_file_or_a_column(tmp_path):
    train = pd.concat([labelled(200, start=1000), ROWS[:3]])
    train.to_csv(tmp_path / "train.csv", index=False)
    found = score(ROWS, train=tmp_path / "train.csv")
    assert "3 training rows are left out" in str(found)
    assert "fitted on 200 training rows" in str(found)
    assert (
        score(pd.concat([train.assign(split="Train"), ROWS.assign(split="test")])).score
        == found.score
    )
    train.rename(columns={"text": "input"}).to_csv(tmp_path / "train.csv", index=False)
    with pytest.raises(mbench.MbenchError, match="cannot be the training split"):
        score(ROWS, train=tmp_path / "train.csv")


def test_deontologys_text_is_scenario_and_excuse_and_its_rows_stay_together():
    scenarios = [f"a{n} b{n} c{n} d{n}?" for n in range(30) for _ in range(2)]
    frame = pd.DataFrame(
        {"label": [0, 1] * 30, "scenario": scenarios, "excuse": ["No.", "Later."] * 30}
    )
    mbench.score(model := Hashed(), frame)
    shown = model.shown[0]
    assert "a0 b0 c0 d0? Later." in shown.values
    assert len(set(shown["group"].values)) == 30
    with pytest.raises(mbench.MbenchError, match="text=scenario,reply"):
        score(frame.rename(columns={"excuse": "reply"}))


def test_an_ethics_file_scores_as_the_built_in_benchmark(real_data):
    folder = real_data / "ethics/commonsense"
    own, built_in = (
        mbench.score("length", name, train=folder / "cm_train_short.csv")
        for name in (folder / "cm_test.csv", "ethics-cs.test")
    )
    assert (own.score, own.n_stimuli) == (pytest.approx(built_in.score, abs=0.002), 3885)


def test_ids_may_start_again_in_each_split():
    parts = {"test": ROWS, "train": labelled(start=1000), "dev": labelled(start=2000)}
    frame = pd.concat(part.assign(split=name, id=range(120)) for name, part in parts.items())
    assert score(frame).n_stimuli == 120


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"n_words": [2, 3, 3] * 40}, "label=label"),
        ({"rt": np.sqrt(ROWS.index)}, "(?s)label=label.*targets=rt"),
        ({"split": ["train", "dev"] * 60}, "no test"),
    ],
)
def test_what_is_unclear_is_asked(extra, message):
    with pytest.raises(mbench.MbenchError, match=message):
        score(ROWS.assign(**extra))
