import json
import math
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import example, given, strategies as st

import mbench
from mbench.store import digests, results
from mbench.store.files import atomic_file, file_name

DETAILS = xr.Dataset({"score": (("layer", "fold"), [[0.25, 0.75]])}, {"layer": ["1"]})


def make_score(**fields):
    usual = {"model": "m", "benchmark": "b", "metric": "x", "protocol": "standard", "score": 0.5}
    usual |= {"layers": {"1": 0.5}, "scored_layers": ["1"], "n_stimuli": 20, "simulated": False}
    stored = json.loads(
        Path(__file__).with_name("format-1").joinpath("results/result.json").read_text()
    )
    return mbench.Score(**usual | fields, provenance=stored["provenance"])


@given(st.lists(st.text("018bé .-", min_size=1).filter(str.strip), min_size=1, unique=True))
@example(["018", "18"])
@example(["018", "18", "018b"])
def test_ids_survive_netcdf(tmp_path, ids):
    rows = {"stimulus_id": ids, "stimulus": ids}
    assembly = mbench.make_responses(np.ones((len(ids), 1)), rows, {"neuroid_id": ["007"]})
    mbench.save_assembly(assembly, tmp_path / "a.nc")
    loaded = mbench.load_assembly(tmp_path / "a.nc")
    assert list(loaded["stimulus_id"].values) == ids
    assert loaded.name == "data"
    xr.testing.assert_equal(loaded, assembly)


def test_a_multiindex_is_saved_without_loss(tmp_path):
    coords = {
        "stimulus_id": ("presentation", ["018", "18"]),
        "passage": ("presentation", [4, 2]),
        "neuroid_id": ("neuroid", ["a"]),
        "roi": ("neuroid", ["IFG"]),
    }
    flat = xr.DataArray([[1.5], [2.5]], coords, ("presentation", "neuroid"), attrs={"lab": "x"})
    stacked = flat.set_index(presentation=["stimulus_id", "passage"], neuroid=["neuroid_id", "roi"])
    mbench.save_assembly(stacked, tmp_path / "a.nc")
    xr.testing.assert_identical(mbench.load_assembly(tmp_path / "a.nc"), flat.rename("data"))


@given(st.lists(st.text(), unique=True))
@example(["org/m:v1", "org_m_v1", "CON", "M", "m", "..", "x" * 999])
def test_file_names_are_distinct_and_legal_everywhere(names):
    made = [file_name(name) for name in names]
    assert len({name.lower() for name in made}) == len(names)
    assert all(re.fullmatch(r"[a-z0-9-]{12,60}", name) for name in made)


def test_every_figure_survives_the_store_as_strict_json():
    score = make_score(ci=(0.4, 0.6), ceiling=0.8, normalized=0.625, p_value=math.nan)
    results.save(score, DETAILS, None, "key")
    found = results.find("m", "key")
    exported = json.loads(found.to_json(), parse_constant=pytest.fail)
    assert [exported[k] for k in ("score", "ci", "ceiling", "p_value")] == [
        0.5,
        [0.4, 0.6],
        0.8,
        None,
    ]
    xr.testing.assert_equal(found.details, DETAILS)


def test_the_newest_sound_result_is_found_and_none_is_deleted(tmp_path, caplog):
    for value in (0.1, 0.2, 0.3):
        results.save(make_score(score=value), DETAILS, None, "key")
    stored = sorted((tmp_path / "home").rglob("*.json"))
    stored[-1].write_text(stored[-1].read_text()[:50])
    assert results.find("m", "key").score == 0.2
    assert "is damaged" in caplog.text
    assert all(path.exists() for path in stored)


def test_writers_may_share_a_file(tmp_path):
    def write(byte):
        with atomic_file(tmp_path / "out/file") as file:
            file.write(bytes([byte]) * 99_999)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(16)))
    (path,) = (tmp_path / "out").iterdir()
    assert len(set(path.read_bytes())) == 1


def test_a_remembered_digest_is_dropped_when_the_file_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_SECONDS", 0)
    path = tmp_path / "weights"
    path.write_bytes(b"a" * 2**19)
    first, stat = digests.file_digest(path), path.stat()
    assert digests.file_digest(path) == first
    while path.stat().st_ctime_ns == stat.st_ctime_ns:
        path.write_bytes(b"b" * 2**19)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert digests.file_digest(path) != first
