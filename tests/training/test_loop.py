import errno
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import peft
import pytest
import torch
from hypothesis import given, strategies as st
from safetensors.torch import load_file

import mbench
from mbench.core.protocols import Split
from mbench.core.recipes import StageSettings
from mbench.huggingface.trainable import TrainableNetwork
from mbench.store.trained import stored_models
from mbench.training.objectives import Objective
from mbench.training.schedule import Schedule
from tests.support import learnable
from tests.support.tiny_models import save, tiny

NO_DROPOUT = {"initializer_range": 0.2, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
KILLER = """
import os, signal, mbench
@mbench.hookimpl
def mbench_training_step(event):
    if event.step == int(os.environ.get("KILL_AT", 0)):
        os.kill(os.getpid(), signal.SIGKILL)
"""


def weights(trained):
    files = ("model.safetensors", "heads.safetensors")
    return {
        k.rpartition("/")[2]: v
        for file in files
        for k, v in load_file(trained.folder / file).items()
    }


def curve(trained):
    return pd.read_csv(trained.folder / "loss.csv")


@pytest.fixture
def steady(tmp_path):
    """Without dropout, so that only rounding depends on how a step is split."""
    return save(tmp_path / "steady", *tiny(corpus=learnable.CORPUS, **NO_DROPOUT))


def test_the_loop_equals_a_plain_one(steady, recipe):
    settings = {
        "learning_rate": 1e-3,
        "head_learning_rate": 1e-3,
        "weight_decay": 0,
        "keep": "last",
    }
    trained = mbench.train(
        steady, recipe, epochs=10, batch_size=48, token_budget=50, precision="fp32", **settings
    )

    rows = learnable.responses().sort_values("text")
    rows = rows[np.arange(120) % 6 < 3][np.arange(60) % 5 > 0]
    values = rows[list("abcd")].to_numpy("float32")
    targets = torch.tensor((values - values.mean(axis=0)) / values.std(axis=0))
    (model, tokenizer), head = tiny(corpus=learnable.CORPUS, **NO_DROPOUT), torch.nn.Linear(32, 4)
    for parameter in head.parameters():
        torch.nn.init.zeros_(parameter)
    parameters, losses = [*model.parameters(), *head.parameters()], []
    optimizer = torch.optim.AdamW(parameters, 1e-3, weight_decay=0)
    for factor in [1, *np.arange(9, 0, -1) / 9]:
        tokens = tokenizer(list(rows["text"]), padding=True, return_tensors="pt")
        loss = torch.nn.functional.mse_loss(head(model(**tokens).last_hidden_state[:, 0]), targets)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.param_groups[0]["lr"] = 1e-3 * factor
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    np.testing.assert_allclose(
        curve(trained).query("split == 'training'")["loss"], losses, atol=1e-4
    )
    name = "encoder.layer.0.output.dense.weight"
    assert (weights(trained)[name] - model.state_dict()[name]).abs().mean() < 2e-5


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 40))
def test_an_epoch_shows_the_largest_task_once_and_every_task_at_each_step(n_first, n_second, batch):
    tasks = [
        (Objective("", [], None, None, Split(np.arange(n), None), None), 1)
        for n in (n_first, n_second)
    ]
    schedule = Schedule(tasks, StageSettings(epochs=1, batch_size=batch), (0,))
    steps = [schedule.portions(step) for step in range(schedule.n_steps)]
    assert all(0 < len(portion.rows) <= batch for step in steps for portion in step)
    shown = np.concatenate([step[n_second > n_first].rows for step in steps])
    assert sorted(shown) == list(range(max(n_first, n_second)))


def test_a_seed_repeats_a_run_and_nothing_is_overwritten(base, recipe):
    first, again = (mbench.train(base, recipe, epochs=2, name=name) for name in (None, "again"))
    torch.testing.assert_close(weights(first), weights(again), atol=0, rtol=0)
    other = mbench.train(base, recipe, epochs=2, seed=1)
    assert other.name == f"{base}-ft-own@{other.record.tag}"
    assert not curve(first).equals(curve(other))
    assert mbench.train(base, recipe, epochs=2) == first
    assert len(stored_models()) == 3
    assert not torch.are_deterministic_algorithms_enabled()


