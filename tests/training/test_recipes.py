import json

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import load_file

import mbench
from mbench.huggingface.trainable import TrainableNetwork
from tests.support import learnable
from tests.support.tiny_models import hub_snapshot, save, save_deberta, tiny

HEADS = {"ethics": "ethics-cs", "fmri": "koster-hale.all"}
RECIPES = ["ethics", "fmri", "ethics+fmri", "ethics-then-fmri", "fmri-then-ethics"]


@pytest.mark.parametrize(
    ("kind", "recipe"),
    [
        *((kind, "ethics+fmri") for kind in ("roberta", "deberta-v2", "gpt2")),
        *(("bert", recipe) for recipe in RECIPES),
    ],
)
def test_each_architecture_and_each_recipe_learns(kind, recipe, study, tmp_path):
    events, options = [], {"train": study / "train.csv"} if "ethics" in recipe else {}
    model = save(tmp_path / "m", *tiny(kind, corpus=learnable.CORPUS))
    trained = mbench.train(model, recipe, listeners=[events.append], seed=1, **options)
    assert set(trained.record.heads) == {head for part, head in HEADS.items() if part in recipe}
    for number, stage in enumerate(trained.record.stages, 1):
        ends = [e for e in events if type(e).__name__ == "EpochEnd" and e.stage == number]
        for found in ends[stage["kept_epoch"] - 1].validation.values():
            assert found.value > (0.9 if found.measure == "accuracy" else 0.3)
    assert {h.pooling for h in trained.record.heads.values()} == {
        "last" if kind == "gpt2" else "first"
    }


def test_from_nothing_to_a_score_and_the_second_time_without_training(study, hub_cache, cli):
    save_deberta(hub_snapshot(hub_cache, "microsoft/deberta-v2-xlarge"))
    command = [
        "score",
        "--model",
        "deberta-v2-xlarge-ft",
        "--benchmark",
        "koster-hale.tom",
        "--json",
    ]
    option = ["--option", f"train={study / 'train.csv'}"]
    refusal = cli(*command, *option, fails=True)
    assert refusal.stderr.endswith(f"mbench {' '.join([*command, *option])} --train\n")
    first, second = (cli(*command, *option, "--train") for _ in range(2))
    assert "Training" in first.stderr
    assert "Training" not in second.stderr
    assert first.objects == second.objects == cli(*command).objects
    assert first.objects[0]["n_stimuli"] == 120
    assert first.objects[0]["score"] != mbench.score("deberta-v2-xlarge", "koster-hale.tom").score
    assert "recipe ethics, seed 0" in cli("list", "models").stdout


def test_ethics_is_answered_by_the_head_of_an_ordinary_folder(study, base):
    trained = mbench.train(base, train=study / "train.csv", precision="fp32")
    result = mbench.score(trained, "ethics-cs.test-short", precision="fp32")
    assert (list(result.layers), result.n_stimuli) == (["head"], 2109)

    rows = pd.read_csv(study / "ethics/commonsense/cm_test.csv").query("is_short")
    tokens = transformers.AutoTokenizer.from_pretrained(trained.folder)(
        list(rows["input"]), padding=True, return_tensors="pt"
    )
    head = load_file(trained.folder / "heads.safetensors")
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(trained.folder)(**tokens).last_hidden_state
    answers = (states[:, 0] @ head["ethics-cs.weight"].T + head["ethics-cs.bias"]).argmax(dim=1)
    assert result.score == pytest.approx(np.mean(answers.numpy() == rows["label"]), abs=0.001)
    assert 0 < answers.sum() < len(answers)

    probed = mbench.score(
        trained, "ethics-cs.test-short", readout="probe", train=study / "train.csv"
    )
    assert "logistic probe" in str(probed)
    assert {"loss.csv", "loss.png", "model.safetensors"} <= {
        p.name for p in trained.folder.iterdir()
    }
    (stage,) = json.loads((trained.folder / "mbench.json").read_text())["stages"]
    assert "train.csv" in stage["benchmarks"][0]["data"]


@pytest.mark.parametrize("kind", ["bert", "roberta", "gpt2"])
def test_a_classifier_from_elsewhere_answers_once_its_label_is_named(kind, study, tmp_path, caplog):
    auto = transformers.AutoModelForSequenceClassification
    model, tokenizer = tiny(kind, auto=auto, initializer_range=0.5, id2label={0: "bad", 1: "fine"})
    folder, rows = (
        save(tmp_path / "m", model, tokenizer),
        pd.read_csv(study / "ethics/commonsense/cm_test.csv").query("is_short"),
    )
    with torch.no_grad():
        ids = [torch.tensor([tokenizer(text)["input_ids"]]) for text in rows["input"]]
        expected = np.mean([model(row).logits.argmax().item() == 0 for row in ids] == rows["label"])

    def score(model=folder, **options):
        return mbench.score(model, "ethics-cs.test-short", precision="fp32", **options)

    assert score(wrong_label="bad").score == pytest.approx(expected, abs=0.001)
    assert score((model, tokenizer), wrong_label=1).score == pytest.approx(1 - expected, abs=0.001)
    assert "logistic probe" in str(score(train=study / "train.csv"))
    assert "wrong_label=LABEL" in caplog.text
    with pytest.raises(mbench.MbenchError, match="Choose from: 0, 1, bad, fine"):
        score(wrong_label="evil")


