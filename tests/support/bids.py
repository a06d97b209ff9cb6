"""Simulated BIDS data sets with fMRIPrep derivatives."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import from_matvec
from scipy import signal, stats

from mbench.neuro.bids.settings import CONFOUNDS
from tests.support.plugins import features_of

SPACE = "MNI152NLin2009cAsym"
AFFINE = from_matvec(np.eye(3) * 3, [-12, -12, -12])
SHAPE = (8, 8, 8)
OCTANTS = 1 + np.tensordot([4, 2, 1], np.indices(SHAPE) // 4, 1)


def write_image(path, values, affine=AFFINE, step=None, unit="sec"):
    image = nib.Nifti1Image(np.asarray(values, np.float32), affine)
    if step:
        image.header["pixdim"][4] = step
        image.header.set_xyzt_units("mm", unit)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def paths(root, subject=1, run=1, task="read"):
    """As fMRIPrep 20.2 names them, with the run's leading zero dropped."""
    name, func = f"sub-{subject:02d}_task-{task}", f"sub-{subject:02d}/func"
    derived = root / "derivatives/fmriprep" / func
    bold = f"{name}_run-{run}_space-{SPACE}_desc-preproc_bold"
    return {
        "events": root / func / f"{name}_run-{run:02d}_events.tsv",
        "bold": derived / f"{bold}.nii.gz",
        "sidecar": derived / f"{bold}.json",
        "confounds": derived / f"{name}_run-{run}_desc-confounds_timeseries.tsv",
    }


def write_table(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, sep="\t", index=False, na_rep="n/a")


def write_run(files, events, bold, t_r, confounds, affine=AFFINE):
    write_table(files["events"], events)
    write_image(files["bold"], bold, affine, t_r)
    files["sidecar"].write_text(json.dumps({"RepetitionTime": t_r}))
    table = pd.DataFrame(confounds, columns=CONFOUNDS)
    write_table(files["confounds"], table.assign(trans_x_derivative1=table["trans_x"].diff()))


def courses(events, times):
    """(volumes, trials), through a double-gamma haemodynamic response."""

    def integral(seconds):
        return stats.gamma.cdf(seconds, 6) - stats.gamma.cdf(seconds, 16) / 6

    since = times[:, None] - events["onset"].to_numpy()
    return integral(since) - integral(since - events["duration"].to_numpy())


def slow_noise(random, shape, t_r, seconds=20):
    """Autocorrelated along the last axis, with a deviation of 1."""
    kept = np.exp(-t_r / seconds)
    return signal.lfilter([(1 - kept**2) ** 0.5], [1, -kept], random.standard_normal(shape))


def texts(n):
    return [f"Sentence number {row}, said plainly." for row in range(n)]


def write_dataset(
    root,
    *,
    n_subjects=2,
    n_runs=2,
    n_trials=24,
    t_r=1.5,
    shuffled=True,
    planted=None,
    affine=AFFINE,
    every=8.3,
):
    """Every subject reads every text. `planted` is each voxel's gain for a feature of `Hashed`."""
    random = np.random.default_rng(0)
    planted = (
        np.isin(OCTANTS, [2, 7]) * np.where(OCTANTS == 2, 1, -1) if planted is None else planted
    )
    times = t_r * np.arange((n_trials * every + 20) // t_r)
    for subject in range(1, n_subjects + 1):
        order = (random.permutation if shuffled else np.array)(texts(n_runs * n_trials))
        for run, own in enumerate(np.split(order, n_runs), 1):
            events = pd.DataFrame(
                {
                    "onset": (4.2 + every * np.arange(n_trials)).round(2),
                    "duration": 3.5,
                    "text": own,
                }
            )
            response = courses(events, times) @ features_of(own)[:, 0]
            confounds = random.normal(size=(len(times), len(CONFOUNDS)))
            bold = 100 + planted[..., None] * response + 3 * confounds[:, 0]
            bold += slow_noise(random, bold.shape, t_r)
            write_run(paths(root, subject, run), events, bold, t_r, confounds, affine)
    write_image(root / "atlas.nii.gz", OCTANTS)
    return root
