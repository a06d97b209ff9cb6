"""A first score beside Brain-Score and hand-written scripts, and what comes after it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from mbench.data.splitting import average_subjects
from mbench.neuro.regions import TABLE, TERMS
from mbench.registry import default_registry
from speed.inputs import planted_fmri, real_data, short_sentences
from speed.measure import PEERS, Run, measure, report

BRAIN_SCORE_PYTHON = Path(".peers/bin/python").absolute()


def race(
    model: str, benchmarks: list[str], peers: dict[str, Run], scratch: Path, **settings: str
) -> tuple[list[str], Run]:
    """Time mbench from an empty cache, both ways; return its command and that run."""
    for label, run in peers.items():
        report(f"  {label}", run, str(np.round(json.loads(run.stdout.splitlines()[-1]), 4)))
    command = ["-m", "mbench", "score", "--json", "-m", model]
    command += [
        f"--option={k}={v}" if k == "targets" else f"--{k}={v}" for k, v in settings.items()
    ]
    call = f"mbench.score({model!r}, benchmark, **{settings})"
    python = f"import mbench\nfor benchmark in {benchmarks}: print({call}.to_json())"
    names = [f"-b{name}" for name in benchmarks]
    runs = {
        "mbench score": measure(*command, *names, scratch=scratch),
        "mbench.score": measure("-c", python, scratch=scratch / "python"),
    }
    if peers:
        runs["mbench score, fp32"] = measure(*command, "--precision=fp32", *names, scratch=scratch)
    for label, run in runs.items():
        scores = np.round([json.loads(line)["score"] for line in run.stdout.splitlines()], 4)
        ratios = ", ".join(f"{peer.seconds / run.seconds:.1f}× {n}" for n, peer in peers.items())
        report(f"  {label}", run, f"{scores}  {ratios}")
    return command, runs["mbench score"]


def by_hand(repo: str, benchmark: object, weights: np.ndarray, scratch: Path) -> dict[str, Run]:
    """The peer gets the responses ready averaged, and the weights of each region."""
    target = average_subjects(default_registry().create("benchmark", benchmark).load().target)
    groups = pd.Series(target["group"].values)
    ranks = (groups.astype(int) if groups.str.isdigit().all() else groups).rank(method="dense") - 1
    used, path = weights.any(axis=0), scratch / "peer.npz"
    texts, responses = target["stimulus"].values.astype(str), target.values[:, used]
    np.savez(path, texts=texts, responses=responses, groups=ranks, weights=weights[:, used])
    return {"by hand": measure(PEERS / "by_hand.py", repo, path, scratch=scratch)}


def published(scratch: Path) -> None:
    table = real_data() / "tuckute2024/bold_response_LH.csv"
    for repo in ("openai-community/gpt2", "distilbert/distilgpt2"):
        print(f"{repo} on the Tuckute fMRI, by Brain-Score's protocol")
        inputs = {"scratch": scratch}
        peers = {
            "Brain-Score": measure(
                PEERS / "brain_score.py", repo, table, python=BRAIN_SCORE_PYTHON, **inputs
            ),
            "by hand": measure(PEERS / "by_hand_published.py", repo, table, **inputs),
        }
        race(repo, [str(table)], peers, scratch, protocol="brain-score", targets="lang_LH_netw")


def regions(scratch: Path) -> None:
    weights = pd.read_csv(TABLE)[list(TERMS)].to_numpy().T
    with planted_fmri(scratch):
        print("bert-large-cased on tom, moral, language and vision (simulated fMRI)")
        peers = by_hand("google-bert/bert-large-cased", "koster-hale.all", weights, scratch)
        race("bert-large-cased", [f"koster-hale.{region}" for region in TERMS], peers, scratch)
        print("bert-large-cased on tom, and then")
        command, first = race(
            "bert-large-cased", ["koster-hale.tom"], {}, stores := scratch / "one"
        )
        for label, more in {
            "another region": ["-bkoster-hale.language"],
            "all 1,024 parcels": ["-bkoster-hale.all"],
            "another metric: rsa": ["-bkoster-hale.tom", "--metric=rsa"],
            "another metric: cka": ["-bkoster-hale.tom", "--metric=cka"],
        }.items():
            run = measure(*command, *more, scratch=stores)
            report(f"  {label}", run, f"{run.seconds / first.seconds:.2f} of the first run")


def tables(scratch: Path) -> None:
    print("bert-base-cased on the Tuckute fMRI")
    table = str(real_data() / "tuckute2024/bold_response_LH.csv")
    race(
        "bert-base-cased",
        [table],
        by_hand("google-bert/bert-base-cased", table, np.ones((1, 6)), scratch),
        scratch,
    )

    print("distilbert-base-uncased on 2,000 sentences with 50 simulated targets")
    repo, texts, table = (
        "distilbert/distilbert-base-uncased",
        short_sentences(2000),
        str(scratch / "table.csv"),
    )
    values = np.random.default_rng(0).normal(size=(2000, 50)) + [[len(text) / 50] for text in texts]
    pd.DataFrame(values).add_prefix("target").assign(text=texts).to_csv(table, index=False)
    race(repo, [table], by_hand(repo, table, np.ones((1, 50)), scratch), scratch)