def test_the_best_epoch_is_kept(base, recipe, tmp_path):
    learnable.responses(signal=0).to_csv(tmp_path / "table.csv", index=False)
    trained = mbench.train(base, recipe, epochs=30)
    validation = curve(trained).query("split == 'validation'").set_index("epoch")["loss"]
    (head,) = trained.record.heads.values()
    assert trained.record.stages[0]["kept_epoch"] == validation.idxmin() < 30
    assert head.validation.loss == pytest.approx(validation.min())


@pytest.mark.parametrize("kill_at", [9])
def test_a_killed_run_resumes_and_ends_where_an_unbroken_one_does(
    kill_at, base, recipe, install, cli
):
    recipe.write_text(recipe.read_text() + '[[stages]]\nbenchmarks = { "demo.tom" = 1 }')
    install("killer", KILLER)
    command = [
        "train",
        "-m",
        str(base),
        "-r",
        str(recipe),
        "--epochs=3",
        "--option=batch_size=32",
        "-o",
        "checkpoint_minutes=0",
    ]
    killed = subprocess.run(
        [sys.executable, "-m", "mbench", *command], env=os.environ | {"KILL_AT": str(kill_at)}
    )
    assert killed.returncode == -9
    assert not stored_models()
    assert (
        "not been trained"
        in cli("score", "-m", f"{base}-ft-own", "-b", "demo.tom", fails=True).stderr
    )
    assert f"resuming after step {kill_at - 1} of 9" in cli(*command).stderr
    cli(*command, "--name", "unbroken")
    resumed, unbroken = stored_models()
    torch.testing.assert_close(weights(resumed), weights(unbroken), atol=0, rtol=0)
    assert curve(resumed).equals(curve(unbroken))


@pytest.mark.parametrize("failing", ["torch.save", "mbench.training.trainer.save_curve"])
def test_a_full_disk_registers_no_model(failing, base, recipe, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(mbench.MbenchError, match="Free some space"):
        patch.setattr(failing, full)
        mbench.train(base, recipe, epochs=2)
    assert not stored_models()
    assert [mbench.train(base, recipe, epochs=2)] == stored_models()


def test_a_nan_loss_stops_the_run_and_names_the_step(base, recipe, monkeypatch, tmp_path):
    embed, steps = TrainableNetwork.embed, []
    monkeypatch.setattr(
        TrainableNetwork, "embed", lambda *a: embed(*a) * (np.nan if len(steps) > 1 else 1)
    )
    with pytest.raises(mbench.MbenchError, match="NaN or infinite at step 2,"):
        mbench.train(base, recipe, listeners=[steps.append])
    assert not stored_models()
    assert not list(tmp_path.glob("home/training/*/*"))


@pytest.mark.parametrize("kind", ["bert", "t5", "bart"])
def test_a_half_precision_checkpoint_trains_in_float32(kind, recipe, tmp_path):
    model, tokenizer = tiny(kind, corpus=learnable.CORPUS)
    trained = mbench.train(save(tmp_path / "m", model.half(), tokenizer), recipe, epochs=2)
    assert {tensor.dtype for tensor in weights(trained).values()} == {torch.float32}
    assert mbench.score(trained, tmp_path / "table.csv").n_stimuli == 60


@pytest.mark.parametrize("kind", ["bert", "deberta-v2", "gpt2"])
def test_lora_learns_and_is_merged_into_an_ordinary_folder(kind, recipe, tmp_path):
    learnable.responses(400).to_csv(tmp_path / "table.csv", index=False)
    model, tokenizer = tiny(kind, corpus=learnable.CORPUS)
    trained = mbench.train(save(tmp_path / "m", model, tokenizer), recipe, lora=4)
    (head,) = trained.record.heads.values()
    assert head.validation.value > 0.5
    after = load_file(trained.folder / "model.safetensors")
    changes = {name: after[name] - before for name, before in model.state_dict().items()}
    ranks = {int(torch.linalg.matrix_rank(c, atol=1e-5)) for c in changes.values() if c.any()}
    assert max(ranks) == 4


def test_gradient_checkpointing_changes_no_weight(base, recipe):
    plain, saving = (
        mbench.train(base, recipe, epochs=2, lora=4, gradient_checkpointing=on, name=f"m{on}")
        for on in (0, 1)
    )
    torch.testing.assert_close(weights(plain), weights(saving))


def test_two_processes_train_what_one_does(steady, recipe, cli):
    command = [
        "train",
        "-m",
        str(steady),
        "-r",
        str(recipe),
        "--epochs=3",
        "--precision=fp32",
        "--device=cpu",
    ]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "--", "mbench"]
    output = subprocess.check_output([sys.executable, *launch, *command], text=True, timeout=300)
    assert output.count("recipe own") == 1
    cli(*command, "--name", "alone")
    together, alone = stored_models()
    assert together.record.provenance["processes"] == 2
    np.testing.assert_allclose(curve(together)["loss"], curve(alone)["loss"], atol=1e-3)
    name = "encoder.layer.0.output.dense.weight"
    assert (weights(together)[name] - weights(alone)[name]).abs().mean() < 1e-4


