import json

import netCDF4
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import mbench
from tests.support.plugins import Hashed, table
from tests.support.ratings import advice, ratings, scored

CLEAN = ratings()
N, RANDOM = len(CLEAN), np.random.default_rng(1)
RT, TRIAL = RANDOM.integers(400, 4000, N), CLEAN.groupby("subject").cumcount()
BY_TEXT = CLEAN.groupby("sentence")["rating"]
MEANS = BY_TEXT.mean().rename("mean").reset_index()
BY_SUBJECT = CLEAN.pivot(index="sentence", columns="subject", values="rating").reset_index()
JSPSYCH = pd.DataFrame(
    {
        "rt": RT,
        "stimulus": "<p>" + CLEAN["sentence"] + "</p>",
        "response": CLEAN["rating"],
        "trial_type": "html-button-response",
        "trial_index": 2 * TRIAL + 1,
        "time_elapsed": 4000 * TRIAL + RT,
        "internal_node_id": "0.0-1.0-" + TRIAL.astype(str) + ".0",
        "subject_id": CLEAN["subject"],
    }
)
CROSSES = JSPSYCH.assign(rt="null", response="null", stimulus="<div>+</div>", trial_index=2 * TRIAL)
PSYCHOPY = pd.DataFrame(
    {
        "sentence": CLEAN["sentence"],
        "trials.thisRepN": 0,
        "trials.thisN": TRIAL,
        "trials.thisIndex": pd.factorize(CLEAN["sentence"])[0],
        "text.started": 10 + 4 * TRIAL + RT / 1000,
        "key_resp.keys": CLEAN["rating"],
        "key_resp.rt": RT / 1000,
        "participant": CLEAN["subject"],
        "session": "001",
        "frameRate": 60 + pd.factorize(CLEAN["subject"])[0] / 100,
    }
)
FILES = CLEAN.index.map("{}.wav".format)
TOTAL = pd.DataFrame({"sentence": ["All texts"], "mean": [187.5]})
WELCOME = pd.DataFrame({"participant": ["s01"], "welcome.started": [0.1]})


def survey(question="", **more):
    """As Qualtrics exports it: ids, then the questions' texts, then import ids."""
    answers = BY_SUBJECT.set_index("sentence").T
    ids = [f"Q1_{n + 1}" for n in range(answers.shape[1])]
    fields = {
        "StartDate": "2026-03-01",
        "Progress": 100,
        "ResponseId": "R_" + answers.index,
        **more,
    }
    rows = pd.DataFrame(fields).join(answers.set_axis(ids, axis=1).reset_index(drop=True))
    texts = [*fields, *(question + answers.columns)]
    above = pd.DataFrame([texts, [json.dumps({"ImportId": n}) for n in rows]], columns=rows.columns)
    return pd.concat([above, rows])


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="data.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.fixture
def right():
    return mbench.score("tf-idf", CLEAN)


