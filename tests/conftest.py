import json
import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from mbench.cli import main
from mbench.neuro.regions import parcels_of
from mbench.registry import default_registry
from tests.support import archives, servers

REAL_DATA = os.environ.get("MBENCH_DATA") and Path(os.environ["MBENCH_DATA"]).resolve()

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("MBENCH_NO_SKIPS"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """Every test has empty stores, and downloads nothing unless it says so."""
    monkeypatch.setenv("MBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MBENCH_OFFLINE", "1")
    monkeypatch.delenv("MBENCH_DATA", raising=False)
    default_registry.cache_clear()


@pytest.fixture(scope="session")
def real_data_folder():
    if not REAL_DATA:
        pytest.skip("needs the public data: set MBENCH_DATA")
    return REAL_DATA


@pytest.fixture
def real_data(real_data_folder, monkeypatch):
    monkeypatch.setenv("MBENCH_DATA", str(real_data_folder))
    return real_data_folder


@pytest.fixture(scope="session")
def planted_folder(real_data_folder, tmp_path_factory):
    folder = archives.link_design(tmp_path_factory.mktemp("planted"), real_data_folder)
    in_tom = np.isin(range(1024), parcels_of("tom").index)
    archives.plant(folder, archives.by_condition(in_tom))
    return folder


@pytest.fixture
def planted(planted_folder, monkeypatch):
    """The real design, with simulated fMRI whose signal is in the theory-of-mind parcels."""
    monkeypatch.setenv("MBENCH_DATA", str(planted_folder))
    return planted_folder


@pytest.fixture(scope="session")
def noise_folder(real_data_folder, tmp_path_factory):
    folder = archives.link_design(tmp_path_factory.mktemp("noise"), real_data_folder)
    archives.plant(folder, seed=1)
    return folder


@pytest.fixture(scope="session")
def bert_folder(tmp_path_factory):
    from tests.support.tiny_models import save, tiny

    return save(tmp_path_factory.mktemp("tiny-bert"), *tiny())


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


@pytest.fixture
def hub(hub_cache, monkeypatch):
    """A server on this machine, which Hugging Face's client takes for the Hub."""
    with servers.serving() as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.url)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", server.url)
        monkeypatch.delenv("MBENCH_OFFLINE")
        yield server


@pytest.fixture
def cli():
    def run(*arguments, fails=False, typed=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), typed, catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        if "--json" in arguments:
            result.objects = [json.loads(line) for line in result.stdout.splitlines()]
        return result

    return run


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a one-module plugin distribution where entry points are looked for."""

    def write(name, code):
        info = tmp_path / "site" / f"{name}-1.0.dist-info"
        info.mkdir(parents=True, exist_ok=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[mbench]\n{name} = {name}\n")
        (info.parent / f"{name}.py").write_text(code)
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.setenv("PYTHONPATH", str(info.parent))
        default_registry.cache_clear()

    return write
