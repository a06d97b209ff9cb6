"""One account before any work, and then one question or one command."""

import shlex
import shutil
from dataclasses import dataclass, replace

import pytest
from hypothesis import given, strategies as st

import mbench
from mbench.core.needs import typical
from mbench.plugins.benchmarks import ethics
from mbench.plugins.benchmarks.koster_hale import files
from mbench.plugins.models.named import FolderModel
from mbench.registry import default_registry
from mbench.scoring.jobs import plan
from mbench.store.trained import stored_models
from tests.support import learnable, servers
from tests.support.tiny_models import save, save_deberta, tiny

HEADLINE = ["score", "--model", "deberta-v2-xlarge-ft", "--benchmark", "koster-hale.tom"]


@pytest.fixture
def nothing_here(hub, planted_folder, tmp_path, monkeypatch):
    """All that the headline needs is on the server, and none of it on this machine."""
    hub.publish("microsoft/deberta-v2-xlarge", save_deberta(tmp_path / "deberta"))
    hub.publish_koster_hale(planted_folder, tmp_path)
    for name, address in servers.koster_hale_addresses(hub.url).items():
        monkeypatch.setattr(files, name, address)
    for seed, name in enumerate(["train", "test", "hard"]):
        learnable.sentences(48, seed).to_csv(tmp_path / name, index=False)
        hub.files[f"/{name}"] = tmp_path / name
        source = mbench.Source(f"{name}.csv", f"{hub.url}/{name}", size=10**6)
        if name == "train":
            monkeypatch.setattr(ethics, "TRAIN", source)
        else:
            monkeypatch.setitem(ethics.TESTS, name, source)
    return hub


def fetched(hub):
    return {r.rpartition("/")[2] for r in hub.requests if r.startswith("GET") and "/api/" not in r}


def test_the_headline_takes_one_account_and_one_command(nothing_here, cli):
    hub, command = nothing_here, [*HEADLINE, "-o", "epochs=1"]
    account = cli(*command, "--dry-run").stdout
    assert "koster-hale.tom: 104 MB in 152 files" in account
    assert all(f"  {start}" in account for start in ("download  ethics", "download  microsoft"))
    assert account.count("of memory (cpu has") == 2
    refusal = cli(*command, fails=True).stderr
    assert [line[:20] for line in refusal.splitlines()[2:8]] == [
        line[:20] for line in account.splitlines()[1:]
    ]
    assert fetched(hub) == {"config.json"}

    hub.requests.clear()
    hub.throttled = lambda number: "1" if number == 60 else None
    done = cli(*shlex.split(refusal.splitlines()[-1])[1:])
    assert "asks for fewer requests. Waiting 1 s." in done.stderr
    assert "deberta-v2-xlarge-ft on koster-hale.tom  [simulated" in done.stdout
    assert hub.requests.count("GET /events") == 1
    assert not any("events.tsv" in request for request in hub.requests)
    assert "To do" not in cli(*command).stderr


def test_what_will_not_fit_stops_before_any_download(nothing_here, cli, monkeypatch):
    def cost(_, work):
        return mbench.Cost(
            "cpu", (4 if work.lora else 18) * 10**9, work.free_bytes or 8 * 10**9, 60
        )

    monkeypatch.setattr("mbench.huggingface.transformer.Transformer.cost", cost)
    refusal = cli(*HEADLINE, "--train", fails=True).stderr
    assert "18.0 GB of memory (cpu has 8.0 GB free)" in refusal
    assert refusal.endswith(f"mbench {shlex.join(HEADLINE)} --train --option lora=16\n")
    assert cli(*HEADLINE, fails=True).stderr.endswith("--option lora=16 --train\n")
    assert "Even LoRA needs 4.0 GB" in cli(*HEADLINE, "-o", "memory_gb=2", fails=True).stderr
    with pytest.raises(mbench.MbenchError, match="will not fit(.|\n)*lora='16'"):
        mbench.train("deberta-v2-xlarge")
    assert fetched(nothing_here) <= {"config.json"}


def test_offline_names_all_that_is_missing_at_once(nothing_here, cli, monkeypatch):
    monkeypatch.setenv("MBENCH_OFFLINE", "1")
    command = [*HEADLINE, "-o", "subjects=ASD"]
    advice = cli(*command, fails=True).stderr.splitlines()[-1]
    assert not nothing_here.requests
    monkeypatch.delenv("MBENCH_OFFLINE")
    cli(*shlex.split(advice)[1:])
    monkeypatch.setenv("MBENCH_OFFLINE", "1")
    assert cli(*command, "--dry-run", "--json").objects[0]["downloads"] == []


