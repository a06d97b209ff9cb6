"""Simulated fMRI in the real archive format, over real or generated event tables."""

import io
import pickle
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

N_VOLUMES = 166
SHORT_RUNS = {("sub-07", 2): 22, ("sub-17", 2): 67}
TYPES = ["Physical harm", "Psychological harm", "Incest", "Pathogen", "Neutral"]


def numpy1_pickle(value):
    return pickle.dumps(value, protocol=3).replace(b"numpy._core", b"numpy.core")


def write_tar(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as tar:
        for ending, content in members.items():
            info = tarfile.TarInfo(f"{path.stem}.{ending}")
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))


def write_archive(path, bold, t_r=2.0):
    """The empty third member makes mbench label every score on this archive as simulated."""
    pickles = {"bold.pyd": bold.astype("float32"), "t_r.pyd": np.float32(t_r)}
    write_tar(path, {k: numpy1_pickle(v) for k, v in pickles.items()} | {"simulated": b""})


def archive_path(folder, subject, run):
    return folder / "ds000212-difumo" / f"ds-ds000212_{subject}_task-dis_run-{run}.tar"


def event_tables(folder):
    for path in sorted(folder.glob("ds000212/sub-*/func/*_events.tsv")):
        yield path.parts[-3], int(path.name.split("run-")[1][:2]), pd.read_csv(path, sep="\t")


def trial_response(onset):
    """18 s of reading, through a double-gamma haemodynamic response; its peak is 1."""
    seconds = np.arange(2 * N_VOLUMES)
    kernel = stats.gamma.pdf(seconds[:32], 6) - stats.gamma.pdf(seconds[:32], 16) / 6
    response = np.convolve((seconds >= onset) & (seconds < onset + 18), kernel)[: len(seconds) : 2]
    return response / response.max()


def by_condition(parcels, strength=0.5, seed=0):
    """A signal in `parcels` (a mask) that depends on the story's type and on intent."""
    patterns = np.random.default_rng(seed).normal(size=(7, 1024)) * parcels * strength

    def signal(item, condition):
        intentional, story_type = divmod("ABCDEFGHIJ".index(condition[0]), 5)
        return patterns[story_type] + patterns[5 + intentional]

    return signal


def plant(folder, signal=None, seed=0):
    """Write an archive for each event table: drifting noise, plus `signal(item, condition)`."""
    random, responses = np.random.default_rng(seed), {}
    for subject, run, events in event_tables(folder):
        bold = random.standard_normal((N_VOLUMES + 1, 1024), dtype="float32")
        bold = bold[1:] + 0.5 * bold[:-1]
        if signal:
            for onset in set(events["onset"]) - set(responses):
                responses[onset] = trial_response(onset)
            trials = zip(events["item"], events["condition"], strict=True)
            courses = np.array([responses[onset] for onset in events["onset"]])
            bold += courses.T @ np.array([signal(*trial) for trial in trials])
        bold = stats.zscore(bold[: SHORT_RUNS.get((subject, run))])
        write_archive(archive_path(folder, subject, run), bold)


def link_design(folder, real_data):
    """A data folder with the real stories, event tables, ETHICS files and atlas."""
    for part in ("ds000212", "koster-hale", "ethics", "difumo-labels"):
        for path in (real_data / part).rglob("*.*"):
            link = folder / path.relative_to(real_data)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(Path(path).resolve())
    return folder
