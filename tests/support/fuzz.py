"""Feeding damaged files to one reader, under a cap on memory and time.

Usage: python -m tests.support.fuzz READER ROUNDS [SEED]. Anything but an MbenchError ends it.
"""

import faulthandler
import io
import json
import logging
import os
import random
import resource
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import mbench
from mbench.neuro.bids.events import Events
from mbench.neuro.bids.runs import find_runs
from mbench.neuro.bids.series import Cleaning
from mbench.neuro.bids.settings import Settings
from mbench.plugins.benchmarks.koster_hale.archives import read_archive
from mbench.plugins.benchmarks.koster_hale.design import read_events
from mbench.plugins.models.activation_files import read_activations
from mbench.registry import default_registry
from mbench.store import results
from mbench.study.file import read_study
from tests.support import archives, bids
from tests.support.plugins import table

MORE_BYTES, SECONDS_EACH = 2**30, 10
TOKENS = [
    *b'|,|;|\t|\n|"|\x00|\xff|-|n/a|inf|1e999|null|[]|{}|text|onset'.split(b"|"),
    b"9" * 30,
    b"r\xff\xff\xff\x7f",  # in a pickle: a vast memo index, and a vast length
    b"\x8e" + b"\x7f" * 8,
]
JSON_VALUES = [None, "", "x", -1, 1e308, True, [], [None], ["x"], {}, {"x": None}]


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(min(len(content), rng.choice([60, 700, 10**9])) or 1)
        stop = start + rng.choice([0, 1, 1, 4, 30, 10**9 if rng.random() < 0.2 else 2])
        content[start:stop] = rng.choice([*TOKENS, rng.randbytes(1), content[start:stop] * 2])
    return bytes(content)


def with_another_value(content, rng):
    """Still JSON, with one value replaced or removed."""
    top = node = json.loads(content)
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85):
            break
        node = node[key]
    node[key] = rng.choice(JSON_VALUES)
    if rng.random() < 0.3:
        del node[key]
    return json.dumps(top).encode()


def within_zip(content, rng):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        chosen = rng.choice(old.namelist() + old.namelist()[3:4] * 5)
        for name in old.namelist():
            new.writestr(name, mutated(old.read(name), rng) if name == chosen else old.read(name))
    return out.getvalue()


def load_table(path):
    return default_registry().create("benchmark", path).configured({}).load()


def read_bids(root):
    (run,), _ = find_runs(root, Settings())
    return Events(Settings()).of(run), Cleaning(run, Settings())


def use_results():
    for result in results.stored_results():
        str(result), result.details
    return str(mbench.leaderboard(Path("board.json"), html="board.html", csv="board.csv"))


def archive_cases():
    archives.write_archive(path := Path("a.tar"), np.ones((2, 1024)))
    pickled = archives.numpy1_pickle(np.ones((2, 1024), "f4"))

    def within(_, rng):
        members = {"bold.pyd": mutated(pickled, rng), "t_r.pyd": archives.numpy1_pickle(2.0)}
        archives.write_tar(path, members)
        return path.read_bytes()

    return [(path, read_archive, change) for change in (mutated, within)]


def table_cases():
    wide = table(12).assign(subject="s1", group=np.arange(12) // 2)
    forms = {
        "wide.csv": wide.to_csv(),
        "long.csv": wide.melt(["text", "subject", "group"], var_name="roi").to_csv(
            sep=";", decimal=","
        ),
        "labels.tsv": wide[["text"]]
        .assign(label=[0, 1] * 6, split=["train"] * 6 + ["test"] * 6)
        .to_csv(sep="\t"),
        "rows.jsonl": wide.to_json(orient="records", lines=True),
        "timed.csv": table(60)
        .assign(run=np.arange(60) // 30, onset=np.arange(60) % 30 * 6)
        .to_csv(),
    }
    for name, text in forms.items():
        Path(name).write_text(text)
    wide.to_excel("wide.xlsx")
    wide.to_parquet("wide.parquet")
    wide.to_csv("wide.csv.gz")
    np.savez("features.npz", stimulus=["a", "b"], features=np.eye(2))
    Path("study.toml").write_text(
        'models = ["a"]\n[[grid]]\nbenchmarks = ["./b"]\noptions = { c = "d.e" }'
    )
    return [
        *(
            (Path(name), load_table, mutated)
            for name in [*forms, "wide.xlsx", "wide.parquet", "wide.csv.gz"]
        ),
        (Path("wide.xlsx"), load_table, within_zip),
        (Path("wide.csv"), read_activations, mutated),
        (Path("features.npz"), read_activations, within_zip),
        (Path("study.toml"), read_study, mutated),
    ]


def event_cases():
    root = bids.write_dataset(Path("bids"), n_subjects=1, n_runs=1, n_trials=3)
    trials = {"onset": range(0, 200, 20), "condition": "A", "item": range(1, 11), "key": 1}
    bids.write_table(Path("events.tsv"), pd.DataFrame(trials))
    own = [bids.paths(root)[name] for name in ("events", "events", "confounds", "sidecar")]
    return [
        *((path, lambda _: read_bids(root), mutated) for path in own),
        (own[-1], lambda _: read_bids(root), with_another_value),
        (Path("events.tsv"), read_events, mutated),
    ]


def result_cases():
    for model in ("length", "tf-idf"):
        mbench.score(model, table())
    mbench.leaderboard("theirs.json")
    readers = {
        min(Path("home").rglob("*.json")): lambda _: use_results(),
        Path("theirs.json"): lambda path: str(
            mbench.leaderboard("b.json", html="b.html", merge=[path])
        ),
    }
    return [
        (*case, change)
        for case in readers.items()
        for change in (mutated, *[with_another_value] * 3)
    ]


CASES = {
    "archives": archive_cases,
    "tables": table_cases,
    "events": event_cases,
    "results": result_cases,
}


def fuzz(reader, rounds, seed=0):
    cases, outcomes = CASES[reader](), Counter()
    originals = {path: path.read_bytes() for path, _, _ in cases}
    for path, read, _ in cases:
        read(path)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + MORE_BYTES,) * 2)
    for number in range(int(rounds)):
        path, read, change = cases[number % len(cases)]
        path.write_bytes(content := change(originals[path], random.Random(f"{seed} {number}")))
        faulthandler.dump_traceback_later(SECONDS_EACH, exit=True)
        try:
            read(path)
            outcomes["read"] += 1
        except Exception as error:
            if not isinstance(error, mbench.MbenchError) or "MemoryError" in str(error):
                error.add_note(f"Round {number}, {path}: {content[:1500]!r}")
                raise
            outcomes["refused"] += 1
        path.write_bytes(originals[path])
    print(json.dumps(outcomes))


if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ |= {"MBENCH_HOME": "home", "MBENCH_CACHE": "cache"}
        fuzz(*sys.argv[1:])
