"""Every example in the docs, run in order on tiny models and simulated data."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import transformers

import mbench
from mbench.plugins.benchmarks import ethics
from mbench.plugins.models import NAMED
from tests.neuro.test_continuous import write_story
from tests.neuro.test_import_bids import COARSE
from tests.support import archives, bids, learnable, stories
from tests.support.plugins import table
from tests.support.tiny_models import hub_snapshot, save, tiny

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NOT_RUN = [
    r"^(MBENCH_DATA=\S+ )?make |^\.venv/|^pip ",  # what runs these tests, or installs
    r"^accelerate |--scheduler|SLURMCluster|--workers",  # see test_loop and test_study
    r"plugin check|--preset koster-hale|=my-data",  # see test_plugin_packages and test_rebuild
    r"laptop.toml$|results/",  # hours of work on real models
]


def examples(page):
    for language, block in BLOCK.findall(page.read_text()):
        for example in block.splitlines() if language == "sh" else [block]:
            if not any(re.search(pattern, example) for pattern in NOT_RUN):
                yield language, example


@pytest.fixture(scope="module")
def stand_ins(real_data_folder, planted_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    data, work = archives.link_design(folder / "data", real_data_folder), folder / "work"
    for name in ("neurosynth", "neuroquery", "dillion", "mort", "alice", "natural-stories"):
        (data / name).symlink_to(real_data_folder / name)
    (data / "ds000212-difumo").symlink_to(planted_folder / "ds000212-difumo")
    learnable.sentences(64).to_csv(data / "train.csv", index=False)
    model = tiny(num_hidden_layers=8, max_position_embeddings=64)
    for repo, _ in NAMED.values():
        save(hub_snapshot(folder / "hub", repo), *model)
    save(work / "my-checkpoint", *model)
    corpus, small = (
        " ".join(["yes no you", *stories.VOCABULARY]),
        {"max_position_embeddings": 128, "hidden_size": 8},
    )
    for repo in ("google/flan-t5-small", "distilbert/distilgpt2"):
        speaker = tiny("gpt2", corpus=corpus, auto=transformers.AutoModelForCausalLM, **small)
        speaker[1].bos_token = "[CLS]"
        save(hub_snapshot(folder / "hub", repo), *speaker)
    shutil.copytree(ROOT / "examples", work / "examples")
    (work / "mbench/neuro").mkdir(parents=True)
    for name in ("experiment.csv", "my-experiment.csv"):
        table(72).to_csv(work / name)
    for seed, name in enumerate(["justice_train.csv", "justice_test.csv"]):
        rows = learnable.sentences(64, seed)
        rows.rename(columns={"input": "scenario"}).to_csv(work / name)
    bids.write_dataset(work / "my-study", n_runs=1, planted=np.ones(COARSE[1]), affine=COARSE[0])
    (words := stories.told(200)).to_csv(work / "words.csv", index=False)
    stories.recorded(words).to_csv(work / "bold.csv", index=False)
    stories.read(6, 30).to_csv(work / "reading.csv", index=False)
    write_story(work / "my-story")
    return folder


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if any(examples(page))])
def test_the_examples_run(name, stand_ins, tmp_path, monkeypatch, cli, install):
    monkeypatch.chdir(shutil.copytree(stand_ins / "work", tmp_path / "work"))
    monkeypatch.setenv("MBENCH_DATA", str(stand_ins / "data"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(stand_ins / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(ethics, "TRAIN", mbench.Source("train.csv", "unused"))
    monkeypatch.setattr("mbench.cli.shared.at_terminal", lambda: True)
    monkeypatch.setattr("mbench.cli.shared.ask_to_train", lambda: True)
    monkeypatch.setattr("mbench.training.defaults.MIN_STEPS", 1)
    mbench.leaderboard("theirs.json")

    for language, example in examples(PAGES[name]):
        if language == "toml":
            kinds = {"[[stages]]": "mine.toml", "[[prompts]]": "prompt.toml", "": "study.toml"}
            file = next(name for mark, name in kinds.items() if mark in example)
            Path(file).write_text(example)
            if "models =" in example:
                assert "to do" in cli("study", file, "--dry-run").stdout
        elif example.startswith("# my_plugin.py"):
            install("my_plugin", example)
        elif language == "python":
            exec(example, {"__name__": "__main__"})
        else:
            command, _, output = example.partition(" > ")
            program, *arguments = shlex.split(command, comments=True)
            assert program == "mbench"
            printed = cli(*arguments).stdout
            if output:
                Path(output.split()[0]).write_text(printed)


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere(name):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        path = PAGES[name].parent / target if target else PAGES[name]
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
