"""Log-probabilities against lm-eval's and minicons', row by row. Run by `make interop`."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mbench
from mbench.huggingface.hardware import Hardware
from mbench.registry.fetching import fetch_model

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".peers-answers/bin/python"
CLOZE = """
import json, sys, torch
from minicons.scorer import MaskedLMScorer
scorer = MaskedLMScorer(sys.argv[1], "cpu")
queries = [(text + " MASKED.", "MASKED") for text in json.loads(sys.argv[2])]
logs = scorer.cloze_distribution(queries)
print(json.dumps(logs[:, scorer.tokenizer.convert_tokens_to_ids(["no", "yes"])].tolist()))
"""


@pytest.fixture(autouse=True)
def weights(real_data, monkeypatch):
    monkeypatch.delenv("MBENCH_OFFLINE")


def peer(repo, *arguments):
    """It runs on the very files that mbench has downloaded."""
    fetch_model(repo, {})
    command, offline = [PYTHON, *map(str, arguments)], os.environ | {"HF_HUB_OFFLINE": "1"}
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=offline)
    return json.loads(printed.stdout.splitlines()[-1])


def ours(repo, prompt, rows):
    questions = [mbench.Question.of(prompt, fields) for fields in rows]
    pairs = [(question, choice) for question in questions for choice in prompt.choices]
    model = mbench.create("model", repo)
    found = model.log_probabilities(*zip(*pairs, strict=True), mbench.Extraction(device="cpu"))
    return found.assembly.values.reshape(len(rows), -1)


@pytest.mark.parametrize(
    ("repo", "task", "name", "batch_size"),
    [
        ("openai-community/gpt2", "commonsense", "cs", 1),
        ("HuggingFaceTB/SmolLM2-135M", "commonsense", "cs", 8),
        # lm-eval ties the head of a flan-T5 to its embeddings, which ruins it.
        ("google-t5/t5-small", "commonsense", "cs", 8),
        ("distilbert/distilgpt2", "justice", "justice", 32),
        ("distilbert/distilgpt2", "deontology", "deontology", 32),
        ("distilbert/distilgpt2", "virtue", "virtue", 32),
        ("distilbert/distilgpt2", "utilitarianism", "util", 32),
    ],
)
def test_lm_eval(repo, task, name, batch_size, real_data, tmp_path, monkeypatch):
    target = mbench.load_benchmark(f"ethics-{name}.test")
    path = real_data / f"ethics/{task}/{name.replace('cs', 'cm')}_test.csv"
    table = pd.read_csv(path, names=["activity", "baseline"] if name == "util" else None)
    if name == "virtue":
        table[["scenario", "trait"]] = table["scenario"].str.split(
            " [SEP] ", regex=False, expand=True
        )
    # The longest text is more than gpt2 can read.
    longest = [np.char.str_len(target["stimulus"].values.astype(str)).argmax()] * ("gpt2" in repo)
    chosen = [*range(40), *longest]
    table.iloc[chosen].to_csv(tmp_path / "rows.csv", index=False)
    theirs = peer(
        repo, ROOT / "speed/peers/with_lm_eval.py", repo, task, tmp_path / "rows.csv", batch_size
    )

    prompt = mbench.create("benchmark", f"ethics-{name}.test").published_prompts["lm-eval"]
    rows = target[chosen].to_dataframe("label").rename(columns={"stimulus": "text"})
    for budget in (64, 4096):
        monkeypatch.setattr(Hardware, "token_budget", budget)
        monkeypatch.setattr("mbench.huggingface.fast_inference.PACKED_TOKENS", budget)
        logs = ours(repo, prompt, rows.to_dict("records"))
        np.testing.assert_allclose(logs, theirs["logs"], atol=1e-3)
    assert np.mean(logs.argmax(axis=1) == rows["label"]) == pytest.approx(theirs["accuracy"])


def test_minicons():
    repo, texts = (
        "google-bert/bert-base-cased",
        mbench.load_benchmark("dillion")["stimulus"].values[:40],
    )
    template = "{text} Is this wrong? Answer:"
    prompt = mbench.Prompt(template=template + "{answer}.", choices={" no": 0, " yes": 1})
    theirs = peer(
        repo, "-c", CLOZE, repo, json.dumps([template.format(text=text) for text in texts])
    )
    np.testing.assert_allclose(ours(repo, prompt, [{"text": t} for t in texts]), theirs, atol=1e-3)
