"""Windows' code pages, macOS's BLAS, containers and clusters."""

import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner
from threadpoolctl import ThreadpoolController

import mbench
from mbench.cli import main
from mbench.runtime import machine, parallel
from tests.support import learnable

TELLING_MODEL = """
import sys, threadpoolctl, mbench
from tests.support.plugins import Hashed

class Telling(Hashed):
    def provenance(self):
        return {"threads": sorted({one["num_threads"] for one in threadpoolctl.threadpool_info()})}

@mbench.hookimpl
def mbench_register_models(register):
    register("telling", Telling)
"""


@pytest.mark.parametrize("page", ["ascii", "cp932", "cp1251"])
def test_output_suits_any_code_page(page, tmp_path):
    table = learnable.responses().rename(columns=lambda c: c if c == "text" else f"{c}é日")
    table.to_csv(path := tmp_path / "é日.csv", index=False)

    def run(*words):
        done = CliRunner(charset=page).invoke(main, list(map(str, words)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    assert "score" in run("score", "-m", "length", "-b", path)
    assert json.loads(run("score", "-m", "length", "-b", path, "--json"))["benchmark"] == str(path)
    assert all(run(*words) for words in (["leaderboard"], ["list"], ["score", "--help"]))
    assert str(mbench.score("tf-idf", "demo.tom")).isascii()


def test_all_cores_work_where_blas_does_not_tell_its_threads(monkeypatch):
    monkeypatch.setattr(parallel, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    all_at_once = threading.Barrier(3, timeout=30)
    assert sorted(parallel.run_on_cores(all_at_once.wait, [()] * 3)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("4:memory:/a", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_job_has_only_the_memory_of_its_control_group(line, file, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("1000\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "own").write_text(f"{line}\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    assert machine.free_memory() == 1000


@pytest.fixture
def telling_study(install, tmp_path, monkeypatch):
    install("telling", TELLING_MODEL)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(name, "")  # so that it is put back, whatever Dask sets
        monkeypatch.delenv(name)
    (tmp_path / "s.toml").write_text("models = ['telling']\nbenchmarks = ['demo.tom']")
    return tmp_path / "s.toml"


def test_a_local_worker_gets_its_share_of_the_cores(telling_study, cli, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    (found,) = cli("study", telling_study, "--workers", 1, "--json").objects
    assert found["provenance"]["model"]["threads"] == [2]
    assert "OMP_NUM_THREADS" not in os.environ


def test_the_slurm_example_gets_the_cores_that_it_reserves(telling_study, cli):
    """Its job script is run by bash, as SLURM would run it."""
    from dask_jobqueue import SLURMCluster

    page = (Path(__file__).parents[1] / "docs/studies.md").read_text("utf-8")
    settings = eval("dict" + re.search(r"SLURMCluster(\(.*?\n\))", page, re.DOTALL)[1])
    here = {"host": "127.0.0.1", "dashboard_address": None}
    with SLURMCluster(**settings, scheduler_options=here, python=sys.executable) as cluster:
        script = cluster.job_script().replace("\n/", "\nexec /")
        assert "--cpus-per-task=8" in script
        environment = os.environ | {"SLURM_CPUS_PER_TASK": "2"}
        with subprocess.Popen(["bash", "-c", script], env=environment) as job:
            try:
                done = cli(
                    "study", telling_study, "--scheduler", cluster.scheduler_address, "--json"
                )
            finally:
                job.terminate()
    assert done.objects[0]["provenance"]["model"]["threads"] == [2]
