"""What was stored by commit 8475a0b still opens, and is still found."""

import json
import shutil
from pathlib import Path

import pytest

import mbench
from mbench.plugins.benchmarks.own_data.options import ArrayOptions, TableOptions

STORED = Path(__file__).with_name("format-1")


def test_a_stored_result_opens_whole_and_ranks_with_new_ones(tmp_path):
    shutil.copytree(STORED, tmp_path / "home/results/length")
    mbench.score("tf-idf", "demo.tom")
    board = mbench.leaderboard()
    (ranking,), old = board.rankings, board.results[0]
    assert len(ranking.places) == 2
    assert old.to_dict() == json.loads((STORED / "result.json").read_text())
    assert float(old.details["score"].mean()) == pytest.approx(old.score)
    assert mbench.score("length", "demo.tom").ci == pytest.approx(old.ci, abs=1e-5)


def test_unset_options_leave_a_trained_models_identity_as_it_was():
    both = {"level", "text", "id", "group", "subject", "targets"}
    assert set(ArrayOptions().model_dump()) == both
    assert set(TableOptions().model_dump()) == both | {"encoding", "decimal"}
