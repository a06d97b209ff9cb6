"""What format 1 stored still opens, and is still found. All data are simulated."""

import json
import os
import shutil
from pathlib import Path

import pytest

import mbench
from mbench.data.user_data.options import OwnDataOptions, TableOptions
from mbench.store.files import file_name
from tests.neuro.test_grouping import folds_of
from tests.support import learnable
from tests.support.plugins import Hashed

STORED = Path(__file__).with_name("format-1")


def test_a_stored_result_opens_whole_and_ranks_with_new_ones(tmp_path):
    shutil.copytree(STORED / "results", tmp_path / "home/results/length")
    mbench.score("tf-idf", "demo.tom")
    board = mbench.leaderboard()
    (ranking,), old = board.rankings, board.results[0]
    assert len(ranking.places) == 2
    assert old.to_dict() == json.loads((STORED / "results/result.json").read_text())
    assert float(old.details["score"].mean()) == pytest.approx(old.score)
    assert mbench.score("length", "demo.tom").ci == pytest.approx(old.ci, abs=1e-5)


def test_unset_options_leave_a_trained_models_identity_as_it_was():
    both = {"level", "text", "id", "group", "subject", "targets"}
    assert set(OwnDataOptions().model_dump()) == both
    assert set(TableOptions().model_dump()) == both | {"encoding", "decimal"}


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