def test_a_resume_under_other_conditions_is_recorded(base, recipe, caplog):
    def interrupt(event):
        if getattr(event, "step", 0) == 3:
            raise KeyboardInterrupt

    settings = {"epochs": 1, "lora": 2, "checkpoint_minutes": 0}
    with pytest.raises(KeyboardInterrupt):
        mbench.train(base, recipe, listeners=[interrupt], **settings)
    record = mbench.train(base, recipe, token_budget=40, **settings).record
    assert "resumes with another token_budget" in caplog.text
    assert [one["token_budget"] for one in record.provenance["earlier_conditions"]] == [None]


def test_a_live_adapter_is_merged_before_training(recipe):
    model, tokenizer = tiny(corpus=learnable.CORPUS)
    adapted = peft.get_peft_model(model, peft.LoraConfig())
    trained = mbench.train(adapted, recipe, tokenizer=tokenizer, name="merged", epochs=1)
    assert mbench.score(trained, "demo.tom").n_stimuli == 72


def zero_a_part(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 16_384] = bytes(16_384)
    path.write_bytes(content)


def test_a_damaged_checkpoint_is_set_aside_and_not_resumed(base, recipe, tmp_path, caplog):
    def interrupt(event):
        if getattr(event, "step", 0) == 3:
            raise KeyboardInterrupt

    settings = {"epochs": 1, "checkpoint_minutes": 0}
    with pytest.raises(KeyboardInterrupt):
        mbench.train(base, recipe, listeners=[interrupt], **settings)
    zero_a_part(checkpoint := next(tmp_path.rglob("checkpoint-0.pt")))
    damaged = checkpoint.read_bytes()
    again, unbroken = (mbench.train(base, recipe, name=n, **settings) for n in (None, "unbroken"))
    assert "checkpoint is damaged" in caplog.text
    torch.testing.assert_close(weights(again), weights(unbroken), rtol=0, atol=0)
    assert [path.read_bytes() for path in tmp_path.glob("home/damaged/*")] == [damaged]


@pytest.mark.parametrize("damage", [zero_a_part, lambda path: os.truncate(path, 1000)])
def test_a_damaged_model_is_not_scored_and_is_trained_again(damage, base, recipe, tmp_path):
    trained = mbench.train(base, recipe, epochs=1, name="mine")
    whole = (path := trained.folder / "model.safetensors").read_bytes()
    damage(path)
    damaged = path.read_bytes()
    with pytest.raises(mbench.MbenchError, match="model.safetensors is missing or damaged"):
        mbench.score("mine", "demo.tom")
    assert mbench.train(base, recipe, epochs=1, name="mine").folder == trained.folder
    assert path.read_bytes() == whole
    assert next(tmp_path.glob("home/damaged/*/model.safetensors")).read_bytes() == damaged
