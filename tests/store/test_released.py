"""What format 1 stored still opens, and is still found. All data are simulated."""

import json
import os
import shutil
from pathlib import Path

import pytest

import mbench
from mbench.store.files import file_name
from tests.data.test_grouping import folds_of
from tests.support import learnable
from tests.support.plugins import Hashed
from tests.support.tiny_models import hub_snapshot

STORED = Path(__file__).with_name("format-1")


def test_a_stored_result_opens_whole_and_ranks_with_new_ones(tmp_path):
    shutil.copytree(STORED / "results", tmp_path / "home/results/length")
    mbench.score("tf-idf", "demo.tom")
    board = mbench.leaderboard()
    (ranking,), old = board.rankings, board.results[0]
    assert len(ranking.places) == 2
    stored = json.loads((STORED / "results/result.json").read_text())
    assert old.to_dict() == stored | {"readout": "probe"}
    assert float(old.details["score"].mean()) == pytest.approx(old.score)
    assert mbench.score("length", "demo.tom").ci == pytest.approx(old.ci, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("blocks.nc", [0.173344, 0.007332, 0.339356]),
        ("passages.nc", [0.163719, 0.002281, 0.325157]),
    ],
)
def test_an_import_keeps_its_folds(name, figures):
    found = mbench.score(Hashed(), STORED / name)
    assert [found.score, *found.ci] == pytest.approx(figures, abs=1e-4)
    whole = mbench.load_assembly(STORED / name)
    dropped = whole["group"].values == whole["group"].values[20]
    lost = set(whole["stimulus"].values[dropped])
    assert folds_of(whole[~dropped]) == [fold - lost for fold in folds_of(whole)]


def test_a_trained_model_still_knows_what_it_saw_and_shows_damage(tmp_path):
    folder = shutil.copytree(STORED / "model", tmp_path / "home/models" / file_name("old"))
    found = mbench.score("old", learnable.responses(), precision="fp32")
    assert (found.score, found.n_stimuli) == (pytest.approx(0.310954, abs=1e-3), 60)
    assert mbench.score("old", learnable.responses(signal=2)).n_stimuli == 60
    os.truncate(folder / "model.safetensors", 6000)
    with pytest.raises(mbench.MbenchError, match="missing or damaged"):
        mbench.score("old", "demo.tom")


def test_an_export_merges_and_ranks_with_new_results(tmp_path):
    learnable.responses().to_csv(tmp_path / "table.csv", index=False)
    mbench.score("length", tmp_path / "table.csv")
    (ranking,) = mbench.leaderboard(merge=[STORED / "board.json"]).rankings
    assert [place.label for place in ranking.places] == ["tf-idf", "length"]


@pytest.fixture
def tuned(tmp_path, hub_cache, monkeypatch):
    """Three runs on a tiny stand-in for bert-base-cased. Training again is an error."""
    shutil.copytree(STORED / "tuned", tmp_path / "home")
    shutil.copytree(STORED / "base", hub_snapshot(hub_cache, "google-bert/bert-base-cased"))
    monkeypatch.chdir(STORED)
    monkeypatch.setattr("mbench.training.session.carry_out", lambda *_: pytest.fail("trained"))


def test_a_cross_fitted_model_is_found_by_its_recipe_and_scores_the_same(tuned):
    recipe = mbench.Recipe([{"benchmarks": {"table.csv": 1}}])
    model = mbench.train("bert-base-cased", recipe, epochs=1, cross_fit=True, targets="a,b")
    assert model.name == "bert-base-cased-ft-custom"
    found = mbench.score(model.name, "table.csv", precision="fp32")
    assert [found.score, *found.ci] == pytest.approx([0.422781, 0.181844, 0.663718], abs=1e-4)
    assert (found.n_stimuli, found.details.sizes["half"]) == (72, 2)
    with pytest.raises(pytest.fail.Exception, match="trained"):  # an option that is new since
        mbench.train("bert-base-cased", recipe, **model.record.chosen, offsets="none")


def test_runs_are_found_by_their_options_and_rank_with_their_stored_results(tuned, real_data):
    (old,) = mbench.leaderboard().results
    settings = {"train": "train.csv", "epochs": 1}
    for seed, name in enumerate(["bert-base-cased-ft", "bert-base-cased-ft@seed1-1a2479"]):
        assert mbench.train("bert-base-cased", seed=seed, **settings).name == name
        found = mbench.score("bert-base-cased-ft", old.benchmark, seed=seed, **settings)
        assert (found.model, found.readout, old.readout) == (name, "head", "head")
        if not seed:
            assert len(mbench.leaderboard().results) == 1
            assert [found.score, *found.ci] == pytest.approx([old.score, *old.ci], abs=1e-3)
    assert [len(ranking.places) for ranking in mbench.leaderboard().rankings] == [2]