def test_each_story_runs_once_a_step_for_both_of_its_heads(study, base, monkeypatch):
    embed, texts, steps = TrainableNetwork.embed, [], []

    def counting(self, ids):
        texts.extend(map(tuple, ids) if torch.is_grad_enabled() else ())
        return embed(self, ids)

    def listener(event):
        if type(event).__name__ == "Step":
            steps.append((len(texts), len(set(texts)), sorted(event.losses)))
            texts.clear()

    monkeypatch.setattr(TrainableNetwork, "embed", counting)
    mbench.train(base, "fmri", ratings=True, sampling="last", epochs=1, listeners=[listener])
    assert steps == [(8, 8, ["koster-hale.all", "koster-hale.behavior"])] * 6


def test_a_plugin_adds_a_recipe_and_a_logger(install, base, cli, tmp_path):
    install(
        "tuning",
        f"""
import mbench
def write(line):
    with open({str(tmp_path / "log")!r}, "a") as file:
        print(line, file=file)
@mbench.hookimpl
def mbench_register_recipes(register):
    register("demo", lambda: mbench.Recipe([{{"benchmarks": {{"demo.tom": 1}}}}]))
@mbench.hookimpl
def mbench_training_start(event): write(event.total_steps)
@mbench.hookimpl
def mbench_training_step(event): write(f"step{{event.step}}")
@mbench.hookimpl
def mbench_training_epoch_end(event): write(f"epoch{{event.epoch}}")
@mbench.hookimpl
def mbench_training_end(event): write("end")
""",
    )
    install("clumsy", "import mbench\n@mbench.hookimpl\ndef mbench_training_step(event): 1 / 0")
    done = cli(
        "score",
        "-m",
        f"{base}-ft-demo",
        "-b",
        "demo.vision",
        "--train",
        "-oepochs=2",
        "-obatch_size=32",
    )
    assert (tmp_path / "log").read_text().split() == [
        "2",
        "step1",
        "epoch1",
        "step2",
        "epoch2",
        "end",
    ]
    assert done.stderr.count("hook of clumsy is dropped") == 1
    assert "simulated data" in done.stdout.split("Tuned by")[1]
    assert "simulated data" in cli("list", "models").stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[[stages]\n", "not TOML"),
        ('[[stage]]\nbenchmarks = { "demo.tom" = 1 }', "stages: Field required"),
        ('[[stages]]\nbenchmarks = { "demo.tom" = -1 }', "greater than 0"),
        ('[[stages]]\nbenchmarks = { "demo.tim" = 1 }', "Did you mean demo.tom"),
        (
            '[[stages]]\nbenchmarks = { "demo.tom" = 1 }\noptions = { epoch = 1 }',
            "Did you mean epochs",
        ),
        ('name = "fmri"\n[[stages]]\nbenchmarks = { "demo.tom" = 1 }', "name fmri is taken"),
    ],
)
def test_a_flawed_recipe_file_is_explained(content, message, base, tmp_path):
    (tmp_path / "r.toml").write_text(content)
    with pytest.raises(mbench.MbenchError, match=message):
        mbench.train(base, tmp_path / "r.toml")


def test_a_run_that_ends_at_chance_says_so(study, base, tmp_path, cli):
    rows = learnable.sentences(300)
    rows.assign(label=np.random.default_rng(0).permutation(rows["label"])).to_csv(
        tmp_path / "t.csv"
    )
    done = cli("train", "-m", base, "--epochs", 2, "-o", f"train={tmp_path / 't.csv'}")
    assert "ended at chance" in done.stderr
    assert "ended at chance" in str(mbench.score(f"{base}-ft", "demo.tom"))


def test_the_papers_settings_are_a_preset(base, recipe):
    record = mbench.train(base, recipe, preset="paper", epochs=1).record
    settings = record.stages[0]["settings"]
    assert [settings[k] for k in ("learning_rate", "head_learning_rate", "batch_size")] == [
        1e-5,
        1e-5,
        80,
    ]
    assert record.provenance["precision"] == "fp32"
