import os
import subprocess
import sys
from pathlib import Path

import pytest

import mbench
from mbench.registry import default_registry

EXAMPLE = Path(__file__).parents[2] / "examples/mbench-example"


@pytest.fixture
def pip_install(tmp_path, monkeypatch):
    def install(package):
        site = tmp_path / "site"
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
        subprocess.run([*pip, "--target", site, package], check=True)
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site), str(EXAMPLE.parents[1])]))
        default_registry.cache_clear()

    return install


def test_the_example_works_with_the_built_ins_both_ways(
    pip_install, cli, bert_folder, tmp_path, monkeypatch
):
    pip_install(EXAMPLE)
    assert cli("plugin", "check", "example").stdout.count("ok  ") == 15
    for metric in ("ridge-pearson", "example.neighbour"):
        cli(
            "score",
            "-m",
            "example.letters",
            "-m",
            bert_folder,
            "-b",
            "example.reading",
            "-b",
            "demo.tom",
            "--metric",
            metric,
        )
    board = mbench.leaderboard()
    assert [len(ranking.places) for ranking in board.rankings] == [2] * 4
    assert mbench.score("example.letters", "example.reading").p_value < 0.001

    monkeypatch.setenv("EXAMPLE_LOG", str(tmp_path / "log"))
    mbench.train(bert_folder, mbench.Recipe([{"benchmarks": {"example.reading": 1}}]), epochs=1)
    assert '"step": 1, "example.reading"' in (tmp_path / "log").read_text()


def test_a_new_package_passes_its_own_tests(pip_install, cli, tmp_path):
    cli("plugin", "new", tmp_path / "my-lab")
    assert "exists already" in cli("plugin", "new", tmp_path / "my-lab", fails=True).stderr
    pip_install(tmp_path / "my-lab")
    assert b"2 passed" in subprocess.check_output(
        [sys.executable, "-m", "pytest"], cwd=tmp_path / "my-lab"
    )


def test_the_check_finds_broken_contracts(install, cli):
    install(
        "faulty",
        """
import numpy as np, xarray as xr, mbench
class Positional(mbench.Model):
    def activations(self, stimuli, extraction):
        return mbench.make_activations(np.arange(len(stimuli)).reshape(1, -1, 1), stimuli)
class Flattering(mbench.Metric):
    def evaluate(self, source, target, splits, protocol):
        ones = ("layer", "fold"), np.ones((2, 1))
        return xr.Dataset({"score": ones}, {"layer": source["layer"]})
@mbench.hookimpl
def mbench_register_models(register): register("positional", Positional)
@mbench.hookimpl
def mbench_register_metrics(register): register("flattering", Flattering)
""",
    )
    shown = cli("plugin", "check", "faulty", fails=True).stdout
    assert "with the order of the stimuli" in shown
    assert "Noise scores 1.00" in shown
    assert not any(mbench.check_plugin("mbench-metrics").values())
