import io

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.image import resample_to_img
from scipy import sparse, stats

from mbench.neuro.atlas import difumo_labels, parcel_shares, winner_take_all
from mbench.neuro.literature import associated
from mbench.neuro.regions import TABLE


def test_the_command_rebuilds_the_shipped_table(real_data, cli):
    rebuilt = pd.read_csv(io.StringIO(cli("data", "regions").stdout))
    pd.testing.assert_frame_equal(rebuilt, pd.read_csv(TABLE))
    assert list((rebuilt > 0).sum()) == [1024, 105, 14, 98, 69]


@pytest.mark.parametrize(
    ("region", "pattern"), [("tom", "theory_mind*"), ("language", "language*")]
)
def test_regions_agree_with_neurosynths_own_maps(region, pattern, real_data):
    labels = difumo_labels()
    theirs = resample_to_img(next((real_data / "neurosynth/maps").glob(pattern)), labels, "nearest")
    shares = parcel_shares(labels, theirs.get_fdata() > 0)
    assert np.corrcoef(shares, pd.read_csv(TABLE)[region])[0, 1] > 0.9


def test_the_association_test_agrees_with_scipy():
    random = np.random.default_rng(0)
    uses = random.random(400) < 0.3
    active = random.random((400, 60)) < 0.3 + np.outer(uses, np.linspace(-0.3, 0.4, 60))
    tests = [stats.chi2_contingency(pd.crosstab(uses, v), correction=False) for v in active.T]
    significant = stats.false_discovery_control([test.pvalue for test in tests]) <= 0.01
    expected = significant & (active[uses].mean(axis=0) > active[~uses].mean(axis=0))
    assert 0 < expected.sum() < significant.sum()
    np.testing.assert_array_equal(associated(sparse.csr_array(active), uses), expected)


def test_labels_are_the_strongest_soft_map():
    maps = np.random.default_rng(0).normal(size=(4, 5, 6, 3)).clip(0)
    labels = winner_take_all(nib.Nifti1Image(maps, np.eye(4))).get_fdata()
    np.testing.assert_array_equal(labels, np.where(maps.any(axis=3), maps.argmax(axis=3) + 1, 0))
