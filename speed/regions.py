"""bert-large-cased on the four regions (simulated fMRI), and bert-base-cased on a user's table."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from mbench.core.problems import average_subjects
from mbench.neuro.regions import TABLE, TERMS
from mbench.registry import default_registry
from mbench.workflows.data import fetch_model
from speed.measure import Run, measure, real_data, report
from tests.support import archives

PEER = Path(__file__).with_name("by_hand.py")


def write_peer_input(benchmark: object, weights: np.ndarray, path: Path) -> None:
    target = average_subjects(
        default_registry().find("benchmark", benchmark).create().load().target
    )
    groups = pd.Series(target["group"].values)
    ranks = (groups.astype(int) if groups.str.isdigit().all() else groups).rank(method="dense") - 1
    used = weights.any(axis=0)
    texts, responses = target["stimulus"].values.astype(str), target.values[:, used]
    np.savez(path, texts=texts, responses=responses, groups=ranks, weights=weights[:, used])


def scores_in(run: Run) -> np.ndarray:
    return np.round([json.loads(line)["score"] for line in run.stdout.splitlines()], 3)


def race(model: str, benchmarks: list[str], peer_input: Path, scratch: Path) -> list[str]:
    """Time the peer and a first mbench run; return mbench's command."""
    fetch_model(model, {})
    peer = measure(PEER, f"google-bert/{model}", peer_input, scratch=scratch)
    report("  transformers + scikit-learn, fp32", peer, str(np.round(json.loads(peer.stdout), 3)))
    command = ["-m", "mbench", "score", "--json", "-m", model]
    command += [f"--benchmark={name}" for name in benchmarks]
    python = f"import mbench\nfor b in {benchmarks}: print(mbench.score({model!r}, b).to_json())"
    for label, arguments, folder in (
        ("  mbench score, empty cache", command, scratch),
        ("  mbench.score, empty cache", ["-c", python], scratch / "python"),
    ):
        run = measure(*arguments, scratch=folder)
        report(label, run, f"{scores_in(run)}  {peer.seconds / run.seconds:.1f}× the peer")
    return command


def main(scratch: Path) -> None:
    table = real_data() / "tuckute2024/bold_response_LH.csv"
    weights = pd.read_csv(TABLE)[list(TERMS)].to_numpy().T
    planted = archives.link_design(scratch / "data", real_data())
    archives.plant(planted, archives.by_condition(weights[0] > 0))
    os.environ["MBENCH_DATA"] = str(planted)

    print("bert-large-cased on tom, moral, language and vision (simulated fMRI)")
    write_peer_input("koster-hale.all", weights, scratch / "regions.npz")
    regions = [f"koster-hale.{region}" for region in TERMS]
    command = race("bert-large-cased", regions, scratch / "regions.npz", scratch)
    report("  the same command again", measure(*command, scratch=scratch))
    imports = measure("-X", "importtime", *command, scratch=scratch).stderr
    torch = any(line.rpartition("|")[2].strip() == "torch" for line in imports.splitlines())
    print(f"  it imports torch: {'yes' if torch else 'no'}")
    further = [*command[:6], "--benchmark=koster-hale.all"]
    report("  then all 1,024 parcels", measure(*further, scratch=scratch))

    print("bert-base-cased on the Tuckute table")
    write_peer_input(table, np.ones((1, 6)), scratch / "table.npz")
    race("bert-base-cased", [str(table)], scratch / "table.npz", scratch)

    print("Start-up")
    report("  mbench list", measure("-m", "mbench", "list", scratch=scratch))
    report("  import torch", measure("-c", "import torch", scratch=scratch))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
