"""Importing and scoring simulated data at a usual size, at ten times that, and at the largest."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import from_matvec
from nilearn.image import resample_img

import mbench
from speed.inputs import real_data, short_sentences
from speed.measure import measure, report
from tests.support import bids

GRID = from_matvec(np.eye(3) * 3, [-96, -132, -78]), (65, 77, 65)  # MNI152NLin2009cAsym at 3 mm
WIDTH = 768
BY_NILEARN = """
import sys, pandas as pd
from pathlib import Path
from nilearn import maskers
from mbench.neuro.bids.settings import CONFOUNDS
masker = getattr(maskers, sys.argv[1])(
    sys.argv[2], smoothing_fwhm=3, detrend=True, high_pass=0.008, t_r=2,
    standardize="zscore_sample", reports=False,
)
runs = sorted(Path(sys.argv[3]).rglob("*_bold.nii.gz"))
masker.fit(runs[0])
for bold, table in zip(runs, sorted(Path(sys.argv[3]).rglob("*_timeseries.tsv"))):
    masker.transform(bold, confounds=pd.read_csv(table, sep="\\t")[CONFOUNDS])
"""


def write_runs(root: Path, n_subjects: int, n_runs: int, n_volumes: int) -> Path:
    """Every run has the same noise, in a file that differs by its gzip header."""
    random, n_trials = np.random.default_rng(0), n_volumes // 16
    brain = resample_img(real_data() / "difumo-labels/DiFuMo1024.nii.gz", *GRID, "nearest")
    inside = brain.get_fdata() > 0
    values = np.zeros((*GRID[1], n_volumes), np.float32, "F")
    values[inside] = random.integers(900, 1100, (inside.sum(), n_volumes), np.int16)
    root.mkdir()
    nib.Nifti1Image(values, GRID[0]).to_filename(root / "noise.nii.gz")
    content = (root / "noise.nii.gz").read_bytes()
    for subject in range(1, n_subjects + 1):
        for run, texts in enumerate(
            np.split(random.permutation(bids.texts(n_trials * n_runs)), n_runs), 1
        ):
            files = bids.paths(root, subject, run)
            events = pd.DataFrame(
                {"onset": 32 * np.arange(n_trials), "duration": 18, "text": texts}
            )
            bids.write_run(files, events, values[:1, :1, :1], 2, random.normal(size=(n_volumes, 9)))
            files["bold"].write_bytes(content[:4] + random.bytes(4) + content[8:])
    return root


def imports(scratch: Path) -> None:
    peers = {
        "difumo-1024": ("NiftiLabelsMasker", real_data() / "difumo-labels/DiFuMo1024.nii.gz"),
        "difumo-64": ("NiftiMapsMasker", real_data() / "difumo_atlases/64/2mm/maps.nii.gz"),
    }
    for n_subjects, n_runs, n_volumes in (1, 6, 166), (10, 6, 166), (1, 1, 1660):
        root = write_runs(scratch / f"{n_subjects}-{n_runs}", n_subjects, n_runs, n_volumes)
        print(f"Import of {n_subjects * n_runs} run(s) of {n_volumes:,} volumes at 3 mm")
        usual = (n_subjects, n_runs) == (1, 6)
        for atlas in peers if usual else ["difumo-1024"]:
            command = ["-m", "mbench", "data", "import-bids", root, "--atlas", atlas]
            command += ["--output", root / "data.nc", "--simulated"]
            report(f"  {atlas}", measure(*command, scratch=root))
            if n_subjects == 1:
                report(
                    "    nilearn's masker",
                    measure("-c", BY_NILEARN, *peers[atlas], root, scratch=root),
                )
        python = "import sys, mbench; mbench.import_bids(*sys.argv[1:], sampling='glm')"
        report(
            "  again from Python, with the GLM",
            measure("-c", python, root, root / "glm.nc", scratch=root),
        )


def time_score(scratch: Path, n_layers: int, n_stimuli: int, n_targets: int) -> None:
    """On real sentences, so that the tf-idf control has its full size."""
    texts, random = short_sentences(n_stimuli), np.random.default_rng(0)
    features = random.standard_normal((n_layers, n_stimuli, WIDTH), np.float32)
    values = random.standard_normal((n_stimuli, n_targets), np.float32)
    values += features[-1, :, :20] @ random.standard_normal((20, n_targets), np.float32) / 10
    model, data = scratch / "features.npz", scratch / "responses.nc"
    np.savez(model, stimulus=texts, activations=features)
    responses = mbench.make_responses(values, {"stimulus": texts}, {})
    mbench.save_assembly(responses.assign_attrs(simulated=1), data)
    del values, responses
    run = measure("-m", "mbench", "score", "-m", model, "-b", data, scratch=scratch)
    report(f"Score: {n_layers} layer(s), {n_stimuli:,} × {n_targets:,}", run)


def large(scratch: Path) -> None:
    for size in (1000, 1024), (10_000, 1024), (1000, 10_240):
        time_score(scratch, 13, *size)


def largest(scratch: Path) -> None:
    time_score(scratch, 1, 10_000, 50_000)