def test_clean_ratings_from_one_template_score_as_their_means(right):
    assert right.score == pytest.approx(mbench.score("tf-idf", MEANS).score)
    assert right.score > 0.7
    assert right.notes == ["Text: sentence. Subject: subject. Targets: rating."]


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (JSPSYCH, "targets=response"),
        (pd.concat([JSPSYCH, CROSSES]).sort_index(), "targets=response"),
        (PSYCHOPY, "targets=key_resp.keys"),
        (pd.concat([WELCOME, PSYCHOPY]), "targets=key_resp.keys"),
        (BY_TEXT.agg(["mean", "std", "count"]).reset_index(), "targets=mean"),
        (CLEAN.assign(harm=BY_TEXT.transform("mean") // 4), "targets=rating"),
        (MEANS.assign(surprisal=RANDOM.normal(4, 1.3, 48)), "targets=mean"),
        (CLEAN.rename(columns={"subject": "who"}), "subject=who"),
        (CLEAN.drop(columns="subject"), "id=sentence subject=none"),
        (BY_SUBJECT, "layout=subject-columns"),
        (BY_SUBJECT.assign(mean=MEANS["mean"]), "layout=subject-columns"),
        (BY_SUBJECT.rename(columns=lambda n: n.replace("s0", "VP")), "layout=subject-columns"),
        (BY_SUBJECT.rename(columns=lambda n: n.replace("s0", "sub-0")), "layout=subject-columns"),
        (BY_SUBJECT.assign(n_words=np.arange(48) % 5), "layout=subject-columns"),
        (BY_SUBJECT.set_axis(["text", *"ABCDEFGH"], axis=1), "layout=subject-columns targets=A..H"),
        (survey(), "layout=text-columns targets=Q1_1..Q1_48"),
        (survey("How bad? - ", Q2=range(20, 28)), "layout=text-columns targets=Q1_1..Q1_48"),
        (BY_SUBJECT.set_index("sentence").T, "layout=text-columns"),
        (CLEAN.rename(columns={"sentence": "prompt"}), "text=prompt"),
        (CLEAN.rename(columns={"sentence": "said"}).assign(stimulus=FILES), "text=said"),
        (CLEAN.assign(group=np.where(CLEAN.index < N / 2, "control", "patient")), "group=none"),
        (pd.concat([MEANS, TOTAL]), "missing=187.5"),
    ],
)  # fmt: skip
def test_what_is_not_plain_is_asked_and_the_first_command_is_right(
    frame, options, right, saved, cli
):
    _, results = advice(cli, saved(frame))
    assert next(iter(results)) == options
    assert results[options]["score"] == pytest.approx(right.score, abs=1e-6)
    if "layout" in options:
        assert results[options]["ceiling"] == pytest.approx(right.ceiling)


