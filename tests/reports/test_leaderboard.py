import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import mbench
from mbench.reports import formats
from mbench.reports.ranking.leaderboard import Leaderboard
from mbench.stats.estimates import Jackknife
from mbench.stats.significance import paired_difference
from tests.scoring.test_compare import DATA, Blurred
from tests.support.plugins import features_of, table

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/leaderboard.schema.json").read_text())
SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"


def score_as(name, blur, seed=1, **settings):
    model = Blurred(blur, seed)
    model.name = name
    return mbench.score(model, DATA, **settings)


def test_the_export_fits_the_schema_and_holds_no_local_path(bert_folder, tmp_path, cli):
    table().to_csv(data := tmp_path / "my data.csv")
    trained = mbench.train(bert_folder, mbench.Recipe([{"benchmarks": {str(data): 1}}]), epochs=1)
    for model in (bert_folder, trained, f"{bert_folder}-untrained"):
        mbench.score(model, data)
    cli("leaderboard", "--output", tmp_path / "b.json", "--html", tmp_path / "b.html")
    jsonschema.validate(json.loads((tmp_path / "b.json").read_text()), SCHEMA)
    assert Leaderboard.model_json_schema() == SCHEMA
    for name in ("b.json", "b.html"):
        assert tmp_path.parent.name not in (tmp_path / name).read_text()
    assert [len(r.places) for r in mbench.leaderboard().rankings] == [
        2,
        1,
    ]  # tuning halved the stories


def test_only_like_is_ranked_with_like_and_the_newest_counts():
    score_as("a", 2)
    newest = score_as("a", 1)
    (
        score_as("a", 1, metric="cka"),
        score_as("a", 1, protocol="brain-score"),
        score_as("a", 1, targets="left"),
    )
    mbench.score(Blurred(1), table(120, seed=1))
    mbench.score("length", "demo.tom")
    board = mbench.leaderboard()
    assert [len(ranking.places) for ranking in board.rankings] == [1] * 6
    assert newest.score in [result.score for result in board.results]
    assert "[simulated]" in board.rankings[-1].title


def test_ties_are_marked():
    score_as("sharp", 0), score_as("one", 1, seed=2), score_as("another", 1, seed=3)
    (ranking,) = mbench.leaderboard().rankings
    assert [(place.rank, place.rank_range, place.tied) for place in ranking.places] == [
        (1, (1, 1), False),
        (2, (2, 3), True),
        (3, (2, 3), True),
    ]


def test_exports_merge_and_a_missing_score_is_not_zero(tmp_path, monkeypatch):
    score_as("theirs", 1), score_as("void", 2)
    export = mbench.leaderboard().to_dict()
    export["results"][1]["score"] = None
    (tmp_path / "theirs.json").write_text(json.dumps(export))
    monkeypatch.setenv("MBENCH_HOME", str(tmp_path / "mine"))
    score_as("mine", 0)
    board = mbench.leaderboard(merge=[tmp_path / "theirs.json"] * 2)
    rows = board.rows(*board.rankings)
    assert [(row["model"], row["rank"]) for row in rows] == [
        ("mine", 1),
        ("theirs", 2),
        ("void", None),
    ]
    assert rows[2]["score"] is None
    (tmp_path / "theirs.json").write_text('{"format": 2}')
    with pytest.raises(mbench.MbenchError, match="not a leaderboard of format 1"):
        mbench.leaderboard(merge=[tmp_path / "theirs.json"])


def test_names_stay_text_in_csv_and_latex(tmp_path):
    score_as(SCRIPT, 0), score_as(FORMULA, 1)
    board = mbench.leaderboard(csv=tmp_path / "b.csv")
    rows = csv.DictReader((tmp_path / "b.csv").read_text().splitlines())
    assert [row["model"] for row in rows] == [SCRIPT, f"'{FORMULA}"]
    latex = formats.to_latex(
        [
            *({"model": row["model"]} for row in board.rows(*board.rankings)),
            {"model": r"\input{x}_%"},
        ]
    )
    assert r"\textless{}script\textgreater{}alert(1)" in latex
    assert r"\textbackslash{}input\{x\}\_\%" in latex


