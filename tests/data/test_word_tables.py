import numpy as np
import pandas as pd
import pytest

import mbench
from tests.support import stories
from tests.support.plugins import Hashed, table
from tests.support.stories import LastWord

ROWS = stories.read()


def test_a_word_and_the_one_before_predict_its_time():
    result = mbench.score(model := LastWord(), ROWS.sample(frac=1, random_state=0))
    assert result.score > 0.75 > mbench.score(LastWord(), ROWS, delays=0).score
    assert list(result.controls) == ["length-frequency", "position"]
    assert model.texts[:2] == [ROWS["word"][0], " ".join(ROWS["word"][:2])]
    assert model.texts[50] == " ".join(ROWS["word"][19:51])
    assert result.predictions.groupby("story")["fold"].nunique().max() == 1


@pytest.mark.parametrize("n_stories", [1, 6])
def test_noise_that_drifts_scores_nothing(n_stories):
    rows = stories.read(n_stories, 480 // n_stories, gain=0)
    rows["rt"] += np.random.default_rng(0).normal(0, 5, len(rows)).cumsum()
    result = mbench.score("tf-idf", rows)
    assert result.ci[0] < 0 < result.ci[1] and abs(result.controls["position"]) < 0.15


def test_other_names_are_asked_about_with_the_right_reading_first():
    rows = ROWS.rename(columns={"story": "item", "position": "zone"})
    with pytest.raises(mbench.AmbiguityError, match="single words") as asked:
        mbench.score(LastWord(), rows)
    assert (answer := asked.value.readings[0].options) == {"story": "item", "position": "zone"}
    assert mbench.score(LastWord(), rows, **answer).score == mbench.score(LastWord(), ROWS).score


def test_subjects_rows_are_averaged_and_give_a_ceiling():
    noises = np.random.default_rng(0).normal(0, 30, (4, len(ROWS)))
    rows = pd.concat(
        ROWS.assign(participant=n, rt=ROWS["rt"] + own) for n, own in enumerate(noises)
    )
    result = mbench.score(LastWord(), rows)
    assert result.n_subjects == 4 and 0.7 < result.score < result.ceiling < 1
    wide = rows.pivot(index=["story", "position", "word"], columns="participant", values="rt")
    same = mbench.score(LastWord(), wide.add_prefix("s").reset_index(), layout="subject-columns")
    assert same.score == pytest.approx(result.score, abs=1e-5)


def test_a_missing_word_is_asked_about_and_one_without_a_response_is_context():
    with pytest.raises(mbench.AmbiguityError, match="(?s)1 word.* missing.*gaps=skip"):
        mbench.score(LastWord(), ROWS.drop(index=5))
    result = mbench.score(model := LastWord(), ROWS.assign(rt=ROWS["rt"].drop(index=5)))
    assert result.n_stimuli == len(ROWS) - 1 and model.texts[6] == " ".join(ROWS["word"][:7])


def test_versions_of_a_sentence_share_a_fold():
    rows = pd.concat(
        stories.read(30, 6).assign(condition=condition) for condition in ("easy", "hard")
    ).rename(columns={"story": "item"})
    rows.loc[(rows["condition"] == "hard") & (rows["position"] == 4), "word"] = "garden"
    with pytest.raises(mbench.AmbiguityError, match="story=item,condition"):
        mbench.score(LastWord(), rows)
    found = mbench.score(LastWord(), rows, story="item,condition").predictions
    assert found.groupby("item")["fold"].nunique().max() == 1


def test_words_that_stand_alone_are_still_whole_texts():
    rows = table().assign(text=[f"word{n}x" for n in range(48)])
    assert "tf-idf" in mbench.score(Hashed(), rows).controls


def test_passages_are_read_in_the_order_of_their_rows_or_positions():
    rows = table().assign(passage=np.arange(48) // 4).iloc[::-1]
    mbench.score(model := LastWord(), rows, context="passage")
    assert " ".join(rows["text"][:4]) in model.texts
    shuffled = rows.assign(order=np.arange(48) % 4).sample(frac=1, random_state=0)
    with pytest.raises(mbench.MbenchError, match="in which order"):
        mbench.score(model, shuffled, context="passage")
    mbench.score(other := LastWord(), shuffled, context="passage", position="order")
    assert sorted(other.texts) == sorted(model.texts)
    with pytest.raises(mbench.MbenchError, match="needs passages"):
        mbench.score(model, table(), context="passage")


def test_a_file_of_word_vectors_stands_as_the_model(tmp_path):
    vectors = pd.DataFrame(stories.features_of(stories.VOCABULARY, 6)).add_prefix("f")
    vectors.assign(text=stories.VOCABULARY).to_csv(path := tmp_path / "vectors.csv", index=False)
    expected = mbench.score(LastWord(), ROWS).score
    assert mbench.score(path, ROWS).score == pytest.approx(expected, abs=1e-4)


def test_the_sentences_of_a_text_are_not_taken_as_independent():
    rows = stories.read(2, 300, gain=0)
    rows["rt"] += np.random.default_rng(0).normal(0, 10, len(rows)).cumsum()
    rows["sentence"], rows["position"] = np.divmod(rows["position"] - 1, 10)
    whole = {"story": "story", "position": "sentence,position"}
    for options in ({}, {"story": "story,sentence"}):
        with pytest.raises(mbench.AmbiguityError) as asked:
            mbench.score("tf-idf", rows, **options)
        assert whole.items() <= asked.value.readings[0].options.items()
    assert mbench.score("tf-idf", rows, **whole).p_value > 0.05


def test_readers_under_an_odd_name_are_asked_about():
    rows = pd.concat(ROWS.assign(session_label=name, region="any") for name in "abc")
    with pytest.raises(mbench.AmbiguityError, match="subject=session_label"):
        mbench.score(LastWord(), rows)


def test_sentences_beside_their_critical_words_are_whole_texts():
    rows = table().assign(
        word=ROWS["word"][:48], story=np.arange(48) // 4, position=np.arange(48) % 4
    )
    assert "tf-idf" in mbench.score(Hashed(), rows, group="story").controls
    with pytest.raises(mbench.MbenchError, match="delays does not apply to whole texts"):
        mbench.score(Hashed(), rows, delays="1,2")


def test_responses_to_one_word_of_each_story_are_scored():
    rows = stories.read(36, 30)
    result = mbench.score(LastWord(), rows.assign(rt=rows["rt"].where(rows["position"] == 55)))
    assert result.n_stimuli == 36 and result.ci


def test_a_passage_has_a_control_for_position_and_its_versions_are_read_apart():
    random, places = np.random.default_rng(0), np.arange(96)
    rows = table(96)[["text"]].assign(
        item=places // 8, condition=np.array(["a", "b"])[places // 4 % 2]
    )
    rows["rating"] = places % 4 + random.normal(size=96)
    result = mbench.score(
        model := LastWord(), rows[::-1], story="item,condition", context="passage"
    )
    assert result.controls["position"] > 0.6
    assert max(text.count("Sentence") for text in model.texts) == 4


def test_the_word_text_in_a_story_is_no_header(tmp_path):
    rows = ROWS.assign(word=ROWS["word"].mask(ROWS.index == 7, "text"))
    rows.to_csv(path := tmp_path / "times.csv", index=False)
    assert mbench.score(LastWord(), path).n_stimuli == len(rows)
