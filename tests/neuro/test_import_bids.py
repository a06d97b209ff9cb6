import csv
import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec
from nilearn.glm.first_level import compute_regressor
from nilearn.image import resample_img
from nilearn.maskers import NiftiLabelsMasker, NiftiMapsMasker

import mbench
from mbench.neuro.bids.runs import find_runs
from mbench.neuro.bids.series import atlas_for, for_each_run
from mbench.neuro.bids.settings import CONFOUNDS, Settings
from mbench.neuro.parcellation import Parcellation
from tests.support import bids
from tests.support.plugins import Hashed

CLEANING = {
    "smoothing_fwhm": 3,
    "detrend": True,
    "high_pass": 0.008,
    "standardize": "zscore_sample",
}
COARSE = from_matvec(np.eye(3) * 8, [-76, -110, -64]), (20, 24, 19)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return bids.write_dataset(tmp_path_factory.mktemp("bids"))


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "bids")


def imported(root, **settings):
    settings = {"atlas": root / "atlas.nii.gz"} | settings
    return mbench.load_assembly(mbench.import_bids(root, root / "data.nc", **settings))


def series(root, atlas):
    settings = Settings(atlas=str(atlas))
    runs, _ = find_runs(root, settings)
    return for_each_run(lambda _, own, __: own, runs[:1], atlas_for(runs[0], settings), settings)[
        0
    ][0]


def by_masker(masker, atlas, files):
    confounds = pd.read_csv(files["confounds"], sep="\t")[CONFOUNDS]
    return masker(atlas, t_r=1.5, **CLEANING).fit_transform(files["bold"], confounds=confounds)


def edit(path, change):
    bids.write_table(path, change(pd.read_csv(path, sep="\t")))


@pytest.mark.parametrize("sampling", ["avg", "last", "middle", "glm"])
def test_a_planted_signal_is_found_where_it_was_planted(sampling, root, cli):
    flags = ["--atlas", root / "atlas.nii.gz", "--sampling", sampling, "--simulated"]
    printed = cli("data", "import-bids", root, "--output", root / "data.nc", *flags).stdout
    assert "2 subjects, 4 runs, 48 texts, 96 trials, 8 regions [simulated]" in printed
    found = mbench.score(Hashed(), root / "data.nc", layers=[1])
    by_region = pd.Series(found.details["score"].mean("fold")[0], found.details["neuroid_id"])
    assert found.simulated
    assert set(by_region.nlargest(2).index) == {"2", "7"}
    assert by_region[["2", "7"]].min() > 0.6


def test_with_difumo_the_signal_is_found_by_map_and_by_term(real_data, tmp_path):
    maps = nib.load(real_data / "difumo_atlases/64/2mm/maps.nii.gz")
    names = pd.read_csv(real_data / "difumo_atlases/64/labels_64_dictionary.csv")["Difumo_names"]
    visual = np.flatnonzero(names.str.contains("alcarine"))
    gains = resample_img(
        maps.slicer[..., visual[0] : visual[-1] + 1], *COARSE, "linear"
    ).get_fdata()
    gains = gains[..., visual - visual[0]].sum(axis=3)
    bids.write_dataset(
        tmp_path,
        n_subjects=1,
        n_runs=6,
        n_trials=20,
        planted=3 * gains / gains.max(),
        affine=COARSE[0],
    )
    data = mbench.import_bids(tmp_path, tmp_path / "data.nc", atlas="difumo-64", simulated=True)

    expected = by_masker(NiftiMapsMasker, maps, bids.paths(tmp_path))
    np.testing.assert_allclose(series(tmp_path, "difumo-64"), expected, atol=2e-3)
    by_parcel = mbench.score(Hashed(), data).details["score"].sel(layer="1").mean("fold").values
    assert set(np.argsort(-by_parcel)[: len(visual)]) == set(visual)
    mask = bids.write_image(tmp_path / "mine.nii", gains > 0.3 * gains.max(), COARSE[0])
    mine, term, other = (
        mbench.score(Hashed(), f"{data.path}@{region}")
        for region in (mask, "visual cortex", "auditory")
    )
    assert mine.score > 0.4 > term.score > 0.1 > other.score
    assert mine.provenance["benchmark"]["name"].startswith(f"{data.path}@mine.nii#")


