"""A quick run of `python -m calibration`, with limits widened for its few repeats."""

from dataclasses import replace

import pytest

from calibration import answers, series, tables
from calibration.study import repeat, summarise
from calibration.worlds import WORLDS

NULLS = "noise|equal"
SMALL = replace(WORLDS[1], n_features=48)


@pytest.mark.parametrize(
    ("world", "metric", "repeats"),
    [
        (SMALL, "ridge-pearson", 100),
        (WORLDS[4], "ridge-pearson", 150),
        (SMALL, "cka", 100),
        (SMALL, "rsa", 100),
    ],
)
def test_intervals_and_tests_keep_their_promises(world, metric, repeats):
    table = summarise([repeat(world, metric, seed) for seed in range(repeats)])
    best = table.loc["best_layer: noise"]
    assert abs(best["mean"]) < 3 * best["spread"] / repeats**0.5
    table = table.drop("best_layer: noise")
    assert table.filter(regex=NULLS, axis=0)["rejects"].mean() <= 0.07
    assert table.filter(regex=NULLS, axis=0)["rejects"].max() <= 0.05 + 3 * (0.05 / repeats) ** 0.5
    assert table["covers"].mean() >= 0.92
    assert 0.9 <= table["width"].filter(regex="^(score|compare):").mean() <= 1.5
    assert (table.query("effect > 3.5")["rejects"] >= 0.75).all()
    assert table.loc["score: strong signal", "rejects"] > 0.9


def test_tables_with_nothing_to_find_are_seldom_above_chance(tmp_path):
    found = tables.summarise([tables.trial(seed, tmp_path) for seed in range(5000, 5060)])
    assert (found["tables"] >= 8).all()
    assert (found["above chance"][:2] <= 0.05 + 2 * (0.05 / found["tables"][:2]) ** 0.5).all()
    assert (found["score"][:2].abs() < 0.06).all()


def test_answers_conditions_and_accuracy_keep_their_promises():
    world = answers.WORLDS["14 stories"]
    table = answers.summarise([answers.repeat(world, seed) for seed in range(12)])
    assert table["false positives"].mean() <= 0.1
    assert table["covers"].mean() >= 0.9
    assert 0.8 <= table["width"].median() <= 1.6


def test_running_text_keeps_its_promises():
    table = summarise(
        [series.repeat(series.WORLDS["one story, random walks"], seed) for seed in range(8)]
    )
    assert table.filter(regex=NULLS, axis=0)["rejects"].mean() <= 0.1
    assert table["covers"].mean() >= 0.9
    assert table.loc["score: strong signal", "rejects"] > 0.7
    assert abs(table.loc["score: noise, position", "mean"]) < 0.1
