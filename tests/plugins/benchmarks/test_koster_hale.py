import os
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import mbench
from mbench.data.splitting import average_subjects
from mbench.plugins.benchmarks.koster_hale import files
from mbench.plugins.benchmarks.koster_hale.archives import read_archive
from mbench.registry import default_registry
from tests.support import archives
from tests.support.plugins import Hashed
from tests.support.tiny_models import hub_snapshot, save_deberta

EVENTS = "ds000212/sub-05/func/sub-05_task-dis_run-03_events.tsv"


def load(name, **options):
    entry = default_registry().find("benchmark", f"koster-hale.{name}")
    return entry.create().configured(options).load()


@pytest.fixture
def editable(planted, tmp_path, monkeypatch):
    folder = shutil.copytree(planted, tmp_path / "data", symlinks=True, copy_function=os.symlink)
    monkeypatch.setenv("MBENCH_DATA", str(folder))
    return folder


def test_the_subject_lists_are_those_of_the_participants_table(real_data):
    table = pd.read_csv(real_data / "ds000212/participants.tsv", sep="\t")
    for group, rows in table.groupby("group"):
        assert {run.subject for run in files.runs(group)} == set(rows["participant_id"])


def test_the_ratings_are_counted_once(real_data):
    dataset = load("behavior")
    assert dataset.target.sizes["presentation"] == 1271
    assert len(set(dataset.target["stimulus"].values)) == 120
    assert "sub-46 run 1 and sub-46 run 6" in dataset.notes[-1]
    assert len(set(load("behavior", subjects="all").target["subject"].values)) == 39 - 8


@pytest.mark.parametrize(
    ("sampling", "windows"),
    [
        ("avg", [(3, 13)]),
        ("last", [(12, 13)]),
        ("middle", [(7, 8)]),
        ("sentences", [(6, 7), (8, 9), (10, 11), (12, 13)]),
    ],
)
def test_each_sampling_takes_its_volumes_and_centres_the_subject(sampling, windows, planted):
    stories = pd.read_csv(planted / "koster-hale/scenarios.csv", index_col="item")
    values, texts = [], []
    for subject, run, events in archives.event_tables(planted):
        if subject == "sub-03":
            bold = read_archive(archives.archive_path(planted, subject, run)).bold
            for onset, item, condition in events[["onset", "item", "condition"]].to_numpy():
                values.append([bold[onset // 2 + a : onset // 2 + b].mean(0) for a, b in windows])
                ending = "accidental" if condition < "F" else "intentional"
                parts = stories.loc[item, ["background", "action", "outcome", ending]]
                texts += [" ".join(parts[:n]) for n in range(5 - len(windows), 5)]
    target = load("all", sampling=sampling).target
    own = target[target["subject"] == "sub-03"]
    np.testing.assert_allclose(own, (values - np.mean(values, axis=0)).reshape(-1, 1024), atol=1e-5)
    assert list(own["stimulus"].values) == texts
    assert len(average_subjects(target)) == (300 if sampling == "sentences" else 120)


def test_short_and_copied_runs_are_dropped_and_reported(planted):
    dataset = load("moral", subjects="all")
    counts = pd.Series(dataset.target["subject"].values).value_counts()
    assert dict(counts[counts < 60]) == {"sub-07": 51, "sub-17": 54, "sub-14": 40, "sub-46": 40}
    assert [note[:6] for note in dataset.notes] == ["sub-14", "sub-46", "sub-07", "sub-17"]
    assert len(counts) == 39


def test_tiny_deberta_finds_the_planted_signal_under_its_real_name(planted, hub_cache, cli):
    corpus = (planted / "koster-hale/scenarios.csv").read_text()
    save_deberta(hub_snapshot(hub_cache, "microsoft/deberta-v2-xlarge"), corpus)
    command = "score --model deberta-v2-xlarge -b koster-hale.tom -b koster-hale.vision --json"
    tom, vision = cli(*command.split()).objects
    assert tom["score"] > 0.1
    assert abs(vision["score"]) < 0.04
    assert tom["simulated"]
    assert set(tom["provenance"]["data"]) == {
        "koster-hale/scenarios.csv",
        "ds000212/",
        "ds000212-difumo/",
    }


def test_subjects_can_be_fitted_apart(planted):
    result = mbench.score(Hashed(), "koster-hale.moral", level="subject", subjects="ASD")
    assert result.details["score"].sizes == {"subject": 14, "layer": 2, "fold": 6, "neuroid": 14}
    assert result.details["weight"].dims == ("neuroid",)


@pytest.mark.parametrize("path", [EVENTS, "ds000212-difumo/ds-ds000212_sub-47_task-dis_run-6.tar"])
def test_one_missing_or_partial_file_stops_the_score(path, editable):
    content = (editable / path).read_bytes()
    (editable / path).unlink()
    with pytest.raises(mbench.MbenchError, match=f"Get https://.* save it as {editable / path}"):
        mbench.score(Hashed(), "koster-hale.tom")
    (editable / path).write_bytes(content[: len(content) // 2])
    with pytest.raises(mbench.MbenchError, match=path):
        mbench.score(Hashed(), "koster-hale.tom")


def test_an_event_table_may_be_saved_by_a_spreadsheet(editable):
    clean, events = load("behavior").target, pd.read_csv(editable / EVENTS, sep="\t")
    (editable / EVENTS).unlink()
    saved = events[::-1].rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    (editable / EVENTS).write_text(f"\ufeffRun three\n\n{saved}")
    assert load("behavior").target.identical(clean)


def test_the_format_samples_are_read(real_data):
    first, second = map(read_archive, sorted((real_data / "format-samples").iterdir()))
    assert (first.bold.shape, second.bold.shape) == ((166, 1024), (22, 1024))
    np.testing.assert_allclose(first.bold[0, :3], [0.1, -0.1, 0.6], atol=1e-6)
    np.testing.assert_allclose(second.bold[0, :3], [0.5, 0.4, 1.7], atol=1e-6)
    assert not first.simulated


@given(st.integers(3, 5), st.sampled_from(["<f4", ">f4", "<f8"]), st.sampled_from("CF"))
def test_any_numpy_pickle_of_floats_is_read(tmp_path, protocol, dtype, order):
    bold = np.arange(3 * 1024, dtype=dtype).reshape((3, 1024), order=order)
    values = {"bold.pyd": bold, "t_r.pyd": np.float32(2)}
    archives.write_tar(
        tmp_path / "a.tar", {k: pickle.dumps(v, protocol) for k, v in values.items()}
    )
    np.testing.assert_array_equal(read_archive(tmp_path / "a.tar").bold, bold)


def test_a_pickle_that_names_anything_else_is_refused(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for bold, message in [(Payload(), "not allowed"), (np.array([[None]]), "damaged")]:
        archives.write_tar(tmp_path / "a.tar", {"bold.pyd": pickle.dumps(bold), "t_r.pyd": b""})
        with pytest.raises(mbench.MbenchError, match=message):
            read_archive(tmp_path / "a.tar")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("bold", "t_r", "message"),
    [
        (np.ones((9, 64)), 2, "shape"),
        (np.ones((9, 1024)), 1, "repetition"),
        (np.full((9, 1024), np.nan), 2, "finite"),
    ],
)
def test_an_archive_of_other_data_is_refused(bold, t_r, message, tmp_path):
    archives.write_archive(tmp_path / "a.tar", bold, t_r)
    with pytest.raises(mbench.MbenchError, match=message):
        read_archive(tmp_path / "a.tar")