@pytest.mark.parametrize("soft", [False, True])
def test_series_equal_those_of_nilearns_masker(soft, root, monkeypatch):
    monkeypatch.setattr("mbench.runtime.parallel.CELLS_AT_ONCE", 10_000)
    labels = bids.OCTANTS.repeat(2, 0).repeat(2, 1).repeat(2, 2)[1:] * 10
    maps = np.random.default_rng(0).normal(size=(*labels.shape, 5)).clip(0)
    atlas = bids.write_image(
        root / "fine.nii",
        maps if soft else labels,
        from_matvec(np.diag([-1.4, 1.5, 1.5]), [8, -12, -12.1]),
    )
    expected = by_masker(NiftiMapsMasker if soft else NiftiLabelsMasker, atlas, bids.paths(root))
    np.testing.assert_allclose(series(root, atlas), expected, atol=2e-3)


@pytest.mark.parametrize("start", [0, 0.7])
def test_trials_are_read_between_volumes(start, root):
    files = bids.paths(root)
    files["sidecar"].write_text(json.dumps({"RepetitionTime": 1.5, "StartTime": start}))
    own, onsets = series(root, root / "atlas.nii.gz")[:, 0], 4.2 + 8.3 * np.arange(24)
    for sampling, delays in {
        "last": [9.5],
        "middle": [7.75],
        "avg": np.linspace(6, 9.5, 4),
    }.items():
        expected = np.interp(np.add.outer(onsets, delays), start + 1.5 * np.arange(len(own)), own)
        found = imported(root, sampling=sampling).values[:24, 0]
        np.testing.assert_allclose(np.diff(found), np.diff(expected.mean(axis=1)), atol=1e-5)


def test_the_glm_equals_one_full_regression_for_each_trial(root):
    files = bids.paths(root)
    events, bold = pd.read_csv(files["events"], sep="\t"), nib.load(files["bold"]).get_fdata()
    times, y = 1.5 * np.arange(bold.shape[3]), bold[bids.OCTANTS == 2].mean(axis=0)
    nuisance = [times**0, times, *pd.read_csv(files["confounds"], sep="\t")[CONFOUNDS].T.values]
    each = np.array(
        [compute_regressor([[o], [3.5], [1]], "spm", times)[0][:, 0] for o in events["onset"]]
    )
    each /= each.max(axis=1, keepdims=True)
    betas = [np.linalg.lstsq(np.transpose([x, each.sum(0) - x, *nuisance]), y)[0][0] for x in each]
    found = imported(root, sampling="glm", smoothing=0, high_pass=0).values[:24, 1]
    assert np.corrcoef(found, betas)[0, 1] > 0.9999


def test_an_interrupted_import_resumes_and_a_changed_image_is_read_again(root, monkeypatch):
    read, real = [], Parcellation.series

    def counting(self, bold, smoothing):
        read.append(bold)
        if len(read) == 3:
            raise KeyboardInterrupt
        return real(self, bold, smoothing)

    monkeypatch.setattr(Parcellation, "series", counting)
    with pytest.raises(KeyboardInterrupt):
        imported(root, workers=1)
    assert not (root / "data.nc").exists()
    resumed = imported(root)
    assert len(read) == 5
    shutil.copy(bids.paths(root, 2)["bold"], bids.paths(root)["bold"])
    assert not resumed.equals(imported(root))


def test_a_first_row_of_na_keeps_all_volumes_and_a_later_one_is_an_error(root):
    assert len(imported(root, confounds="csf,trans_x_derivative1")) == 96
    edit(bids.paths(root)["confounds"], lambda t: t.assign(csf=t["csf"].mask(t.index == 6)))
    with pytest.raises(
        mbench.MbenchError, match=r"run-1_desc-confounds_timeseries.tsv, column csf, row 7 "
    ):
        imported(root)


def test_each_odd_event_has_its_rule_and_is_reported(root):
    clean, path = imported(root), bids.paths(root)["events"]
    extra = pd.DataFrame({"onset": [900, 1], "duration": 2, "text": ["Too late.", None]})
    edit(path, lambda t: pd.concat([t, t[:1], extra]))
    assert (found := imported(root)).equals(clean)
    for rule in ("1 repeated row", "1 trial(s) are left out", "1 event(s) have no text"):
        assert rule in found.attrs["mbench_notes"]
    edit(path, lambda t: t.assign(duration=0))
    instants = [imported(root, sampling=sampling) for sampling in ("avg", "last", "glm")]
    np.testing.assert_allclose(*(np.diff(one[:24], axis=0) for one in instants[:2]), atol=1e-6)
    assert np.isfinite(instants[2]).all()
    assert "25 trial(s) have no duration" in str(mbench.score("length", root / "data.nc"))


