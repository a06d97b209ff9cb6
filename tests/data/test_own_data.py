import numpy as np
import pandas as pd
import pytest
import xarray as xr

import mbench
from tests.support.plugins import Hashed, table

CLEAN = table().to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)


def score_text(tmp_path, content, name="data.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return mbench.score(Hashed(), tmp_path / name, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        table().to_csv(index=False, sep=";", decimal=","),
        table().to_csv(index=False, decimal=","),
        table().to_csv(index=False, sep="\t"),
        table().to_csv(),
        f"Text, rated by the class of 2020\n\n{HEADER.upper()}\n,,\n{BODY}\n\n",
        f"My study,,\n {HEADER.replace(',', ' , ')}\n{BODY}",
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("-", "−"),
        CLEAN + "A missed trial,,NA\n",
        table().assign(Trial_No=np.arange(48) % 8, n=range(1, 49), kind="a").to_csv(index=False),
    ],
)
def test_a_table_as_people_save_it_scores_as_the_clean_one(content, tmp_path):
    assert score_text(tmp_path, content).score == mbench.score(Hashed(), table()).score


def test_a_workbook_scores_as_the_clean_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"About": ["A pilot"]}).to_excel(book, sheet_name="Notes")
        table().to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
    found = mbench.score(Hashed(), tmp_path / "data.xlsx")
    assert found.score == mbench.score(Hashed(), table()).score


def test_the_result_says_what_was_taken_for_what(tmp_path):
    frame = table().assign(ID=range(48), run=2, kind="a")
    assert score_text(tmp_path, frame.to_csv()).notes == [
        "Text: text. Id: ID. Targets: left, right.",
        "Other columns: (column 1), run, kind.",
    ]


def test_options_override_the_choice_of_columns(tmp_path):
    content = table().rename(columns={"text": "Story", "left": "run"}).to_csv(index=False)
    found = score_text(tmp_path, content, text="story", targets="RUN")
    assert found.score == mbench.score(Hashed(), table()[["text", "left"]]).score


