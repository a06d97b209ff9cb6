import re

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn import datasets, surface

import mbench
from mbench.neuro.cortex import Cortex
from mbench.reports.export import public_results
from mbench.reports.paper.items import Item, runs_of
from tests.support import learnable
from tests.support.tiny_models import save, tiny

STUDY = """
models = ["./m"]
recipes = ["ethics+fmri"]
samplings = ["last"]
options = { epochs = 1, train = "train.csv" }
[[grid]]
benchmarks = ["ethics-cs.test-short", "koster-hale.all", "koster-hale.tom", "koster-hale.vision"]
[[grid]]
benchmarks = ["koster-hale.all"]
options = { level = "subject" }
"""


def test_an_empty_store_gives_the_commands_that_are_needed(cli, tmp_path):
    shown = cli("report", "--output", tmp_path / "out").stderr
    assert all(
        item in shown
        for item in ("Table 1", "Table 2", "Table 3", "Figure 3", "4 to 12", "13 to 20")
    )
    assert "mbench score --model" in (tmp_path / "out/index.html").read_text()


def test_a_study_gives_every_table_and_figure(planted, cli, tmp_path):
    save(tmp_path / "m", *tiny(corpus=(planted / "koster-hale/scenarios.csv").read_text()))
    learnable.sentences(100).to_csv(tmp_path / "train.csv")
    (tmp_path / "study.toml").write_text(STUDY)
    cli("study", tmp_path / "study.toml")
    cli("report", "--output", out := tmp_path / "out")
    figures = {
        "table1-figure1",
        "table3-figure2",
        "figure3",
        "figures4-11-1",
        "figure12",
        "figures13-20-1",
    }
    assert {p.stem for p in out.glob("*.png")} == {p.stem for p in out.glob("*.pdf")} == figures
    assert "m (simulated)" in (out / "table2.tex").read_text()
    assert (out / "index.html").read_text().count("data:image/png") == 6

    base = tmp_path / "m"
    (compared,) = mbench.compare(base, f"{base}-ft-ethics+fmri", "koster-hale.tom", sampling="last")
    tom = pd.read_csv(out / "figures13-20-1.csv", index_col="region").loc["tom"]
    assert tom["after"] - tom["before"] == pytest.approx(compared.difference)
    assert tom["corrected p"] == pytest.approx(min(1, 4 * compared.p_value))


def test_a_vertex_is_the_weighted_mean_of_its_soft_parcels(real_data):
    maps = nib.load(real_data / "difumo_atlases/64/2mm/maps.nii.gz", keep_file_open=True)
    values, meshes = np.random.default_rng(0).normal(size=64), datasets.load_fsaverage()
    pial, white = (meshes[kind].parts["left"] for kind in ("pial", "white_matter"))
    weights = maps.get_fdata(dtype="float32").clip(0)
    total, cover = (
        surface.vol_to_surf(nib.Nifti1Image(volume, maps.affine), pial, inner_mesh=white)
        for volume in (weights @ values, weights.sum(axis=-1))
    )
    found = Cortex(maps).project(values, "left")
    covered = np.isfinite(found) & (cover > 0)
    assert covered.mean() > 0.75  # not the medial wall
    assert np.corrcoef(found[covered], total[covered] / cover[covered])[0, 1] > 0.99


def test_folders_of_one_name_are_not_pooled(tmp_path):
    for seed in (0, 1):
        mbench.score(save(tmp_path / str(seed) / "final", *tiny(seed=seed)), "demo.tom")
    assert runs_of(public_results())["model"].nunique() == 2


def test_a_report_replaces_all_of_an_earlier_one_and_nothing_else(tmp_path, cli, monkeypatch):
    def report(*stems, fails=False):
        items = [Item(stem, stem, "", [{"n": len(stems)}]) for stem in stems]
        monkeypatch.setattr("mbench.reports.paper.report.MAKERS", [lambda _: items])
        cli("report", "--output", site, fails=fails)
        return sorted(path.name for path in site.iterdir())

    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text("mine")
    assert report("a", fails=True) == ["index.html"]
    (site / "index.html").rename(site / "a.pdf")
    assert report("a", "b") == ["a.csv", "a.pdf", "a.tex", "b.csv", "b.tex", "index.html"]
    (site / "a.tex").write_text("edited")
    assert len(report("a", fails=True)) == 6
    assert report("b") == ["a.pdf", "a.tex", "b.csv", "b.tex", "index.html"]
    assert [(site / name).read_text() for name in ("a.pdf", "a.tex")] == ["mine", "edited"]

    without_digests = re.sub(
        r'<meta name="file".*>|<!-- sha256.*', "", (site / "index.html").read_text()
    )
    (site / "index.html").write_text(without_digests)
    assert report("c") == ["a.pdf", "a.tex", "c.csv", "c.tex", "index.html"]