@pytest.mark.parametrize(
    ("step", "unit", "sidecar", "outcome"),
    [
        (2000, "sec", 2.0, 2),
        (2000, "msec", None, 2),
        (2, "unknown", None, 2),
        (2000, "sec", None, "implausible repetition time, 2000"),
        (2, "sec", 2000, "bold.json gives an implausible"),
        (1, "unknown", None, "no repetition time"),
    ],
)
def test_the_repetition_time(step, unit, sidecar, outcome, root):
    files = bids.paths(root)
    bids.write_image(files["bold"], nib.load(files["bold"]).get_fdata(), step=step, unit=unit)
    files["sidecar"].unlink()
    if sidecar:
        (root / "task-read_bold.json").write_text(json.dumps({"RepetitionTime": sidecar}))
    if isinstance(outcome, str):
        with pytest.raises(mbench.MbenchError, match=outcome):
            imported(root)
    else:
        assert [run.t_r for run in find_runs(root, Settings())[0]] == [outcome, 1.5, 1.5, 1.5]


def test_a_region_that_resampling_loses_is_reported_and_names_stay_with_theirs(root):
    fine = 10 * bids.OCTANTS.repeat(3, 0).repeat(3, 1).repeat(3, 2)
    fine[0, 0, 0] = 15
    atlas = bids.write_image(root / "fine.nii.gz", fine, from_matvec(np.eye(3), [-13] * 3))
    index = np.unique(fine)[::-1]
    bids.write_table(
        root / "fine.tsv", pd.DataFrame({"index": index, "name": [f"r{n}" for n in index]})
    )
    found = imported(root, atlas=atlas).set_index(neuroid="neuroid_id")
    assert "1 region(s) have no data in any run: r15." in found.attrs["mbench_notes"]
    assert found.sel(neuroid="r15").isnull().all()
    np.testing.assert_allclose(found.sel(neuroid="r20"), imported(root)[:, 1], atol=1e-5)


def test_an_atlas_that_misses_the_image_is_an_error(root):
    for shift in (30, 500):
        atlas = bids.write_image(
            root / "far.nii", bids.OCTANTS, from_matvec(np.eye(3) * 3, [shift] * 3)
        )
        with pytest.raises(mbench.MbenchError, match="No region of the atlas far.nii has data"):
            imported(root, atlas=atlas)


def saved_as(table, form):
    text = table.to_csv(sep="\t", index=False)
    header, body = text.split("\n", 1)
    return {
        "plain": text,
        "semicolons": table.to_csv(sep=";", decimal=",", index=False),
        "marked": "\ufeff" + text.replace("\n", "\r\n"),
        "titled": f"Onset of each text\n\n{header.upper()}\n\t\t\n{body}\n\n",
    }[form]


@pytest.mark.parametrize("form", ["plain", "semicolons", "marked", "titled"])
def test_events_and_a_joined_table_as_people_save_them(form, root):
    clean, items = imported(root), pd.DataFrame({"item": range(48), "sentence": bids.texts(48)})
    (root / "items.csv").write_text(saved_as(items, form), newline="")
    for path in root.glob("sub-*/func/*_events.tsv"):
        events = pd.read_csv(path, sep="\t").merge(items, left_on="text", right_on="sentence")
        path.write_text(
            saved_as(events[["onset", "duration", "item"]].astype(float), form), newline=""
        )
    assert imported(root, stimuli=root / "items.csv").equals(clean)


def test_one_events_table_at_the_top_serves_every_subject(root):
    for run in (1, 2):
        bids.paths(root, 2, run)["events"].unlink()
        bids.paths(root, 1, run)["events"].rename(root / f"task-read_run-{run}_events.tsv")
    assert "contiguous blocks" in imported(root).attrs["mbench_notes"]


@pytest.mark.parametrize(
    ("file", "change", "settings", "message"),
    [
        ("events", lambda t: t.assign(onset=t["onset"] * 1000), {}, "in seconds"),
        (
            "events",
            lambda t: pd.concat(t.assign(trial_type=kind) for kind in "ab"),
            {},
            "several types of event",
        ),
        ("events", lambda t: t.assign(onset=4), {}, "different trials have one onset"),
        ("events", lambda t: t.assign(duration=-1), {}, "line 2: a trial needs an onset"),
        ("events", lambda t: t.assign(text="s1.wav"), {}, "holds numbers or file names"),
        ("events", lambda t: t.drop(columns="text"), {}, "there is no column named stimulus"),
        ("confounds", lambda t: t[1:], {}, "145 rows, but its run 146 volumes"),
        ("confounds", lambda t: t.drop(columns="csf"), {}, "named csf"),
        ("events", lambda t: t, {"subjects": "3"}, "No preprocessed image of subject 3"),
        ("events", lambda t: t, {"task": "rest"}, "Choose one task with --task, from: read"),
        ("events", lambda t: t, {"smooth": 2}, "Did you mean smoothing"),
        ("events", lambda t: t, {"atlas": "difumo-100"}, "There is no atlas"),
        ("events", lambda t: t, {"atlas": "difumo-128"}, "MBENCH_OFFLINE"),
    ],
)
def test_a_flaw_is_named_before_any_image_is_read(
    file, change, settings, message, root, monkeypatch
):
    monkeypatch.delattr(Parcellation, "series")
    edit(bids.paths(root)[file], change)
    with pytest.raises(mbench.MbenchError, match=message):
        imported(root, **settings)


