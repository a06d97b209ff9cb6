"""Exporting a leaderboard of 10,000 stored results: altered copies of one on simulated data."""

import os
from pathlib import Path
from unittest.mock import patch

import numpy as np

import mbench
from speed.measure import measure, report


def leaderboard(scratch: Path) -> None:
    random = np.random.default_rng(0)
    with patch.dict(os.environ, MBENCH_HOME=str(scratch / "seed"), MBENCH_CACHE=str(scratch)):
        result = mbench.score("length", "demo.tom")
    for n_rankings in (20, 1):
        stores = scratch / str(n_rankings)
        for number in range(10_000):
            made = result.provenance | {"influence": random.normal(0, 0.003, 120).round(5).tolist()}
            made["model"] = {"name": f"model-{number // n_rankings}", "fingerprint": "0"}
            made["benchmark"] = made["benchmark"] | {"name": f"benchmark-{number % n_rankings}"}
            layers = dict(zip(map(str, range(25)), random.random(25).tolist(), strict=True))
            copy = result.model_copy(
                update={"score": random.random(), "layers": layers, "provenance": made}
            )
            path = stores / f"home/results/{number // 20}/{number}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(copy.to_json())
            path.with_suffix(".nc").hardlink_to(result.details_file)
        files = ["--output", stores / "board.json", "--html", stores / "board.html"]
        report(
            f"10,000 results in {n_rankings} ranking(s)",
            measure("-m", "mbench", "leaderboard", *files, scratch=stores),
        )
