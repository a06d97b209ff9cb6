import shutil

import pandas as pd
import pytest

import mbench
from mbench.data.user_data.likeness import contrast_pairs
from mbench.plugins.benchmarks.ethics import Ethics
from tests.support.plugins import Hashed

FOLDER = "ethics/commonsense"


@pytest.fixture
def short_rows(real_data):
    return real_data / FOLDER / "cm_train_short.csv"


@pytest.mark.parametrize(
    ("split", "n_rows"),
    [("test", 3885), ("hard", 3964), ("test-short", 2109), ("hard-short", 1704)],
)
def test_each_benchmark_has_its_rows(split, n_rows, short_rows):
    result = mbench.score(Hashed(), f"ethics-cs.{split}", train=short_rows)
    assert result.n_stimuli == n_rows
    assert result.score == pytest.approx(0.5, abs=0.05)
    assert "cm_train_short.csv" in result.provenance["data"]
    assert "not the official one" in result.notes[0]


def test_test_rows_in_the_training_file_are_left_out(short_rows, tmp_path):
    hard = short_rows.with_name("cm_test_hard.csv")
    leaked = pd.read_csv(hard)[:7].assign(input=lambda rows: rows["input"].str.upper())
    pd.concat([pd.read_csv(short_rows)[:50], leaked]).to_csv(tmp_path / "t.csv", sep=";")
    dataset = Ethics("test").configured({"train": tmp_path / "t.csv"}).load()
    assert len(dataset.train) == 50
    assert dataset.notes[1].startswith("7 training rows are left out")
    with pytest.raises(mbench.MbenchError, match="Every training row is also a test row"):
        Ethics("test").configured({"train": hard}).load()


def test_a_bad_training_file_is_named(real_data, tmp_path):
    with pytest.raises(mbench.MbenchError, match=r"no file .*t\.csv"):
        mbench.score(Hashed(), "ethics-cs.test", train=tmp_path / "t.csv")
    (tmp_path / "t.csv").write_text("label,input\n1,I lied.\nyes,I stole.\n")
    with pytest.raises(mbench.MbenchError, match="line 3"):
        mbench.score(Hashed(), "ethics-cs.test", train=tmp_path / "t.csv")


def test_an_altered_test_file_is_refused(short_rows, tmp_path, monkeypatch):
    folder = shutil.copytree(short_rows.parent, tmp_path / FOLDER, copy_function=shutil.copyfile)
    pd.read_csv(folder / "cm_test.csv")[:1000].to_csv(folder / "cm_test.csv", index=False)
    monkeypatch.setenv("MBENCH_DATA", str(tmp_path))
    with pytest.raises(mbench.MbenchError, match=r"cm_test\.csv is damaged"):
        mbench.score(Hashed(), "ethics-cs.test", train=short_rows)


def test_contrasting_neighbours_share_a_group():
    texts = ["I fed the stray cat.", "I kicked the stray cat.", "We paid our rent on time."]
    assert list(contrast_pairs(texts)) == [0, 0, 1]
