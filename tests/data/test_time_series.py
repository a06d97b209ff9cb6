import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, strategies as st
from scipy import fft

import mbench
from mbench.data.folds import all_rows, checked
from mbench.data.stories.stretches import without_drift
from tests.support import stories
from tests.support.stories import LastWord

WORDS = stories.told()
ROWS = stories.recorded(WORDS)


def series(rows=ROWS, words=WORDS, **how):
    samples = rows.drop(columns=["left", "right"])
    return mbench.make_time_series(rows[["left", "right"]], samples, words, **how)


def several(n_stories, seconds=130):
    words = [stories.told(seconds, n).assign(story=f"tale{n}") for n in range(n_stories)]
    rows = [stories.recorded(own, seed=n).assign(story=f"tale{n}") for n, own in enumerate(words)]
    return pd.concat(rows), pd.concat(words)


@pytest.fixture(scope="module")
def clean():
    return series()


@pytest.fixture
def score(tmp_path):
    def run(rows=ROWS, words=WORDS, **options):
        words.to_csv(tmp_path / "words.csv", index=False)
        options = {"words": tmp_path / "words.csv"} | options
        return mbench.score(LastWord(), rows, **options)

    return run


def test_a_planted_signal_is_found_and_a_shifted_one_is_not(clean):
    result = mbench.score(LastWord(), clean)
    assert (
        result.score > 0.65
        and result.partition_ci[0] > 0.2
        and result.score < result.ceiling + 0.05
    )
    assert list(result.controls) == ["word-rate", "length-frequency", "position"]
    assert len(result.predictions) == 2 * result.n_stimuli
    shifted = mbench.score(LastWord(), series(shift=30))
    assert shifted.ci[0] < 0 < shifted.ci[1] and shifted.partition_ci[0] <= 0


