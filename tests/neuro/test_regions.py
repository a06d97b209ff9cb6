import io

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import mbench
from mbench.neuro.atlas import AtlasFile, difumo, winner_take_all
from mbench.neuro.literature import associated
from mbench.neuro.masks import parcel_shares, read_mask
from mbench.neuro.regions import TABLE


def test_the_command_rebuilds_the_shipped_table(real_data, cli):
    rebuilt = pd.read_csv(io.StringIO(cli("data", "regions").stdout))
    pd.testing.assert_frame_equal(rebuilt, pd.read_csv(TABLE))
    assert list((rebuilt > 0).sum()) == [1024, 105, 14, 98, 69]


@pytest.mark.parametrize(
    ("region", "pattern"), [("tom", "theory_mind*"), ("language", "language*")]
)
def test_regions_agree_with_neurosynths_own_maps(region, pattern, real_data):
    labels = difumo().labels
    theirs = read_mask(next((real_data / "neurosynth/maps").glob(pattern)), labels)
    shares = parcel_shares(labels, theirs)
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


def test_roi_lists_draws_and_saves_a_terms_region(real_data, cli, tmp_path):
    printed = cli("roi", "Theory", "of", "Mind", "--output", tmp_path).stdout
    assert "105 parcel(s)" in printed and "--benchmark 'koster-hale@Theory of Mind'" in printed
    assert (tmp_path / "Theory-of-Mind-region.png").read_bytes().startswith(b"\x89PNG")
    again = mbench.roi(tmp_path / "Theory-of-Mind-region.nii.gz", tmp_path).parcels
    shipped = pd.read_csv(TABLE, index_col="parcel")["tom"]
    np.testing.assert_allclose(again["weight"], shipped[again["parcel"]], atol=1e-5)
    assert "nsula" in " ".join(mbench.roi("pain", tmp_path).parcels["name"][:15])


def test_an_unknown_term_gets_the_nearest_ones(real_data, cli):
    assert "nearest terms are: empathy" in cli("roi", "empaty", fails=True).stderr


def test_a_map_is_a_region_of_koster_hale(planted, real_data_folder, tmp_path):
    own = next((real_data_folder / "neurosynth/maps").glob("theory_mind*"))
    by_map, built_in = (
        mbench.score("design", name) for name in (f"koster-hale@{own}", "koster-hale.tom")
    )
    assert by_map.score == pytest.approx(built_in.score, abs=0.1)
    assert by_map.controls.keys() == built_in.controls.keys()
    assert {result.benchmark.partition("#")[0] for result in mbench.leaderboard().results} == {
        "koster-hale.tom",
        f"koster-hale.all@{own.name}",
    }


def test_a_region_is_scored_again_when_the_atlas_changes(planted, tmp_path, monkeypatch):
    name = f"koster-hale@{tmp_path / 'mask.nii'}"
    labels = difumo().labels
    parcels = np.asarray(labels.dataobj)
    nib.Nifti1Image((parcels == 5).astype("uint8"), labels.affine).to_filename(
        tmp_path / "mask.nii"
    )
    before = mbench.score("design", name, subjects="ASD")
    nib.Nifti1Image(parcels + (parcels == 5), labels.affine).to_filename(tmp_path / "atlas.nii")
    monkeypatch.setattr("mbench.neuro.atlas.difumo", lambda: AtlasFile(tmp_path / "atlas.nii"))
    assert mbench.score("design", name, subjects="ASD").score != before.score


def test_a_statistical_map_needs_a_threshold(real_data, tmp_path):
    labels = difumo().labels
    values = np.random.default_rng(0).normal(size=labels.shape) + 9 * (labels.get_fdata() == 5)
    nib.Nifti1Image(values, labels.affine).to_filename(tmp_path / "z.nii")
    with pytest.raises(mbench.MbenchError, match="needs a threshold"):
        mbench.roi(tmp_path / "z.nii", tmp_path)
    assert list(mbench.roi(tmp_path / "z.nii", tmp_path, threshold=4).parcels["parcel"]) == [5]
    with pytest.raises(mbench.MbenchError, match="a tenth of no parcel"):
        mbench.roi(tmp_path / "z.nii", tmp_path, threshold=40)
