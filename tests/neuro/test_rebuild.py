import shutil

import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec
from nilearn.maskers import NiftiLabelsMasker

import mbench
from mbench.neuro.bids.settings import CONFOUNDS
from mbench.plugins.benchmarks.koster_hale import files
from mbench.plugins.benchmarks.koster_hale.archives import read_archive
from tests.support import archives, bids

AFFINE = from_matvec(np.eye(3) * 8, [0, 0, 0])


def test_the_preset_gives_archives_that_the_benchmark_reads(planted, tmp_path, monkeypatch, cli):
    monkeypatch.setitem(files.SUBJECTS, "NT", (3, 7))
    root, data, random = tmp_path / "ds000212", tmp_path / "data", np.random.default_rng(0)
    for run in files.runs("NT"):
        series = read_archive(planted / run.archive.path).bold
        own = bids.paths(root, int(run.subject[4:]), run.number, task="dis")
        events = pd.read_csv(planted / run.events.path, sep="\t")
        confounds = random.normal(size=(len(series), 9))
        bids.write_run(own, events, 100 + series.T.reshape(16, 8, 8, -1), 2, confounds, AFFINE)
    atlas = bids.write_image(
        data / "difumo-labels/DiFuMo1024.nii.gz", np.arange(1, 1025).reshape(16, 8, 8), AFFINE
    )
    shutil.copytree(planted / "koster-hale", data / "koster-hale")
    monkeypatch.setenv("MBENCH_DATA", str(data))

    printed = cli(
        "data", "import-bids", root, "--preset", "koster-hale", "--output", data, "--simulated"
    )
    assert "2 subjects, 12 runs [simulated]" in printed.stdout
    masker = NiftiLabelsMasker(
        atlas, smoothing_fwhm=3, detrend=True, high_pass=0.008, t_r=2, standardize="zscore_sample"
    )
    expected = masker.fit_transform(
        own["bold"], confounds=pd.DataFrame(confounds, columns=CONFOUNDS)
    )
    np.testing.assert_allclose(read_archive(data / run.archive.path).bold, expected, atol=2e-3)
    tom, vision = (mbench.score("design", f"koster-hale.{region}") for region in ("tom", "vision"))
    assert tom.simulated and "rebuilt from fMRIPrep's output" in str(tom)
    assert tom.score > 0.2 > 0.05 > abs(vision.score)

    archives.write_archive(data / run.archive.path, expected)
    with pytest.raises(mbench.MbenchError, match="several kinds: .*sub-07 run 6 is published"):
        mbench.score("design", "koster-hale.tom")
    with pytest.raises(mbench.MbenchError, match="is a published archive"):
        mbench.import_bids(root, data, preset="koster-hale")
    with pytest.raises(mbench.MbenchError, match="Leave out smoothing"):
        mbench.import_bids(root, data, preset="koster-hale", smoothing=6)