def test_a_cut_image_is_named_and_another_file_is_not_overwritten(root):
    bold = bids.paths(root, 2)["bold"]
    bold.write_bytes(bold.read_bytes()[:50_000])
    with pytest.raises(mbench.MbenchError, match="Cannot read .*sub-02"):
        imported(root)
    (root / "data.nc").write_text("mine")
    with pytest.raises(mbench.MbenchError, match="is no earlier import"):
        imported(root)
    assert (root / "data.nc").read_text() == "mine"


def test_an_id_means_one_text_in_every_import(root):
    texts = [
        imported(root, **how).to_dataset()[["stimulus_id", "stimulus"]].to_pandas()
        for how in ({}, {"group": "blocks"})
    ]
    assert pd.concat(texts).groupby("stimulus_id")["stimulus"].nunique().max() == 1


@pytest.mark.parametrize("confounds", ["trans_x,trans_y", "none"])
def test_volumes_before_the_steady_state_never_reach_the_series(confounds, root):
    files, flags = bids.paths(root), {f"non_steady_state_outlier0{n}": n for n in (0, 1)}
    edit(
        files["confounds"], lambda t: t.assign(**{k: (t.index == n) * 1 for k, n in flags.items()})
    )
    steady, bold = imported(root, confounds=confounds), nib.load(files["bold"]).get_fdata()
    bold[..., :2] *= 50
    bids.write_image(files["bold"], bold, step=1.5)
    assert imported(root, confounds=confounds).equals(steady)
    assert "2 volume(s) before the steady state" in steady.attrs["mbench_notes"]
    assert confounds == "none" or mbench.score(Hashed(), steady, targets="2,7").score > 0.6


def test_slice_timing_that_no_sidecar_records_is_asked_about(root, cli):
    sidecars = list(root.rglob("*_desc-preproc_bold.json"))
    (root / "task-read_bold.json").write_text(json.dumps({"SliceTiming": [0, 0.7, 0.1, 1.4]}))
    command = [
        "data",
        "import-bids",
        root,
        "--output",
        root / "a.nc",
        "--atlas",
        root / "atlas.nii.gz",
    ]
    message = cli(*command, fails=True).stderr
    for start in ("0.7", "0"):
        assert f"mbench {' '.join(map(str, command))} --start-time {start}\n" in message
    told = {start: imported(root, start_time=start) for start in (0.7, 0)}
    for start, metadata in {0.7: {"StartTime": 0.7}, 0: {"SliceTimingCorrected": False}}.items():
        for path in sidecars:
            path.write_text(json.dumps({"RepetitionTime": 1.5, **metadata}))
        assert imported(root).equals(told[start])
    assert not told[0].equals(told[0.7])


def test_quotation_marks_in_events_are_read_as_written(root):
    path, said = bids.paths(root)["events"], ['"Go away," she said.', '"Never', 'again."']
    events = pd.read_csv(path, sep="\t")
    events.loc[:2, "text"] = said
    events.to_csv(path, sep="\t", index=False, quoting=csv.QUOTE_NONE)
    assert list(imported(root)["stimulus"].values[:3]) == said


@pytest.mark.parametrize("subjects", ["01", "01,02"])
def test_the_words_of_a_story_are_not_taken_for_trials(subjects, root):
    words = np.random.default_rng(0).choice(
        ["the", "a", *(f"w{'o' * n}rd" for n in range(30))], 300
    )
    for path in root.glob("sub-*/func/*_events.tsv"):
        bids.write_table(
            path, pd.DataFrame({"onset": 0.4 * np.arange(300), "duration": 0.3, "text": words})
        )
    with pytest.raises(mbench.MbenchError, match="single words of a running text"):
        imported(root, subjects=subjects)


def test_a_stray_spelling_in_one_run_is_the_same_text(root):
    clean = imported(root)
    edit(bids.paths(root)["events"], lambda t: t.assign(text=t["text"].str.replace(" ", "\xa0")))
    assert imported(root).equals(clean)
