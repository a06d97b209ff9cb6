import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mbench.huggingface.stored import StoredModel
from mbench.store.results import stored_results
from mbench.store.trained import stored_models
from tests.support.plugins import table

ROOT = Path(__file__).parents[2]
STUDY = """
benchmarks = ["demo.tom", "demo.vision"]
precision = "fp32"
[[grid]]
models = ["tf-idf"]
[[grid]]
models = ["./m"]
recipes = ["own.toml"]
seeds = [0, 1]
options = { epochs = 2, checkpoint_minutes = 0 }
"""
KILLER = """
import os, signal, mbench
@mbench.hookimpl
def mbench_training_step(event):
    if event.step == 3 and os.path.exists(mark := os.environ.get("KILL_ONCE", "")):
        os.remove(mark)
        os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def study(tmp_path, bert_folder):
    shutil.copytree(bert_folder, tmp_path / "m")
    (tmp_path / "own.toml").write_text('[[stages]]\nbenchmarks = { "demo.tom" = 1 }')
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def stored():
    found = [((r.model, r.benchmark, r.n_stimuli), r.score) for r in stored_results()]
    assert len(dict(found)) == len(found)
    return dict(found)


def test_workers_and_kills_change_nothing(study, cli, install, tmp_path, monkeypatch):
    install("killing", KILLER)
    cli("study", study)
    expected = stored()
    assert len(expected) == 2 * (1 + 1 + 2 + 1)  # tf-idf, the base, two seeds, the base held out
    assert "0 computed" in cli("study", study).stderr
    assert "8 cells, 0 to do" in cli("study", study, "--dry-run").stdout

    for flags, statuses in ((["--workers", "2"], [0]), ([], [-9])):
        monkeypatch.setenv("MBENCH_HOME", str(tmp_path / f"home{len(flags)}"))
        (mark := tmp_path / "mark").touch()
        command = [sys.executable, "-m", "mbench", "study", study, *flags]
        for status in statuses:
            assert (
                subprocess.run(
                    command, env=os.environ | {"KILL_ONCE": str(mark)}, timeout=400
                ).returncode
                == status
            )
        assert not mark.exists()
        if not flags:
            cli("study", study)
        assert stored() == pytest.approx(expected, abs=1e-3)
        assert len(stored_models()) == 2


def test_an_existing_cluster_is_joined(cli, tmp_path):
    from distributed import LocalCluster

    (tmp_path / "s.toml").write_text('models = ["length"]\nbenchmarks = ["demo.tom"]')
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        cli("study", tmp_path / "s.toml", "--scheduler", cluster.scheduler_address)
    assert len(stored()) == 1


def test_a_model_loads_once_and_a_failed_cell_stops_no_other(study, cli, tmp_path, monkeypatch):
    loads, load = [], StoredModel._load
    monkeypatch.setattr(StoredModel, "_load", lambda *given: loads.append(1) or load(*given))
    for name, n_rows in (("few.csv", 10), ("enough.csv", 48)):
        table(n_rows).to_csv(tmp_path / name)
    study.write_text('models = ["./m"]\nbenchmarks = ["demo.tom", "few.csv", "enough.csv"]')
    assert "few.csv: Too few stimuli" in cli("study", study, fails=True).stderr
    assert (len(stored()), len(loads)) == (2, 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", "Did you mean seeds"),
        ("demo.vision", "demo.vison", "Did you mean demo.vision"),
        ("tf-idf", "tfidf", "Did you mean tf-idf"),
        ("epochs", "epocs", "Did you mean epochs"),
        ("epochs = 2", "epochs = 0", "epochs=0"),
        ('precision = "fp32"', 'metric = "accuracy"', "needs labels"),
    ],
)
def test_the_file_is_checked_before_anything_runs(old, new, message, study, cli):
    study.write_text(STUDY.replace(old, new))
    assert message in cli("study", study, fails=True).stderr
    assert not stored()


@pytest.mark.parametrize(
    ("name", "size"), [("laptop", "6 models (1 tuned)"), ("paper", "172 models (168 tuned)")]
)
def test_the_examples_are_valid(name, size, cli, hub_cache):
    assert size in cli("study", ROOT / f"examples/{name}.toml", "--dry-run").stdout


def test_a_study_file_as_people_save_it(cli, tmp_path):
    clean = '[[grid]]\nmodels = ["length"]\nbenchmarks = ["demo.tom"]\n'
    clean += 'options = { level = "subject" }\n'
    typed = "\ufeff# My study\n\n" + re.sub(r"\w+(?= =|]])", lambda key: key[0].title(), clean)
    printed = []
    for text in (clean, typed.replace("\n", "\r\n")):
        (tmp_path / "study.toml").write_bytes(text.encode())
        printed.append(cli("study", tmp_path / "study.toml", "--dry-run").stdout)
    assert printed[0] == printed[1] and "level=subject" in printed[0]
    (tmp_path / "study.toml").write_text("My study\n" + clean)
    assert "line 1" in cli("study", tmp_path / "study.toml", fails=True).stderr
