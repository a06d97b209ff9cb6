import json
import socket

import pytest
import transformers
from transformers.integrations import hub_kernels

import mbench
from tests.support import learnable
from tests.support.tiny_models import save, save_deberta, tiny


def test_a_newer_commit_is_scored_and_the_cache_serves_when_the_hub_is_down(hub, tmp_path, caplog):
    hub.publish("lab/m", save(tmp_path / "old", *tiny()))
    old = mbench.score("lab/m", "demo.tom")
    commit = hub.publish("lab/m", save(tmp_path / "new", *tiny(seed=1)))
    new = mbench.score("hf:lab/m", "demo.tom")
    assert new.score != old.score
    assert new.provenance["model"]["revision"] == commit
    hub.revisions.clear()
    assert mbench.score("lab/m", "demo.tom").score == new.score
    assert "cached copy of lab/m" in caplog.text


def test_a_bin_file_is_downloaded_only_where_there_are_no_safetensors(hub, hub_cache, tmp_path):
    hub.publish("lab/bin", save_deberta(tmp_path / "bin"))
    hub.publish("lab/both", save(tmp_path / "both", *tiny()))
    (tmp_path / "both/pytorch_model.bin").touch()
    for repo in ("lab/bin", "lab/both"):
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


@pytest.mark.parametrize("refused", [1, 2, 5, 6, 10])
def test_a_hub_that_throttles_is_waited_for(refused, hub, bert_folder, cli):
    hub.publish("lab/m", bert_folder)
    hub.throttled = lambda number: "1" if number == refused else None
    assert "lab/m: ready" in cli("data", "fetch", "--model", "lab/m").stdout
    assert len(hub.requests) > refused


def test_revisions_are_named_wherever_a_model_is(hub, tmp_path, cli):
    names = ["lab/m@step1", "lab/m@refs/pr/2"]
    folders = [save(tmp_path / str(n), *tiny(seed=n, corpus=learnable.CORPUS)) for n in range(2)]
    commits = [
        hub.publish("lab/m", folder, name.partition("@")[2])
        for name, folder in zip(names, folders, strict=True)
    ]
    learnable.responses().to_csv(table := tmp_path / "table.csv", index=False)
    (tmp_path / "s.toml").write_text(f"models = {json.dumps(names)}\nbenchmarks = ['table.csv']")
    swept = cli("study", tmp_path / "s.toml", "--json").objects
    assert [one["provenance"]["model"]["name"] for one in swept] == names
    assert [one["provenance"]["model"]["revision"] for one in swept] == commits
    assert swept[0]["score"] == mbench.score(folders[0], table).score != swept[1]["score"]
    (compared,) = cli("compare", *names, "-b", table, "--json").objects
    assert compared["difference"] == pytest.approx(swept[1]["score"] - swept[0]["score"])

    cli("train", "-m", names[0], "--recipe", table, "--epochs", 1)
    tuned = mbench.score("lab/m@step1-ft-table", "demo.tom")
    assert tuned.provenance["model"]["base"]["revision"] == commits[0]
    assert mbench.score("hf:lab/m@step1", table).score == swept[0]["score"]
    assert mbench.score("lab/m@step1-untrained@3", table).provenance["model"]["seed"] == 3
    with pytest.raises(mbench.MbenchError, match="revision in its name"):
        mbench.score(names[0], table, revision="other")
    with pytest.raises(mbench.MbenchError, match="'lab/m@step9' is not a folder"):
        mbench.score("lab/m@step9", table)


def test_a_registered_name_takes_a_revision(hub, bert_folder):
    commit = hub.publish("FacebookAI/roberta-base", bert_folder, "old")
    found = mbench.score("roberta-base@old", "demo.tom").provenance["model"]
    assert (found["name"], found["revision"]) == ("roberta-base@old", commit)


@pytest.fixture
def fetches(monkeypatch):
    """On a machine that seems to have CUDA: each attempt to get code, or to connect."""
    attempts = []

    def kernelize(model, mode, **_):
        from kernels._internals.layer.globals import _KERNEL_MAPPING

        if _KERNEL_MAPPING.get():  # an empty mapping puts torch's own layers back
            attempts.append(mode)

    monkeypatch.setattr(hub_kernels, "_kernels_kernelize", kernelize)
    monkeypatch.setattr(hub_kernels, "get_kernel_hub", lambda name, **_: attempts.append(name))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    for name in ("is_ninja_available", "is_torch_cuda_available"):
        monkeypatch.setattr(f"transformers.models.rwkv.modeling_rwkv.{name}", lambda: True)
    return attempts


@pytest.mark.parametrize(
    ("kind", "named"),
    [("bert", {}), ("rwkv", {}), ("bert", {"attn_implementation": "kernels-community/flash-attn"})],
)
def test_no_code_is_fetched_for_a_stored_model(kind, named, fetches, tmp_path):
    folder = save(tmp_path / "m", *tiny(kind, corpus=learnable.CORPUS))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | named))
    learnable.responses().to_csv(tmp_path / "table.csv", index=False)
    fetches.clear()
    mbench.score(mbench.train(folder, tmp_path / "table.csv", epochs=1, lora=2), "demo.tom")
    assert not fetches


def test_no_code_is_fetched_for_a_live_model(fetches, tmp_path):
    folder = save(tmp_path / "m", *tiny(corpus=learnable.CORPUS))
    model = transformers.AutoModel.from_pretrained(folder).train()
    assert len(fetches) == 2  # the library's default, on loading and on each change of mode
    fetches.clear()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    learnable.responses().to_csv(tmp_path / "table.csv", index=False)
    mbench.score(model, "demo.tom", tokenizer=tokenizer)
    mbench.train(model, tmp_path / "table.csv", tokenizer=tokenizer, name="mine", epochs=1)
    assert not fetches
    assert model.use_kernels


def test_a_layer_that_needs_code_from_the_hub_is_refused(fetches):
    model, tokenizer = tiny()
    layer = model.encoder.layer[0]
    layer.register_forward_pre_hook(lambda *_: hub_kernels.get_kernel("lab/fp8"))
    with pytest.raises(mbench.MbenchError, match="lab/fp8 on the Hub, and mbench never fetches"):
        mbench.score(model, "demo.tom", tokenizer=tokenizer)
    assert not fetches
