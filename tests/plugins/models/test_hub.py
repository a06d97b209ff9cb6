import shutil
from fnmatch import fnmatch
from types import SimpleNamespace

import pytest

import mbench
from tests.support.tiny_models import hub_snapshot, save, save_deberta, tiny


@pytest.fixture
def hub(hub_cache, monkeypatch):
    """A mock Hub: `hub[repo]` is the commit and folder of its main branch."""
    repos = {}

    def model_info(repo, **_):
        if repo not in repos:
            raise ConnectionError("no such repository")
        return SimpleNamespace(sha=repos[repo][0])

    def snapshot_download(repo, allow_patterns, **_):
        commit, published = repos[repo]
        snapshot = hub_snapshot(hub_cache, repo, commit)
        snapshot.mkdir(parents=True, exist_ok=True)
        for path in published.iterdir():
            if any(fnmatch(path.name, pattern) for pattern in allow_patterns):
                shutil.copy(path, snapshot)
        return str(snapshot)

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    monkeypatch.setattr("huggingface_hub.model_info", model_info)
    monkeypatch.delenv("MBENCH_OFFLINE")
    return repos


def test_a_newer_commit_is_scored_and_the_cache_serves_when_the_hub_is_down(hub, tmp_path, caplog):
    hub["lab/m"] = "1" * 40, save(tmp_path / "old", *tiny())
    old = mbench.score("lab/m", "demo.tom")
    hub["lab/m"] = "2" * 40, save(tmp_path / "new", *tiny(seed=1))
    new = mbench.score("hf:lab/m", "demo.tom")
    assert new.score != old.score
    assert new.provenance["model"]["revision"] == "2" * 40
    hub.clear()
    assert mbench.score("lab/m", "demo.tom").score == new.score
    assert "cached copy of lab/m" in caplog.text


def test_a_bin_file_is_downloaded_only_where_there_are_no_safetensors(hub, hub_cache, tmp_path):
    hub["lab/bin"] = "1" * 40, save_deberta(tmp_path / "bin")
    hub["lab/both"] = "1" * 40, save(tmp_path / "both", *tiny())
    (tmp_path / "both/pytorch_model.bin").touch()
    for repo in hub:
        mbench.score(repo, "demo.tom")
    assert [path.parts[-4] for path in hub_cache.rglob("*.bin")] == ["models--lab--bin"]


def test_a_misspelt_name_gets_the_nearest(hub):
    with pytest.raises(mbench.MbenchError, match="Did you mean bert-base-cased"):
        mbench.score("bert-base-casd", "demo.tom")


def test_offline_says_how_to_get_the_model(hub_cache):
    with pytest.raises(
        mbench.MbenchError, match="mbench data fetch --model FacebookAI/roberta-large"
    ):
        mbench.score("roberta-large", "demo.tom")