@pytest.mark.parametrize(
    ("free", "changes"),
    [
        (20, {}),
        (9, {"gradient_checkpointing": True}),
        (7, {"gradient_checkpointing": True, "token_budget": 256}),
    ],
)
def test_memory_is_saved_without_changing_the_method(free, changes, bert_folder, tmp_path, cli):
    class Measured(FolderModel):
        def cost(self, work):
            activations = (2 if work.gradient_checkpointing else 8) * (work.token_budget or 1024)
            return mbench.Cost("cpu", (6 * 1024 + activations) * 10**6, free * 10**9, 1)

    learnable.responses().to_csv(table := tmp_path / "table.csv", index=False)
    trained = mbench.train(Measured(bert_folder), table, epochs=1)
    assert trained.record.provenance["token_budget"] == changes.get("token_budget")
    assert trained.record.options["lora"] == 0
    if "token_budget" not in changes:
        weights = trained.record.provenance["weights"]
        shutil.rmtree(trained.folder)
        assert mbench.train(bert_folder, table, epochs=1).record.provenance["weights"] == weights


def test_the_estimate_counts_weights_moments_and_activations(bert_folder, tmp_path, monkeypatch):
    import transformers

    folder = shutil.copytree(bert_folder, tmp_path / "m")
    transformers.BertConfig(hidden_size=256, num_attention_heads=4).save_pretrained(folder)
    model = default_registry().create("model", folder)
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: type("Use", (), {"rss": 0}))
    full = mbench.Workload([400] * 8, 10, "cpu", "fp32", trains=True)
    checkpointed = replace(full, gradient_checkpointing=True)
    ways = [full, checkpointed, replace(checkpointed, token_budget=256)]
    sizes = [model.cost(work).n_bytes for work in [*ways, replace(ways[-1], lora=8)]]
    weights = 4 * transformers.AutoModel.from_config(model.architecture()).num_parameters()
    assert sizes[0] > sizes[1] > sizes[2] > 5 * weights > 2 * weights > sizes[3] > weights


def test_memory_gb_counts_where_less_seems_free(bert_folder, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("mbench.huggingface.hardware.free_memory", lambda: 1)
    learnable.responses().to_csv(table := tmp_path / "table.csv", index=False)
    command = ["train", "-m", bert_folder, "--recipe", table, "--epochs", 1]
    assert "will not fit" in cli(*command, fails=True).stderr
    assert "That will not fit. LoRA needs less." in cli(*command, "--dry-run").stdout
    assert "-ft-table: about " in cli(*command, "-o", "memory_gb=64").stderr
    assert "To do" not in cli(*command).stderr


def test_a_dry_run_lists_a_newer_commit_and_keeps_the_cached_one(hub, tmp_path, cli, monkeypatch):
    command = ["score", "-m", "lab/m", "-b", "demo.tom", "--json"]
    hub.publish("lab/m", save(tmp_path / "old", *tiny()))
    old = cli(*command).objects
    hub.publish("lab/m", save(tmp_path / "new", *tiny(seed=1)))
    hub.requests.clear()
    assert cli(*command, "--dry-run").objects[0]["downloads"][0]["name"] == "lab/m"
    assert fetched(hub) == {"config.json"}
    monkeypatch.setenv("MBENCH_OFFLINE", "1")
    assert cli(*command).objects == old


def test_a_benchmark_need_not_be_hashable_or_list_its_sources():
    @dataclass
    class Own(mbench.Benchmark):
        def load(self):
            return default_registry().create("benchmark", "demo.tom").load()

    assert Own().text_lengths() is None
    assert mbench.score("length", Own()).n_stimuli


def test_a_dry_run_of_training_trains_nothing(bert_folder, tmp_path, cli):
    learnable.responses().to_csv(table := tmp_path / "ethics.csv", index=False)
    command = ["train", "-m", bert_folder, "--recipe", table, "--epochs", 1]
    assert f"train     {bert_folder}-ft-ethics.csv: about" in cli(*command, "--dry-run").stdout
    assert not stored_models()
    assert "validation R^2" in cli(*command).stdout
    assert "Nothing" in cli(*command, "--dry-run").stdout


def test_python_is_told_how_to_agree(nothing_here):
    with pytest.raises(mbench.MbenchError, match="152 files(.|\n)*pass train=True"):
        mbench.score("deberta-v2-xlarge-ft", "koster-hale.tom")


@pytest.mark.parametrize("name", ["koster-hale.behavior", "ethics-cs.test", "ethics-cs.hard-short"])
def test_the_lengths_given_ahead_are_near_the_real_ones(name, real_data):
    benchmark = default_registry().create("benchmark", name)
    benchmark = benchmark.without_training_split()
    given = benchmark.text_lengths().target
    real = [*map(len, set(benchmark.load().target["stimulus"].values))]
    assert (len(given), sum(given)) == pytest.approx((len(real), sum(real)), rel=0.1)


@given(st.lists(st.integers(1, 999), min_size=1), st.integers(1, 40))
def test_typical_lengths_are_real_ones_and_end_with_the_longest(lengths, n):
    found = typical(lengths, n)
    assert len(found) == min(n, len(lengths))
    assert set(found) <= set(lengths)
    assert found == sorted(found)
    assert found[-1] == max(lengths)


def test_planning_fetches_and_trains_nothing(nothing_here, hub, tmp_path):
    planned = plan(["deberta-v2-xlarge-ft", "roberta-base"], ["koster-hale.tom"])
    assert [bool(wanted.plan) for wanted in planned.models] == [True, False]
    assert not fetched(hub)
    assert not [*tmp_path.glob("home/*"), *tmp_path.glob("cache/downloads/*")]