@pytest.mark.parametrize(
    "frame",
    [
        CLEAN.rename(columns={"subject": "SubjectID"}),
        CLEAN.assign(rating=CLEAN["rating"].replace({1: "1 - fine", 7: "7 (very bad)"})),
        pd.concat([MEANS, TOTAL.assign(sentence="Total")]),
        CLEAN.rename(columns={"subject": "PROLIFIC_PID"}),
        CLEAN.assign(X=np.arange(N) + np.arange(N) // 50),
        CLEAN.assign(age=20 + pd.factorize(CLEAN["subject"])[0], trial=TRIAL, onset=6.5 * TRIAL),
        CLEAN.assign(voice=np.array(["active", "passive"])[CLEAN["sentence"].str.len() % 2]),
    ],
)
def test_what_is_plain_is_not_asked(frame, right):
    assert mbench.score("tf-idf", frame).score == pytest.approx(right.score)


@pytest.mark.parametrize(
    "names",
    [["roi0", "roi1", "roi2"], ["lang_IFG", "lang_AntTemp", "lang_all"], ["LIFG", "RTPJ", "PCC"]],
)
def test_columns_of_one_kind_are_all_targets_and_each_score_is_printed(names):
    frame = table()[["text"]].join(
        pd.DataFrame(RANDOM.normal(100, [1, 9, 30], (48, 3)), None, names)
    )
    found = mbench.score(Hashed(), frame)
    each = {name: mbench.score(Hashed(), frame, targets=name).score for name in names}
    assert found.targets == pytest.approx(each, abs=1e-5)
    assert all(f"{name}  {score:6.3f}" in str(found) for name, score in found.targets.items())


def test_the_question_comes_before_any_model_and_shows_each_column(saved, cli):
    flags = ["-m", "no/such-model", "-b", saved(JSPSYCH), "--layers", "4"]
    message = cli("score", *flags, fails=True).stderr
    assert all(f"\n  {name} " in message for name in JSPSYCH)
    assert f"mbench score {' '.join(map(str, flags))} --option targets=rt\n" in message


def test_a_command_has_the_answer_in_place_of_an_earlier_one(saved, cli):
    path = saved(CLEAN.assign(rating=[-99, 999, *CLEAN["rating"][2:]]))
    message = cli("score", "-m", "length", "-b", path, "-o", "missing=999", fails=True).stderr
    assert f"mbench score -m length -b {path} --option missing=999,-99\n" in message


def test_answers_in_words_are_not_passed_over_for_the_times(saved, cli):
    words = np.array(["Disagree", "Neutral", "Agree"])[(CLEAN["rating"] - 1) // 3]
    _, results = advice(cli, saved(CLEAN.assign(rating=words, rt=RT / 1000)))
    assert [(k, v["metric"]) for k, v in results.items()] == [
        ("label=rating", "accuracy"),
        ("targets=rt", "ridge-pearson"),
    ]


def test_one_blank_costs_a_row_and_not_the_target(saved, cli):
    frame = table().assign(left=table()["left"].mask(lambda left: left.index == 3))
    found = mbench.score(Hashed(), frame)
    assert (found.n_stimuli, found.n_targets) == (47, 2)
    assert found.score == mbench.score(Hashed(), frame.dropna()).score
    _, results = advice(cli, saved(frame.set_axis(["text", "wrongness", "rt"], axis=1)))
    assert results["targets=wrongness"]["n_stimuli"] == 47


def test_scattered_gaps_in_many_targets_cost_neither_rows_nor_targets():
    whole = pd.concat([table(96, seed=s)["left"].rename(f"v{s}") for s in range(30)], axis=1)
    holed = whole.mask(RANDOM.random(whole.shape) < 0.03)
    with_gaps, without = (
        mbench.score(Hashed(), table(96)[["text"]].join(v)) for v in (holed, whole)
    )
    assert (with_gaps.n_stimuli, with_gaps.n_targets) == (96, 30)
    assert with_gaps.score == pytest.approx(without.score, abs=0.04)


@pytest.mark.parametrize(
    ("code", "every"), [(-99, 50), (999, 50), (-9, 4), (99, 3), (9, 20), (-1, 20), (1e20, 11)]
)
def test_a_missing_code_is_asked_about_and_then_counts_as_blank(code, every, saved, cli):
    coded = CLEAN.index % every == 1
    message, results = advice(
        cli, saved(CLEAN.assign(rating=np.where(coded, code, CLEAN["rating"])))
    )
    assert "dwarf the rest" in message
    assert list(results) == [f"missing={code:g}", "missing=none"]
    blank = mbench.score("tf-idf", CLEAN.assign(rating=CLEAN["rating"].mask(coded)))
    assert results[f"missing={code:g}"]["score"] == pytest.approx(blank.score)


@given(st.integers(0, 999), st.sampled_from(["normal", "exponential", "poisson", "rayleigh"]))
def test_ordinary_values_are_not_asked_about(seed, kind):
    values = getattr(np.random.default_rng(seed), kind)(size=(60, 1)) * 1.0
    assert (
        mbench.score(
            "length",
            mbench.make_responses(values, table(60)[["text"]].set_axis(["stimulus"], axis=1), {}),
        ).n_stimuli
        == 60
    )


def test_what_netcdf_never_wrote_is_missing(tmp_path):
    rows = pd.concat([table(noise=noise).assign(subject=str(noise)) for noise in (1, 2, 3)])
    values = np.ma.array(rows[["left", "right"]], mask=RANDOM.random((len(rows), 2)) < 0.02)

    def written(fill):
        with netCDF4.Dataset(path := tmp_path / f"{fill}.nc", "w") as file:
            file.createDimension("presentation", len(rows)), file.createDimension("neuroid", 2)
            for name in ("text", "subject"):
                file.createVariable(name, str, "presentation")[:] = rows[name].to_numpy(object)
            file.createVariable("data", "f4", ("presentation", "neuroid"), fill_value=fill)[:] = (
                values
            )
        return path

    assert mbench.score(Hashed(), written(None)).score == mbench.score(Hashed(), written(-9)).score
    assert mbench.score(Hashed(), written(None)).score > 0.7


def test_a_class_with_a_stray_full_stop_is_asked_about(saved, cli):
    frame = MEANS[["sentence"]].assign(label=np.where(MEANS["mean"] > 4, "wrong", "fine"))
    clean = mbench.score("tf-idf", frame)
    frame.loc[0, "label"] += "."
    _, results = advice(cli, saved(frame))
    assert results["spellings=join"]["score"] == clean.score


def as_r_writes(path):
    path.write_text(CLEAN.set_axis(range(1, N + 1)).to_csv(sep="\t", quoting=2).partition("\t")[2])


WRITERS = {
    "data.csv.gz": lambda path: CLEAN.to_csv(path, index=False),
    "data.tsv.xz": lambda path: CLEAN.to_csv(path, sep="\t"),
    "Survey_10.15.zip": lambda path: CLEAN.to_csv(path, index=False),
    "data.jsonl": lambda path: CLEAN.to_json(path, orient="records", lines=True),
    "data.json": lambda path: CLEAN.to_json(path, orient="records"),
    "data.parquet": lambda path: CLEAN.set_index("subject").to_parquet(path),
    "from_r.tsv": as_r_writes,
    "from_r.txt": lambda path: CLEAN.to_csv(path, sep=" ", quoting=2, index=False),
    "columns.json": lambda path: CLEAN.to_json(path),
    "gorilla.csv": lambda path: path.write_text(CLEAN.to_csv(index=False) + "END OF FILE"),
    "spss.csv": lambda path: path.write_text(CLEAN.to_csv(index=False) + "s01,One more.,#NULL!\n"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats_are_read(name, right, tmp_path, cli):
    WRITERS[name](tmp_path / name)
    assert scored(cli, tmp_path / name)["score"] == right.score


def test_the_advice_on_encodings_names_utf_16(right, tmp_path, cli):
    CLEAN.to_csv(path := tmp_path / "data.txt", sep="\t", encoding="utf-16", index=False)
    assert "encoding=utf-16" in cli("score", "-m", "tf-idf", "-b", path, fails=True).stderr
    assert scored(cli, path, "encoding=utf-16")["score"] == right.score


def test_a_compressed_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(mbench.core.limits.LIMITS, "bytes of table", 10_000)
    CLEAN.to_csv(tmp_path / "data.csv.gz")
    with pytest.raises(mbench.MbenchError, match="Unpacked, .* the limit is 10,000"):
        mbench.score("length", tmp_path / "data.csv.gz")


def test_a_count_of_raters_is_no_subject(right):
    frame = MEANS.assign(n_raters=MEANS["mean"].round() + 10)
    assert mbench.score("tf-idf", frame).score == pytest.approx(right.score)


@pytest.mark.parametrize(
    "stray", [{"valence": RANDOM.normal(size=48)}, {"Beginn": RANDOM.random(48).cumsum()}]
)
def test_a_stray_column_among_many_is_asked_about(stray):
    frame = table()[["text"]].join(pd.DataFrame(RANDOM.normal(size=(48, 20))).add_prefix("roi"))
    with pytest.raises(mbench.AmbiguityError) as asked:
        mbench.score(Hashed(), frame.assign(**stray))
    assert asked.value.readings[0].options == {"targets": "roi0..roi19"}


def test_two_questions_about_each_text_are_not_pooled(right, saved, cli):
    other = (
        survey("How kind? - ").iloc[:, 3:].add_prefix("B").rename(columns=lambda n: f"Q2{n[3:]}")
    )
    _, results = advice(cli, saved(pd.concat([survey("How bad? - "), other], axis=1)))
    assert [result["score"] for result in results.values()] == pytest.approx([right.score] * 2)
    with pytest.raises(mbench.AmbiguityError, match="long=condition"):
        mbench.score("tf-idf", pd.concat(CLEAN.assign(condition=c) for c in ("bad", "kind")))


def test_where_keeps_some_rows(right):
    frame = pd.concat(
        [CLEAN.assign(task="rating"), CLEAN[:1].assign(sentence="Hello!", task="intro")]
    )
    assert mbench.score("tf-idf", frame, where="task=rating").score == right.score


def test_a_second_part_of_the_text_is_asked_about():
    frame = MEANS.assign(continuation=ratings(48, 1, 5)["sentence"])
    with pytest.raises(mbench.AmbiguityError, match="text=sentence,continuation"):
        mbench.score("tf-idf", frame)