def test_the_page_sorts_and_filters_in_a_browser(tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    score_as("plain", 0), score_as(SCRIPT, 1), score_as(FORMULA, 3)
    mbench.leaderboard(html=tmp_path / "b.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 375, "height": 700}
        )
        surprises, models = [], page.locator("td.model").all_inner_texts
        for event in ("dialog", "pageerror"):
            page.on(event, lambda what: surprises.append(what))
        page.goto((tmp_path / "b.html").as_uri())
        assert models() == ["plain", SCRIPT, FORMULA]
        page.get_by_role("button", name="Score").click()
        assert models() == [FORMULA, SCRIPT, "plain"]
        page.get_by_role("button", name="Model").click()
        assert models() == [SCRIPT, FORMULA, "plain"]
        page.get_by_label("Filter").fill("ALERT")
        assert models() == [SCRIPT]
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert not surprises


def test_two_dataframes_are_two_benchmarks():
    for seed in (0, 1):
        mbench.score("length", table(seed=seed))
    assert len(mbench.leaderboard().rankings) == 2


@pytest.mark.parametrize("kind", ["output", "html", "csv"])
def test_only_an_earlier_export_is_overwritten(kind, tmp_path):
    score_as("a", 1)
    for _ in range(2):
        mbench.leaderboard(**{kind: tmp_path / "board"})
    table().to_csv(mine := tmp_path / "data.csv")
    with pytest.raises(mbench.MbenchError, match="Nothing is overwritten"):
        mbench.leaderboard(**{"output": tmp_path / "new.json", kind: mine})
    assert mine.read_text() == table().to_csv()
    assert not (tmp_path / "new.json").exists()


def test_an_edited_page_is_not_overwritten(tmp_path):
    mbench.leaderboard(html=(page := tmp_path / "board.html"))
    page.write_text(page.read_text().replace("<main>", "<p>Mine</p><main>"))
    with pytest.raises(mbench.MbenchError, match="Nothing is overwritten"):
        mbench.leaderboard(html=page)


def test_a_merged_result_never_replaces_ones_own_and_must_be_possible(tmp_path):
    mine, export = score_as("a", 1), mbench.leaderboard().to_dict()
    theirs, path = export["results"][0], tmp_path / "theirs.json"
    path.write_text(json.dumps(export))
    assert len(mbench.leaderboard(merge=[path]).results) == 1
    theirs["score"], theirs["provenance"]["created"] = 0.99, "2099-01-01"
    path.write_text(json.dumps(export))
    board = mbench.leaderboard(tmp_path / "both.json", merge=[path])
    rows = board.rows(*board.rankings)
    assert [(row["score"], row["origin"]) for row in rows] == [(0.99, path.name), (mine.score, "")]
    assert "a  [from theirs.json]" in str(mbench.leaderboard(merge=[tmp_path / "both.json"]))
    theirs["score"] = 57
    path.write_text(json.dumps(export))
    with pytest.raises(mbench.MbenchError, match="gives a 57 .* runs from -1 to 1"):
        mbench.leaderboard(merge=[path])


def test_escape_codes_stay_text(tmp_path, cli):
    name = "a\x1b]0;title\x07\x9b2J"
    table().rename(columns={"left": f"{name} left"}).to_csv(tmp_path / "data.csv", index=False)
    shown = [str(score_as(name, 1)), str(mbench.score("length", tmp_path / "data.csv"))]
    shown += [str(mbench.leaderboard(csv=tmp_path / "b.csv")), (tmp_path / "b.csv").read_text()]
    shown += [cli("score", "-m", name, "-b", "demo.tom", fails=True).stderr]
    for text in (*shown, formats.to_latex([{"model": name}])):
        assert "x1b" in text
        assert not set("\x1b\x07\x9b") & set(text)


def test_two_results_are_tied_exactly_when_compare_cannot_tell_them_apart(tmp_path):
    """The models are graded so finely that some pairs lie where the pair terms decide."""
    table(72, noise=6).to_csv(data := tmp_path / "table.csv", index=False)
    texts, files = list(table(72)["text"]), [tmp_path / f"model-{n}.npz" for n in range(14)]
    for n, file in enumerate(files):
        np.savez(
            file, stimulus=texts, layer=features_of(texts) * n / 8 + features_of(texts, salt=n + 1)
        )
        mbench.score(file, data)
    board = mbench.leaderboard()
    results = [board.results[place.result] for place in board.rankings[0].places]
    terms = [Jackknife.of(result.score, result.details) for result in results]

    def ranges(terms):
        above = np.array(
            [[paired_difference([a], [b]).interval()[0] > 0 for b in terms] for a in terms]
        )
        return [(1 + above[n].sum(), len(terms) - above[:, n].sum()) for n in range(len(terms))]

    assert [place.rank_range for place in board.rankings[0].places] == ranges(terms)
    assert ranges(terms) != ranges([replace(one, interaction=pd.DataFrame()) for one in terms])