def test_another_encoding_is_asked_for(tmp_path):
    content = CLEAN.replace("plainly", "à l'aise")
    with pytest.raises(mbench.MbenchError, match="--option encoding="):
        score_text(tmp_path, content.encode("cp1252"))
    found = score_text(tmp_path, content.encode("cp1252"), encoding="cp1252")
    assert found.score == score_text(tmp_path, content).score


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2", "no column named stimulus or sentence or text"),
        (CLEAN + '"I knew,1,2\nSo,2,3\nNo.",3,4\n', "line 50: .*runs on to line 52"),
        (table().assign(left=["late", "late", 1.5] * 16).to_csv(), "'late' is not a number"),
        (HEADER, "no rows"),
        (CLEAN + "One more,0.5\n", "line 50: 2 cell"),
        (CLEAN + "One, more,0.5,1\n", "line 50: 4 cell"),
        (CLEAN + '"One more,0.5,1\n', "line 50"),
        (CLEAN + "One more,0.5x,1\n", "line 50, column left: '0.5x' is not a number"),
        (CLEAN + 'One more,"0,5",1\n', "line 50, column left: '0,5' is not a number"),
        (CLEAN + ",0.5,1\n", "text is empty on line 50"),
        (CLEAN.replace("right", "LEFT"), "several columns named left"),
        (CLEAN.replace("right", "sentence"), "could be sentence or text"),
        ("text;y\n" + "".join(f"t{n};{n + 1},{n:03d}\n" for n in range(30)), "decimal=comma"),
        (table().assign(id=["a", "a", *range(46)]).to_csv(index=False), "more than one text: a"),
        (table()[["text"]].assign(run=1).to_csv(index=False), "no column of numbers"),
        (CLEAN + "x" * 100_001 + ",1,2\n", "the limit is 100,000"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_flawed_table_gets_a_message_with_the_cause(content, message, tmp_path):
    with pytest.raises(mbench.MbenchError, match=message):
        score_text(tmp_path, content)


def test_ids_stay_as_written_and_other_columns_reach_the_model(tmp_path):
    ids = ["018", "18", "018b", "NA", *map(str, range(100, 144))]
    model = Hashed()
    table().assign(id=ids, kind="a").to_csv(tmp_path / "data.csv", index=False)
    mbench.score(model, tmp_path / "data.csv")
    assert sorted(model.shown[0]["stimulus_id"].values) == sorted(ids)
    assert set(model.shown[0]["kind"].values) == {"a"}


@pytest.fixture
def subjects():
    return [table(seed=0, noise=noise).assign(subject=f"s{noise}") for noise in (1, 2, 6)]


@pytest.mark.parametrize("numbered", [False, True])
def test_subjects_are_averaged_over_those_who_saw_each_text(subjects, numbered):
    rows = pd.concat([subjects[0], subjects[1][:30], subjects[2][10:]], ignore_index=True)
    means = rows.groupby("text")[["left", "right"]].mean()
    found = mbench.score(Hashed(), rows.assign(id=rows.index) if numbered else rows)
    assert found.score == pytest.approx(mbench.score(Hashed(), means).score)
    assert (found.n_stimuli, found.n_subjects) == (48, 3)


def test_the_subject_level_is_the_mean_of_each_subjects_own_score(subjects):
    subjects[1] = subjects[1][:30].assign(left=0.0)
    rows = pd.concat([*subjects, table(4).assign(subject="brief")])
    found = mbench.score(Hashed(), rows, level="subject")
    assert found.score == pytest.approx(
        np.mean([mbench.score(Hashed(), s).score for s in subjects])
    )
    assert list(found.details["subject"]) == ["s1", "s2", "s6"]
    assert "Subject brief is left out" in str(found)
    with pytest.raises(mbench.MbenchError, match="needs a `subject`"):
        mbench.score(Hashed(), table(), level="subject")


def test_a_text_in_two_groups_cannot_leak():
    noise = table(120).assign(left=np.random.default_rng(0).normal(size=120), right=np.nan)
    twice = pd.concat([noise.assign(group=range(start, start + 120)) for start in (0, 121)])
    found = mbench.score(Hashed(), twice)
    assert "Those groups are joined, leaving 120 of 240" in str(found)
    assert abs(found.score) < 0.2


def test_a_netcdf_file_scores_as_the_table(tmp_path):
    frame = table()
    coords = {"sentence": ("presentation", frame["text"].to_numpy(object))}
    values = frame[["left", "right"]].to_numpy().T[:, :, None]
    array = xr.DataArray(values, coords, ("neuroid", "presentation", "time_bin"))
    array.assign_attrs(simulated=1).to_netcdf(tmp_path / "data.nc")
    found = mbench.score(Hashed(), tmp_path / "data.nc")
    assert found.score == mbench.score(Hashed(), frame).score
    assert found.simulated
    with pytest.raises(mbench.MbenchError, match="Cannot read .* as netCDF"):
        score_text(tmp_path, (tmp_path / "data.nc").read_bytes()[:2000], "cut.nc")


@pytest.mark.parametrize(
    "extra",
    [
        {"trial_type": 1, "trials.thisN": 2, "trial_in_run": 3, "Unnamed: 0.1": 4, "cond": 5},
        {"when": pd.Timestamp("2020"), "seen": [True, False] * 24, "code": "1_2"},
        {"score": "high", "r2": "x", "layer": "y"},
    ],
)
def test_columns_that_are_no_responses_change_nothing(extra, subjects):
    rows = pd.concat(s.assign(nth=range(48), **extra) for s in subjects)
    found = mbench.score(Hashed(), rows)
    assert found.score == mbench.score(Hashed(), pd.concat(subjects)).score
    assert "Targets: left, right." in found.notes[0]


@pytest.mark.parametrize(("name", "options"), [("Passage_ID", {}), ("set", {"group": "SET"})])
def test_a_group_by_another_name_is_a_group(name, options):
    frame = table().assign(group=np.arange(48) // 4)
    expected, frame = mbench.score(Hashed(), frame).score, frame.rename(columns={"group": name})
    coords = {column: ("presentation", frame[column].to_numpy()) for column in ("text", name)}
    array = xr.DataArray(frame[["left", "right"]].to_numpy(), coords, ("presentation", "neuroid"))
    assert [mbench.score(Hashed(), d, **options).score for d in (frame, array)] == [expected] * 2
