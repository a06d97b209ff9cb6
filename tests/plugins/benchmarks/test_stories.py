import numpy as np
import pytest
from sklearn.model_selection import GroupKFold

import mbench
from tests.support import brain_score as stand_ins
from tests.support.stories import LastWord

SHAPES = {
    "pereira.243": (lambda: stand_ins.pereira(50), 243, 30),
    "pereira.384": (lambda: stand_ins.pereira(50), 384, 50),
    "blank": (stand_ins.blank, 1317, 60),
    "fedorenko": (stand_ins.fedorenko, 416, 97),
    "tuckute": (stand_ins.tuckute, 1000, 1),
}


def test_alice_has_the_published_shape_and_word_rate_alone_scores_as_expected(real_data):
    result = mbench.score(LastWord(), "alice", layers=1)
    assert (result.n_stimuli, result.n_targets, result.n_subjects) == (352, 6, 27)
    assert result.controls["word-rate"] == pytest.approx(0.39, abs=0.03)
    assert abs(result.controls["position"]) < 0.05
    assert result.ci and result.partition_ci and 0.7 < result.ceiling < 0.9
    assert "2,101 words" in result.notes[0]
    region = mbench.score(LastWord(), "alice.lifg", layers=1)
    assert region.score == pytest.approx(result.targets["LIFG"], abs=1e-4)


def test_natural_stories_is_read_in_order(real_data):
    words = mbench.create("benchmark", "natural-stories").load().stimuli
    assert len(words) == 10_256 and len(set(words["story"].values)) == 10
    assert " ".join(words.values[:8]) == "If you were to journey to the North"


@pytest.mark.parametrize("protocol", ["standard", "brain-score"])
@pytest.mark.parametrize("name", SHAPES)
def test_brain_scores_assemblies_are_scored(name, protocol, tmp_path, monkeypatch):
    make, n_stimuli, n_targets = SHAPES[name]
    stand_ins.install(name, make(), tmp_path, monkeypatch)
    result = mbench.score(LastWord(), name, protocol=protocol)
    assert result.score > 0.6 and result.n_targets == n_targets
    if (name, protocol) != ("tuckute", "brain-score"):  # random splits do not test every row
        assert result.n_stimuli == n_stimuli
    assert ("position" in result.controls) == (protocol == "standard" and name != "tuckute")


def test_their_folds_are_those_of_scikit_learn(tmp_path, monkeypatch):
    stand_ins.install("fedorenko", assembly := stand_ins.fedorenko(), tmp_path, monkeypatch)
    folds = mbench.load_benchmark("fedorenko", setup="brain-score")["fold"].values.astype(int)
    splits = GroupKFold(10, shuffle=True, random_state=1234).split(
        folds, groups=assembly["sentence_id"]
    )
    for fold, (_, test) in enumerate(splits):
        np.testing.assert_array_equal(np.flatnonzero(folds == fold), test)


def test_a_sentence_is_read_after_its_passage_and_a_story_in_its_true_order(tmp_path, monkeypatch):
    stand_ins.install("pereira.384", assembly := stand_ins.pereira(20), tmp_path, monkeypatch)
    mbench.score(model := LastWord(), "pereira.384")
    assert model.texts[3] == " ".join(assembly["stimulus"].values[243:247])
    stand_ins.install("blank", assembly := stand_ins.blank(), tmp_path, monkeypatch)
    in_order = assembly.sortby(["story", "sentence_number_in_story", "part_number_in_sentence"])
    mbench.score(model, "blank")
    assert model.texts[20].endswith("".join(in_order["stimulus"].values[18:21]).strip())


def test_a_file_with_another_digest_is_refused(tmp_path, monkeypatch):
    path = stand_ins.install("tuckute", stand_ins.tuckute(), tmp_path, monkeypatch)
    mbench.save_assembly(-stand_ins.tuckute(), path)
    with pytest.raises(mbench.MbenchError, match="SHA-1"):
        mbench.score(LastWord(), "tuckute")
