"""Tables with nothing to find, whose related texts share noise."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.signal import lfilter

import mbench
from mbench.registry import default_registry
from mbench.training.objectives import make_objective
from tests.support.plugins import Hashed, features_of, table
from tests.support.ratings import advice, nonsense, ratings


def score(frame, **options):
    return mbench.score("tf-idf", frame, **options)


def loaded(frame, **options):
    target = default_registry().create("benchmark", frame).configured(options).load().target
    return target["stimulus"].to_dataframe("_").assign(value=target.values[:, 0])


def versions(n_items=60, seed=0):
    random = np.random.default_rng(seed)
    stems, item = [nonsense(random, 9) for _ in range(n_items)], np.arange(n_items).repeat(2)
    endings = ["by mistake.", "by design."] * n_items
    return pd.DataFrame(
        {
            "item": item + 1,
            "condition": [1, 2] * n_items,
            "sentence": [f"{stems[n]} {ending}" for n, ending in zip(item, endings, strict=True)],
            "rating": random.normal(size=n_items)[item] + random.normal(0, 0.3, len(item)),
        }
    )


def runs(n_runs=12, n=120):
    random, run = np.random.default_rng(0), np.arange(n) * n_runs // n
    texts = [
        " ".join(f"r{r}w{k}" for k in random.integers(0, 8, 4)) + f" n{i}"
        for i, r in enumerate(run)
    ]
    drift = 2 * random.normal(size=(n_runs, 8))[run] + random.normal(size=(n, 8))
    return pd.DataFrame(drift).add_prefix("roi").assign(run=run + 1, sentence=texts)


def story(n=300):
    random = np.random.default_rng(0)
    words = nonsense(random, 3 * n + 20).split()
    noise = lfilter([1], [1, -0.9], random.normal(size=(n, 20)), axis=0)
    texts = [" ".join(words[3 * row : 3 * row + 20]) for row in range(n)]
    return pd.DataFrame(noise).add_prefix("roi").assign(text=texts, onset=2.0 * np.arange(n))


@pytest.mark.parametrize("name", ["item", "pair_id", "scenario_id", "story_no", "xyz"])
def test_a_column_that_ties_texts_is_the_group_whatever_its_name(name):
    frame = versions().rename(columns={"item": name})
    found = score(frame)
    assert found.score == score(frame, group=name).score
    assert found.p_value > 0.05
    assert found.provenance["scoring_options"]["group"] == name
    assert score(frame, group="none").score > 0.6


def test_variants_share_a_fold_even_without_a_column():
    rows = loaded(versions().drop(columns="item"))
    assert (rows.groupby("group").size() == 2).all()
    assert (rows["stimulus"].str[:30].groupby(rows["group"]).nunique() == 1).all()


def test_coordinates_tie_texts_as_columns_do():
    frame = versions()
    rows = {"stimulus": frame["sentence"], "set": "x" + frame["item"].astype(str).str.zfill(2)}
    assert score(mbench.make_responses(frame[["rating"]], rows, {})).score == pytest.approx(
        score(frame).score, abs=1e-6
    )


def test_the_real_ratings_are_grouped_by_item(real_data):
    target = default_registry().create("benchmark", "koster-hale.behavior").load().target
    rows = {"subject": target["subject"], "item": target["group"], "sentence": target["stimulus"]}
    frame = pd.DataFrame(rows).assign(rating=target.values[:, 0])
    assert score(frame).score == score(frame, group="item").score == pytest.approx(0.41, abs=0.02)


@pytest.mark.parametrize("more", [{}, {"onset": np.arange(120) % 10 * 6}])
def test_runs_share_a_fold(more):
    assert abs(score(runs().assign(**more)).score) < 0.1
    assert score(runs(), group="none").score > 0.5


def test_runs_that_each_subject_has_under_other_numbers_share_a_fold():
    frame = pd.concat(runs().assign(subject=s, run=(runs()["run"] + s) % 12) for s in range(3))
    assert abs(score(frame).score) < 0.1


def test_too_few_runs_for_folds_are_asked_about(tmp_path, cli):
    runs(4).to_csv(tmp_path / "runs.csv", index=False)
    message, results = advice(cli, tmp_path / "runs.csv")
    assert "4 set(s), too few for 6 folds" in message
    scores = {options: result["score"] for options, result in results.items()}
    assert scores.pop("group=none") > 0.5
    assert scores == pytest.approx({"time=rows": 0, "group=none offsets=run": 0}, abs=0.12)


def test_items_that_cross_runs_are_asked_about():
    frame = versions().assign(run=np.random.default_rng(0).permutation(120) // 10)
    with pytest.raises(mbench.AmbiguityError) as asked:
        score(frame)
    assert asked.value.readings[0].options == {"group": "item", "offsets": "run"}


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.drop(columns="onset"),
        lambda frame: frame.drop(columns="onset").sample(frac=1, random_state=0),
        lambda frame: frame.assign(onset=frame["onset"] * 1000).rename(columns={"onset": "zeit"}),
    ],
)
def test_windows_on_a_story_get_contiguous_folds_with_gaps(change):
    frame = change(story())
    assert abs(score(frame).score) < 0.1
    rows = loaded(frame)
    words = rows["stimulus"].str.split().map(lambda own: list(pairwise(own)))
    assert (rows.assign(pair=words).explode("pair").groupby("pair")["fold"].nunique() == 1).all()
    assert len(rows) > 250
    assert score(story(), time="none").score > 0.6


def test_drift_is_removed_by_least_squares_in_each_fold_apart():
    frame = story(900)
    rows = loaded(frame).merge(frame, left_on="stimulus", right_on="text")
    for _, own in rows.groupby("fold"):
        n = len(own)
        cosines = np.cos(np.pi * np.outer(np.arange(n) + 0.5, range(int(4 * n * 0.008) + 1)) / n)
        expected = own["roi0"] - cosines @ np.linalg.lstsq(cosines, own["roi0"])[0]
        np.testing.assert_allclose(own["value"], expected, atol=1e-8)


def test_an_effect_survives_in_time():
    frame = table(240).assign(onset=4 * np.arange(240))
    assert mbench.score(Hashed(), frame).score > 0.8


def test_drift_along_a_count_of_trials_is_asked_about():
    frame = story().drop(columns="onset").assign(text=table(300)["text"], trial=range(300))
    with pytest.raises(mbench.AmbiguityError, match="(?s)time=trial.*time=none"):
        score(frame)


def test_the_words_of_a_story_are_not_scored_unasked():
    frame = story(200).assign(text=[f"word{n}x" for n in range(200)], onset=np.arange(200) * 0.3)
    with pytest.raises(mbench.AmbiguityError, match="single words of a running text"):
        score(frame)


@pytest.mark.parametrize(
    "stray", [lambda t: t[:-1], str.upper, lambda t: t.replace(" ", "\xa0", 1), "{} ".format]
)
def test_a_stray_spelling_scores_as_the_usual_one(stray):
    clean = ratings()
    frame = clean.assign(
        sentence=clean["sentence"].mask(clean.index < 96, clean["sentence"].map(stray))
    )
    assert score(frame).score == score(clean).score


@given(st.integers(0, 99))
def test_texts_that_differ_in_punctuation_stay_apart_but_share_a_fold(seed):
    random = np.random.default_rng(seed)
    texts = [nonsense(random, 2) for _ in range(60)]
    frame = pd.DataFrame({"text": texts + [t.replace(" ", ", ") + "?" for t in texts]})
    found = score(frame.assign(y=np.tile(random.normal(size=60), 2)))
    assert found.n_stimuli == 120
    assert "leaving 60 of 120" in str(found)


def test_spellings_that_a_subject_saw_both_of_are_meant():
    frame = pd.concat([ratings(), ratings().assign(sentence=lambda r: r["sentence"].str.upper())])
    assert score(frame).n_stimuli == 96


def test_a_column_of_folds_is_kept_and_checked():
    frame = table(120).assign(fold=np.arange(120) // 30)
    found = mbench.score(Hashed(), frame)
    assert found.details.sizes["fold"] == 4
    with pytest.raises(mbench.AmbiguityError, match="(?s)folds share `group`s.*fold=none"):
        mbench.score(Hashed(), frame.assign(group=np.arange(120) % 20))


def test_labels_whose_groups_are_in_both_splits_are_refused():
    frame = versions().assign(split=["train", "test"] * 60)
    frame = frame.assign(label=features_of(frame["sentence"])[:, 0] > 0).drop(columns="rating")
    with pytest.raises(mbench.AmbiguityError, match="training and test splits share `group`s"):
        score(frame)


@pytest.mark.parametrize("endings", [(" on purpose.", " by accident."), (".", " by accident.")])
def test_variants_of_real_sentences_are_found_in_a_latin_square(endings, real_data):
    stems = pd.read_csv(real_data / "tuckute2024/bold_response_LH.csv")["sentence"][:200].str[:-1]
    noise = np.random.default_rng(0).normal(size=200)
    rows = [(s, stems[n] + endings[(n + s) % 2], noise[n]) for s in range(4) for n in range(200)]
    frame = pd.DataFrame(rows, columns=["subject", "sentence", "rating"])
    assert loaded(frame.sample(frac=1, random_state=0))["group"].nunique() == 200


@given(st.integers(0, 99), st.sampled_from([24, 48, 200]))
def test_the_sentences_of_a_template_are_no_variants(seed, n):
    assert loaded(ratings(n, 1, seed))["group"].nunique() == n


@pytest.mark.parametrize(
    "items",
    [
        {"item": [f"{n // 2}{'ab'[n % 2]}" for n in range(120)]},
        {"stimulus_id": [f"item{n // 2:02}_v{n % 2}" for n in range(120)]},
        {"item": [None if n % 2 else n for n in range(120)]},
    ],
)
def test_items_show_in_codes_and_in_merged_cells(items):
    rows = loaded(table(120).assign(**items))
    assert list(pd.factorize(rows["group"])[0]) == [n // 2 for n in range(120)]


@pytest.mark.parametrize("form", ["%M:%S", "%Y-%m-%d %H:%M:%S"])
def test_a_clock_may_be_a_time_of_day(form):
    frame = story().assign(text=table(300)["text"])
    written = pd.to_datetime(frame["onset"], unit="s").dt.strftime(form)
    assert score(frame.drop(columns="onset").assign(start=written)).score == score(frame).score


def test_windows_are_in_time_whoever_saw_which():
    frame = pd.concat(story().sample(40, random_state=s).assign(subject=s) for s in range(40))
    assert abs(score(frame).score) < 0.15


def test_codes_in_equal_steps_are_not_taken_for_a_clock():
    frame = table(120).assign(code=10 * np.arange(120))
    assert mbench.score(Hashed(), frame).score == mbench.score(Hashed(), table(120)).score


def test_other_ratings_tie_nothing():
    means = ratings(n_subjects=1).drop(columns="subject")
    frame = means.assign(blame=ratings(48, 1, 1)["rating"], harm=ratings(48, 1, 2)["rating"])
    assert score(frame, targets="rating").score == score(means).score


def test_tuning_needs_enough_given_folds_to_leave_some():
    benchmark = default_registry().create("benchmark", table().assign(fold=np.arange(48) % 3))
    with pytest.raises(mbench.MbenchError, match="tuning needs 4"):
        make_objective(benchmark, benchmark.load(), half=0)
