import shutil

import pytest

import mbench
from mbench.store.trained import stored_models
from tests.support import learnable
from tests.support.plugins import Hashed
from tests.support.tiny_models import hub_snapshot, save, tiny


def test_options_pick_the_run_that_they_describe(study, base):
    def score(name=f"{base}-ft", **options):
        return mbench.score(name, "demo.tom", options={"train": study / "train.csv"}, **options)

    plain = score(train=True, epochs=1)
    with pytest.raises(mbench.MbenchError, match="not been trained like this"):
        score(seed=1)
    tagged = score(train=True, epochs=1, seed=1)
    first, second = stored_models()
    assert (plain.model, tagged.model) == (first.name, second.name)
    assert score(seed=1).score == score(second.name).score == tagged.score != plain.score
    assert (
        score(f"{base}-ft-ethics").score
        == score(f"{first.name}@{first.record.tag}").score
        == plain.score
    )
    with pytest.raises(mbench.MbenchError, match="another epochs"):
        score(second.name, epochs=2)
    with pytest.raises(mbench.MbenchError, match="no trained model"):
        score(f"{base}-ft@absent")


def test_a_folders_tuned_name_follows_the_folder(recipe, tmp_path, monkeypatch, caplog):
    for place in ("here", "there"):
        save(tmp_path / place / "m", *tiny(corpus=learnable.CORPUS))
    monkeypatch.chdir(tmp_path / "here")
    mbench.train("m", recipe, epochs=1)
    expected = mbench.score("./m-ft-own", "demo.tom").score
    monkeypatch.chdir(tmp_path / "there")
    with pytest.raises(mbench.MbenchError, match="not been trained"):
        mbench.score("m-ft-own", "demo.tom")
    save(tmp_path / "here/m", *tiny(seed=1))
    assert mbench.score("../here/m-ft-own", "demo.tom").score == expected
    assert "has changed since" in caplog.text
    shutil.rmtree(tmp_path / "here/m")
    assert mbench.score("../here/m-ft-own", "demo.tom").score == expected


def test_a_hub_id_may_end_in_ft(base, hub_cache):
    shutil.copytree(base, hub_snapshot(hub_cache, "lab/model-ft"))
    assert mbench.score("lab/model-ft", "demo.tom").provenance["model"]["repo"] == "lab/model-ft"


@pytest.mark.parametrize(
    "name", ["mine", "bert-base-cased", "roberta-large-ft", "hf:x", "lab/m", "{}-ft"]
)
def test_a_name_that_means_something_else_is_refused(name, base, recipe, hub_cache):
    shutil.copytree(base, hub_snapshot(hub_cache, "lab/m"))
    mbench.train(base, recipe, epochs=1, name="mine")
    with pytest.raises(mbench.MbenchError, match="is taken|stands for"):
        mbench.train(base, recipe, epochs=2, name=name.format(base))
    assert mbench.score("mine", "demo.tom").model == "mine"


def test_a_live_model_trains_under_a_name_of_its_own(recipe):
    model, tokenizer = tiny(corpus=learnable.CORPUS)
    with pytest.raises(mbench.MbenchError, match="needs a name"):
        mbench.train(model, recipe, tokenizer=tokenizer)
    assert mbench.train(model, recipe, tokenizer=tokenizer, name="mine", epochs=1).name == "mine"
    with pytest.raises(mbench.MbenchError, match="cannot be trained"):
        mbench.train(Hashed(), recipe, name="hashed")


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_terminal_is_offered_the_training_with_its_time(answer, study, base, cli, monkeypatch):
    monkeypatch.setattr("mbench.cli.shared.at_terminal", lambda: True)
    command = ["score", "-m", f"{base}-ft", "-b", "demo.tom", "-o", f"train={study / 'train.csv'}"]
    done = cli(*command, "-o", "epochs=1", typed=answer, fails=answer == "n")
    assert "-ft: about " in done.stderr.partition("Go ahead?")[0]
    assert len(stored_models()) == (answer == "y")


def test_a_tables_head_answers_however_its_path_is_typed(bert_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    learnable.sentences(96).to_csv("labels.csv", index=False)
    trained = mbench.train(bert_folder, "labels.csv", epochs=1)
    for typed in ("labels.csv", tmp_path / "labels.csv"):
        assert mbench.score(trained, typed).readout == "head"
