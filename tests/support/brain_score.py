"""Simulated stand-ins for Brain-Score's assemblies, shaped as its own tests assert."""

import hashlib

import numpy as np
import pandas as pd
import xarray as xr

import mbench
from mbench.plugins.benchmarks.stories import brain_score
from tests.support.plugins import features_of
from tests.support.stories import VOCABULARY

STORIES = [
    "Aqua",
    "Boar",
    "Elvis",
    "HighSchool",
    "KingOfBirds",
    "MatchstickSeller",
    "MrSticky",
    "Tulips",
]


def _texts(n, n_words, seed):
    words = np.random.default_rng(seed).choice(VOCABULARY, (n, n_words))
    return pd.Series(map(" ".join, words))


def _assembly(rows, neuroids):
    """The responses follow each text's last word."""
    random, rows, neuroids = np.random.default_rng(0), pd.DataFrame(rows), pd.DataFrame(neuroids)
    last = features_of([text.split()[-1] for text in rows["stimulus"]], 6)
    values = last @ random.normal(size=(6, len(neuroids))) + random.normal(
        size=(len(rows), len(neuroids))
    )
    tables = {"presentation": rows, "neuroid": neuroids}
    coords = {k: (dim, v.to_numpy()) for dim, table in tables.items() for k, v in table.items()}
    return xr.DataArray(values, coords, tuple(tables))


def pereira(n_voxels=13_553):
    sizes = {"243sentences": [4] * 27 + [3] * 45, "384sentences": [4] * 96}
    rows = pd.DataFrame(
        (
            name,
            passage + 1,
            f"{name[:3]}passage{passage}",
            f"{name}.topic{passage * 24 // len(own)}",
        )
        for name, own in sizes.items()
        for passage in np.repeat(range(len(own)), own)
    ).set_axis(["experiment", "passage_index", "passage_label", "story"], axis=1)
    rows["stimulus_num"] = rows.groupby("experiment").cumcount()
    rows["stimulus_id"] = rows["experiment"] + "." + rows["stimulus_num"].astype(str)
    rows["stimulus"] = rows["sentence"] = _texts(627, 7, 0).str.capitalize()
    subjects = np.arange(n_voxels) % 10
    ids = [f"{subject:03}.{voxel}" for voxel, subject in enumerate(subjects)]
    assembly = _assembly(rows, {"neuroid_id": ids, "subject": [name[:3] for name in ids]})
    assembly[:243, subjects < 4] = np.nan  # not everyone did both experiments
    return assembly


def blank():
    """The texts end in spaces, and the rows are sorted by their ids as strings."""
    rows = pd.DataFrame(
        {"story": np.sort(np.resize(STORIES, 1317)), "stimulus": _texts(1317, 5, 1) + " "}
    )
    sentences, parts = np.divmod(rows.groupby("story").cumcount(), 4)
    rows = rows.assign(sentence_number_in_story=sentences, part_number_in_sentence=parts)
    rows["stimulus_id"] = [
        f"{a}.{b}.{c}" for a, b, c in zip(rows["story"], sentences, parts, strict=True)
    ]
    areas = pd.MultiIndex.from_product(
        [[f"{n:02}_area" for n in range(1, 13)], ["061", "085", "088", "090", "098"]],
        names=["fROI_area", "subject_id"],
    ).to_frame(index=False)
    ids = areas["subject_id"] + "." + areas["fROI_area"]
    return _assembly(rows.sort_values("stimulus_id"), areas.assign(neuroid_id=ids))


def fedorenko():
    words, (sentences, places) = _texts(416, 1, 2), np.divmod(range(416), 8)
    rows = {"stimulus_id": range(416), "stimulus": words, "word": words}
    subjects = np.repeat(range(1, 6), [47, 8, 9, 15, 18])
    neuroids = {"electrode": range(97), "neuroid_id": range(97), "subject_UID": subjects}
    return _assembly(rows | {"word_num": places, "sentence_id": sentences}, neuroids)


def tuckute():
    rows = {
        "stimulus_id": [f"B.{n}" for n in range(1000)],
        "stimulus": _texts(1000, 6, 3),
        "cond": "B",
    }
    return _assembly(rows, {"neuroid_id": [1], "roi": ["lang_LH_netw"]})


def install(name, assembly, folder, monkeypatch):
    """In place of the published file, and of its digest."""
    published, *rest = brain_score.BENCHMARKS[name]
    mbench.save_assembly(assembly, path := folder / "brain-score" / published.file)
    own = published._replace(sha1=hashlib.sha1(path.read_bytes()).hexdigest())
    monkeypatch.setitem(brain_score.BENCHMARKS, name, (own, *rest))
    monkeypatch.setenv("MBENCH_DATA", str(folder))
    return path