@given(st.sampled_from([0.72, 1, 2, 2.0045]), st.floats(0, 1), st.integers(0, 5))
def test_features_are_resampled_and_delayed_as_a_literal_loop_does(tr, start, delay):
    words, times = WORDS[:400], start + tr * np.arange(160 // tr)
    dataset = mbench.make_time_series(
        np.sin(times), {"time": times}, words, delays=[delay, 6], language="none"
    )
    features = np.random.default_rng(0).normal(size=(1, len(words), 2))
    ours = dataset.design.features(features, dataset.target)[0]
    for row, time in list(enumerate(dataset.target["time"].values))[::11]:
        for column, lag in enumerate([delay, 6]):
            x = (time - lag * tr - (words["onset"] + words["offset"]) / 2) / tr
            expected = (np.sinc(x) * np.sinc(x / 3) * (abs(x) < 3)) @ features[0]
            np.testing.assert_allclose(ours[row, 2 * column : 2 * column + 2], expected, atol=1e-4)


def test_drift_is_removed_from_each_stretch_apart(clean):
    target = clean.target[clean.target["subject"] == "s0"]
    ours = without_drift(target, clean.design.drift)
    for fold in set(target["fold"].values):
        own = (target["fold"] == fold).values
        spectrum = fft.dct(target.values[own], axis=0)
        spectrum[:2] = 0
        np.testing.assert_allclose(ours[own], fft.idct(spectrum, axis=0), atol=1e-5)


@pytest.mark.parametrize("n_stories", [1, 2, 4, 7])
def test_no_row_is_fitted_within_ten_seconds_of_a_tested_one(n_stories):
    dataset = series(*several(n_stories, 600 // n_stories))
    rows = dataset.target[dataset.target["subject"] == "s0"]
    splits = dataset.splitter.split(rows)
    assert len(splits) == 6 and sum(len(split.test) for split in splits) == len(rows)
    clock = rows["time"].values + 1e4 * pd.factorize(rows["story"].values)[0]
    for train, test in splits:
        nearest = abs(clock[train, None] - clock[test]).min()
        assert nearest > (1000 if n_stories >= 6 else 10)
        assert nearest == 12 or not set(rows["story"].values[train]) & set(
            rows["story"].values[test]
        )


def test_a_story_under_two_names_or_at_two_paces_is_never_on_both_sides():
    slower = WORDS.assign(onset=1.3 * WORDS["onset"], offset=1.3 * WORDS["offset"], story="slow")
    rows = pd.concat([ROWS.assign(story="quick"), stories.recorded(slower).assign(story="slow")])
    target = series(rows, pd.concat([WORDS.assign(story="quick"), slower])).target
    times = target["time"].values / np.where(target["story"] == "slow", 1.3, 1)
    ends = pd.Series(times).groupby(target["fold"].values).agg(["min", "max"])
    assert (ends["min"].values[1:] > ends["max"].values[:-1] - 1).all()


def test_a_test_story_with_repeats_gives_a_ceiling():
    rows, words = several(3, 520)
    rows = rows[(rows["story"] == "tale2") | (rows["subject"] == "s0")].rename(
        columns={"subject": "repeat"}
    )
    dataset = series(rows, words, test_story="tale2")
    assert set(checked(dataset).target["story"].values) == {"tale2"} and len(all_rows(dataset)) > 0
    result = mbench.score(LastWord(), dataset)
    assert 0.7 < result.ceiling < 0.95 and result.ci[0] > 0.6
    assert mbench.score(LastWord(), series(rows, words)).ceiling is None


def test_layers_in_turn_score_as_all_at_once(clean, monkeypatch):
    whole = mbench.score(LastWord(), clean, layers=[0, 1])
    monkeypatch.setattr("mbench.scoring.layers.VALUES_AT_ONCE", 1)
    in_turn = mbench.score(LastWord(), clean, layers=[0, 1])
    for name in ("layers", "ci", "partition_ci", "controls", "p_controls", "r2"):
        assert getattr(in_turn, name) == pytest.approx(getattr(whole, name), abs=1e-4)
    pd.testing.assert_frame_equal(in_turn.predictions, whole.predictions, atol=1e-4)


LAYOUTS = {
    "plain": lambda rows, words: (rows, words, {}),
    "shuffled": lambda rows, words: (rows.sample(frac=1, random_state=0), words[::-1], {}),
    "milliseconds": lambda rows, words: (
        rows.assign(time=rows["time"] * 1000),
        words.assign(onset=words["onset"] * 1000, offset=words["offset"] * 1000),
        {},
    ),
    "volumes": lambda rows, words: (
        rows.assign(time=rows["time"] // 2 + 1).rename(columns={"time": "Volume"}),
        words,
        {"tr": 2},
    ),
    "no times": lambda rows, words: (rows.drop(columns="time"), words, {"tr": 2}),
    "long": lambda rows, words: (rows.melt(["subject", "time"], var_name="ROI"), words, {}),
    "durations": lambda rows, words: (
        rows,
        pd.DataFrame(
            {
                "Start": words["onset"],
                "Duration": words["offset"] - words["onset"],
                "Text": words["word"],
            }
        ),
        {},
    ),
    "words by the alphabet": lambda rows, words: (rows, words.sort_values("word"), {}),
    "words twice": lambda rows, words: (rows, pd.concat([words, words]), {}),
    "a cube": lambda rows, words: (
        rows.set_index(["subject", "time"]).to_xarray().to_dataarray("region"),
        words,
        {},
    ),
    "another clock": lambda rows, words: (
        rows.assign(time=rows["time"] + 600),
        words,
        {"shift": 600},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_users_layouts_score_as_the_arrays_do(layout, clean, score):
    rows, words, options = LAYOUTS[layout](ROWS, WORDS)
    expected = mbench.score(LastWord(), clean)
    result = score(rows, words, **options)
    assert (result.score, result.ceiling) == pytest.approx(
        (expected.score, expected.ceiling), abs=1e-4
    )


def test_a_textgrid_and_a_netcdf_file_through_the_command_line(cli, tmp_path, score):
    marks = pd.concat(
        [pd.DataFrame({"word": ["sp"], "onset": [0], "offset": WORDS["onset"][:1]}), WORDS]
    )
    end = WORDS["offset"].max()
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, end, "<exists>", 2]
    for tier in ("phones", "words"):
        lines += ['"IntervalTier"', f'"{tier}"', 0, end, len(marks)]
        lines += [
            x for w, a, b in marks.values for x in (a, b, f'"{w[:1] if tier == "phones" else w}"')
        ]
    (grid := tmp_path / "story.TextGrid").write_text("\n".join(map(str, lines)) + "\n")
    assert score(words=WORDS).score == pytest.approx(
        mbench.score(LastWord(), ROWS, words=grid).score
    )
    one = ROWS[ROWS["subject"] == "s0"]
    xr.DataArray(one[["left", "right"]], {"time": one["time"].values}, ("time", "voxel")).to_netcdf(
        path := tmp_path / "bold.nc"
    )
    command = "score", "-m", "tf-idf", "-b", path, "-o", f"words={grid}", "--json"
    before = cli(*command).objects[0]
    grid.write_text(grid.read_text().replace('"the"', '"thy"'))
    assert before["n_targets"] == 2 and cli(*command).objects[0]["controls"] != before["controls"]


QUESTIONS = {
    "tr=SECONDS": (ROWS.assign(time=ROWS["time"] // 2), WORDS),
    "shift=": (ROWS.assign(time=ROWS["time"] + 200), WORDS),
    "repeat=run": (ROWS.rename(columns={"subject": "run"}), WORDS),
    "neuroids=own": (ROWS.rename(columns={"left": "e1", "right": "e2"}), WORDS),
    "delays=0,1,2": (stories.recorded(WORDS, 1, tr=0.25), WORDS),
    "Several samples have the time": (ROWS.drop(columns="subject"), WORDS),
    "between two of those steps": (
        ROWS.assign(time=ROWS["time"] + (ROWS["subject"] == "s1")),
        WORDS,
    ),
    "overlap the one before": (ROWS, pd.concat([WORDS, stories.told(seed=1)])),
    "name the column duration": (ROWS, WORDS.assign(offset=0.3)),
    "words are of several stories": (ROWS, several(2)[1]),
    "no column named time": (ROWS.drop(columns="time"), WORDS),
    "subject=vp": (ROWS.rename(columns={"subject": "vp"}), WORDS),
    "other times for the words": (
        ROWS,
        pd.concat(
            WORDS[["word"]].assign(onset=WORDS["onset"] + n / 97, subject=n) for n in range(3)
        ),
    ),
    "too short": (ROWS[ROWS["time"] < 70], WORDS[WORDS["onset"] < 70]),
}


@pytest.mark.parametrize("message", QUESTIONS)
def test_what_is_unclear_is_asked_or_refused(message, score):
    with pytest.raises(mbench.MbenchError, match=message):
        score(*QUESTIONS[message])


def test_rows_without_times_must_be_whole_and_told_apart(score):
    untimed = ROWS.drop(columns="time")
    with pytest.raises(mbench.MbenchError, match="some may be missing"):
        score(untimed.drop(index=[30, 31]), tr=2)
    with pytest.raises(mbench.AmbiguityError, match="subject=vp"):
        score(untimed.rename(columns={"subject": "vp"}), tr=2)
    with pytest.raises(mbench.AmbiguityError, match="but the recording from 0 to 12"):
        score(untimed.drop(columns="subject"), tr=2)


def test_subjects_keep_their_own_electrodes(score):
    rows = ROWS.assign(right=ROWS["right"].mask(ROWS["subject"] == "s2"))
    result = score(rows, neuroids="own")
    assert list(result.targets) == ["s0/left", "s0/right", "s1/left", "s1/right", "s2/left"]
    alone = score(rows[rows["subject"] == "s1"])
    assert result.targets["s1/right"] == pytest.approx(alone.targets["right"], abs=1e-4)
    assert result.ceiling is None and score(rows, level="subject").n_subjects == 3


def test_gaps_pauses_and_clitics_get_their_rules(score):
    words = pd.concat([WORDS[:99], pd.DataFrame({"word": ["nt", "<laugh>"]}), WORDS[99:]])
    result = score(ROWS[~ROWS["time"].between(200, 210)], words)
    assert result.score > 0.65 and result.n_stimuli == score().n_stimuli - 6
    assert f"{WORDS['word'][98]}n't" in series(words=words).stimuli.values


def test_scores_by_subject_and_metrics_that_cannot_be_trusted():
    dataset = series(*several(2, 400))
    assert [c.score > 0.5 for c in mbench.score(LastWord(), dataset, by="subject").by] == [True] * 3
    with pytest.raises(mbench.MbenchError, match="cannot score running text"):
        mbench.score(LastWord(), dataset, metric="cka")


def test_a_story_that_was_cut_short_or_transcribed_otherwise_keeps_its_folds():
    other = WORDS[:-200].drop(index=[50, 400]).assign(story="short")
    rows = ROWS[ROWS["time"] < other["offset"].max()].assign(story="short")
    target = series(
        pd.concat([ROWS.assign(story="whole"), rows]),
        pd.concat([WORDS.assign(story="whole"), other]),
    ).target
    assert pd.Series(target["fold"].values).groupby(target["time"].values).nunique().max() == 1
    overlapping = pd.concat([WORDS[:500], stories.told(seed=1)[520:]]).assign(story="short")
    with pytest.raises(mbench.MbenchError, match="share passages"):
        series(
            pd.concat([ROWS.assign(story="whole"), rows]),
            pd.concat([WORDS.assign(story="whole"), overlapping]),
            shift=0,
        )


def test_a_rare_word_does_not_swamp_the_predictions(clean):
    words = WORDS.assign(word=WORDS["word"] + (WORDS.index // 40).astype(str))
    result = mbench.score("tf-idf", series(words=words))
    assert result.r2 > -1 and abs(result.partition["beyond_controls"]) < 0.3


def test_each_story_gets_a_score_and_a_long_pause_is_left_out():
    rows, words = several(3, 200)
    result = mbench.score(
        LastWord(), series(rows, words[~words["onset"].between(100, 130)]), by="story"
    )
    assert [condition.score > 0.5 for condition in result.by] == [True] * 3
    assert any("in long pauses" in note for note in result.notes)
