import shutil

import numpy as np
import pandas as pd
import pytest
import transformers

import mbench
from mbench.data.leakage import seen_texts
from mbench.store.trained import read_seen
from tests.support import archives, learnable
from tests.support.plugins import Hashed, table
from tests.support.tiny_models import save, tiny


def test_tuning_raises_the_held_out_score_of_a_planted_signal(real_data, tmp_path, monkeypatch):
    folder = archives.link_design(tmp_path / "data", real_data)
    stories = folder / "koster-hale/scenarios.csv"
    archives.plant(folder, learnable.by_negation(stories))
    monkeypatch.setenv("MBENCH_DATA", str(folder))
    reader = save(tmp_path / "reader", *tiny(corpus=stories.read_text()))
    trained = mbench.train(reader, "fmri")
    tuned = mbench.score(trained, "koster-hale.tom")
    before = mbench.score(reader, "koster-hale.tom", unseen_by=trained)
    assert tuned.score > before.score + 0.2
    assert tuned.n_stimuli == before.n_stimuli == 60
    assert tuned.provenance["stimuli"] == before.provenance["stimuli"]
    seen = read_seen(trained.folder).groups["koster-hale"]
    assert sorted(map(int, seen)) == [item for item in range(1, 61) if (item - 1) % 6 < 3]
    assert mbench.score(trained, "koster-hale.behavior").n_stimuli == 60
    assert mbench.score(trained, "koster-hale.tom", sampling="sentences").n_stimuli == 150


def test_memorised_noise_scores_near_zero(real_data, tmp_path, monkeypatch):
    folder = archives.link_design(tmp_path / "data", real_data)
    learnable.write_brief_stories(folder / "koster-hale/scenarios.csv")
    archives.plant(folder)
    monkeypatch.setenv("MBENCH_DATA", str(folder))
    size = {"hidden_size": 64, "hidden_dropout_prob": 0, "initializer_range": 0.1}
    model = save(tmp_path / "m", *tiny(corpus=learnable.CORPUS, **size))
    trained = mbench.train(model, "fmri", epochs=300, batch_size=48, keep="last")
    curve = pd.read_csv(trained.folder / "loss.csv").query("split == 'training'")
    assert curve["loss"].iloc[-1] < 0.3
    assert abs(mbench.score(trained, "koster-hale.all").score) < 0.02
    assert trained.record.warnings


def test_the_features_of_seen_groups_change_no_score():
    frame = table(96).assign(group=np.arange(96) // 2)
    shown = frame["text"][:48:2]  # one text of each group is enough to rule out the other

    class Tuned(Hashed):
        def __init__(self, gain):
            super().__init__()
            self.gain = gain

        def seen(self):
            return seen_texts(shown.str.upper() + "!")

        def activations(self, stimuli, extraction):
            honest = super().activations(stimuli, extraction)
            return honest.where(honest["group"].astype(int) >= 24, honest * self.gain)

    rest = mbench.score(Hashed(), frame[48:])
    assert (
        mbench.score(Tuned(1), frame).layers == mbench.score(Tuned(-9), frame).layers == rest.layers
    )


def test_held_out_responses_do_not_touch_the_weights(base, recipe, tmp_path):
    first = mbench.train(base, recipe, epochs=2)
    rows = learnable.responses()
    held_out = (rows["text"].rank() - 1) % 6 >= 3
    rows.loc[held_out, ["a", "b"]] = 99
    rows.to_csv(tmp_path / "table.csv", index=False)
    second = mbench.train(base, recipe, epochs=2)
    assert first.name != second.name
    for name in ("model.safetensors", "heads.safetensors"):
        assert (first.folder / name).read_bytes() == (second.folder / name).read_bytes()


def test_what_was_seen_follows_copies_children_and_live_models(base, recipe, tmp_path):
    parent, data = mbench.train(base, recipe, epochs=1), tmp_path / "table.csv"
    (tmp_path / "demo.toml").write_text('[[stages]]\nbenchmarks = { "demo.tom" = 1 }')
    child = mbench.train(parent, tmp_path / "demo.toml", epochs=1)
    copy = shutil.copytree(parent.folder, tmp_path / "copy")
    live = [
        auto.from_pretrained(copy) for auto in (transformers.AutoModel, transformers.AutoTokenizer)
    ]
    assert [mbench.score(m, data).n_stimuli for m in (child, copy, tuple(live), base)] == [
        60,
        60,
        60,
        120,
    ]
    assert mbench.score(child, "demo.vision").n_stimuli == 36
    with pytest.raises(mbench.MbenchError, match="record of what it saw is missing"):
        mbench.score(save(tmp_path / "saved-again", *live), data)
    (copy / "seen.json").unlink()
    with pytest.raises(mbench.MbenchError, match="seen.json is missing"):
        mbench.score(copy, data)


def test_cross_fitting_scores_every_story_by_the_model_that_did_not_see_it(base, recipe, tmp_path):
    trained, data = mbench.train(base, recipe, epochs=2, cross_fit=True), tmp_path / "table.csv"
    halves = [
        mbench.score(m, data)
        for m in (mbench.train(base, recipe, epochs=2), trained.folder / "swapped")
    ]
    alone = shutil.copytree(trained.folder, tmp_path / "alone", ignore=lambda *_: ["swapped"])
    with pytest.raises(mbench.MbenchError, match="half in .* is missing"):
        mbench.score(alone, data)
    both = mbench.score(trained, data)
    assert [result.n_stimuli for result in (*halves, both)] == [60, 60, 120]
    assert both.score == pytest.approx((halves[0].score + halves[1].score) / 2)
    assert (
        mbench.score(base, data, unseen_by=trained).provenance["stimuli"]
        == both.provenance["stimuli"]
    )


def test_cross_fitting_needs_a_cross_validated_stage(study, base):
    with pytest.raises(mbench.MbenchError, match="has none"):
        mbench.train(base, cross_fit=True, train=study / "train.csv")


def test_each_twin_of_a_child_descends_from_its_own_half(base, recipe, tmp_path):
    parent = mbench.train(base, recipe, epochs=1, cross_fit=True)
    child = mbench.train(parent, recipe, epochs=1, cross_fit=True)
    assert mbench.score(child, tmp_path / "table.csv").n_stimuli == 120


def test_a_reworded_table_is_known_by_its_responses(base, recipe, tmp_path):
    trained = mbench.train(base, recipe, epochs=1)
    reworded = learnable.responses().assign(text=lambda rows: "today " + rows["text"])
    reworded[::-1].to_csv(tmp_path / "v2.csv", index=False)
    assert mbench.score(trained, tmp_path / "v2.csv", targets="c").n_stimuli == 60
    assert mbench.score(trained, learnable.responses(seed=5)).n_stimuli == 120
