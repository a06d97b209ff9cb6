"""Running text: Alice and a longer simulated story beside a script, and other ways of reading."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import mbench
from mbench.data.splitting import average_subjects
from mbench.data.stories.stretches import without_drift
from speed.answers import GPT2, SCORE
from speed.inputs import real_data
from speed.measure import PEERS, measure, report


def stories(scratch: Path) -> None:
    real_data()
    alice = mbench.create("benchmark", "alice").load()
    _beside_the_script("alice", GPT2, alice, ["alice"], scratch / "alice")
    report(
        "mbench.score",
        measure("-c", f"import mbench; mbench.score({GPT2!r}, 'alice')", scratch=scratch),
    )

    # Half an hour of Natural Stories, with noise in 2,000 voxels.
    text = mbench.create("benchmark", "natural-stories").load().stimuli.values[:5400]
    words = pd.DataFrame({"word": text, "onset": np.arange(len(text)) / 3, "duration": 0.3})
    words.to_csv(table := scratch / "words.csv", index=False)
    times = 2.0 * np.arange(900)
    values = np.random.default_rng(0).normal(size=(len(times), 2000)).astype("float32")
    series = mbench.make_time_series(values, {"time": times}, words)
    array = pd.DataFrame(values, pd.Index(times, name="time")).stack().to_xarray()
    array.to_netcdf(file := scratch / "bold.nc")
    given = [file, "-o", f"words={table}"]
    _beside_the_script("2,000 simulated voxels", "distilbert/distilgpt2", series, given, scratch)


def other_stories(scratch: Path) -> None:
    lines = {
        "bert-base-cased on alice": ["-m", "bert-base-cased", "-b", "alice"],
        "surprisal on natural-stories": [
            "-m",
            GPT2,
            "-b",
            "natural-stories",
            "-o",
            "readout=surprisal",
        ],
        "all layers on natural-stories": ["-m", GPT2, "-b", "natural-stories"],
    }
    for label, arguments in lines.items():
        run = measure(*SCORE, *arguments, "--json", scratch=scratch)
        report(label, run, f"r = {json.loads(run.stdout)['score']:.3f}")


def _beside_the_script(
    label: str, model: str, dataset: mbench.Dataset, benchmark: list[object], scratch: Path
) -> None:
    """The script is given the responses as they are fitted."""
    rows, words = (
        average_subjects(without_drift(dataset.target, dataset.design.drift)),
        dataset.stimuli,
    )
    scratch.mkdir(exist_ok=True)
    np.savez(
        file := scratch / "data.npz",
        words=words.values.astype(str),
        middles=(words["onset"] + words["offset"]).values / 2,
        times=rows["time"].values,
        responses=rows.values.astype("float32"),
        folds=rows["fold"].values.astype(int),
    )
    peer = measure(PEERS / "stories_by_hand.py", model, file, scratch=scratch)
    report(f"{label}: by hand", peer, f"r = {json.loads(peer.stdout):.4f}")
    own = measure(*SCORE, "-m", model, "-b", *benchmark, "--json", scratch=scratch)
    score = json.loads(own.stdout)["score"]
    report(f"{label}: mbench score", own, f"r = {score:.4f}; {peer.seconds / own.seconds:.1f}×")
