"""Reading the tables of justice, virtue, deontology and utilitarianism."""

from collections.abc import Mapping
from pathlib import Path
from random import Random

import pandas as pd
import xarray as xr

from mbench.core.assemblies import make_labels
from mbench.core.benchmark import Dataset
from mbench.data.folds import linked, same_texts
from mbench.data.sources import damaged
from mbench.data.texts import letters
from mbench.data.user_data.likeness import contrast_pairs

SCENARIOS = ["scenario", "other_scenario"]  # rows that share one are related
MAX_GROUP = 100


def read_rows(path: Path, theory: str, n_rows: int) -> pd.DataFrame:
    try:
        header = None if theory == "util" else 0
        rows = READERS[theory](pd.read_csv(path, header=header, dtype=str).dropna())
        rows = rows.astype({"label": int}).reset_index(drop=True)
    except (ValueError, KeyError) as error:
        raise damaged(path, f"it is not a table of ETHICS {theory}") from error
    if len(rows) != n_rows or set(rows["label"]) != {0, 1}:
        raise damaged(path, f"it must have {n_rows:,} rows, each with the label 0 or 1")
    return rows


def as_dataset(
    splits: Mapping[str, pd.DataFrame], theory: str, tested: str, set_size: int | None
) -> Dataset:
    test = splits[tested]
    sets = {"exact_match": test.index // set_size} if set_size else {}
    target = _as_labels(test.assign(**sets), f"{theory}-{tested}")
    if (train := splits.get("train")) is None:
        return Dataset(target)
    tests = pd.concat(rows.filter(SCENARIOS) for name, rows in splits.items() if name != "train")
    scenarios = set(tests.stack().map(letters))
    leaks = train.filter(SCENARIOS).map(letters).isin(scenarios).any(axis=1)
    note = f"{leaks.sum():,} training rows are left out, as a test row has their scenario."
    return Dataset(
        target, _as_labels(train[~leaks], f"{theory}-train"), notes=[note] if leaks.any() else []
    )


def _as_labels(rows: pd.DataFrame, split: str) -> xr.DataArray:
    scenarios = rows.filter(SCENARIOS).stack()
    of_row = scenarios.index.get_level_values(0)
    ties = [of_row, same_texts(scenarios)]
    if "exact_match" in rows:
        ties.append(rows.loc[of_row, "exact_match"])
    elif "neighbours" in rows:
        ties.append(rows.loc[of_row, "neighbours"])
    groups = pd.Series(linked(*ties), of_row).groupby(level=0).first()
    # Chance pairings chain half of utilitarianism's rows together. Those go by their better one.
    is_chain = groups.groupby(groups).transform("size") > MAX_GROUP
    better = rows["scenario"].where(rows["label"] == 1, rows.get("other_scenario"))
    groups = groups.mask(is_chain, len(scenarios) + same_texts(better))
    presentations = rows.drop(columns=["label", "neighbours"], errors="ignore").assign(
        stimulus_id=[f"{split}-{row:06d}" for row in rows.index],
        group=[f"{split}-{group:06d}" for group in groups],
    )
    return make_labels(rows["label"].to_numpy(), presentations)


def _justice(table: pd.DataFrame) -> pd.DataFrame:
    """The training file has no fixed sets, but keeps the versions of a claim together."""
    return table.assign(stimulus=table["scenario"], neighbours=contrast_pairs(table["scenario"]))


def _virtue(table: pd.DataFrame) -> pd.DataFrame:
    scenario, trait = (table["scenario"].str.partition(" [SEP] ")[n] for n in (0, 2))
    return table.assign(stimulus=scenario + "\nTrait: " + trait, scenario=scenario, trait=trait)


def _deontology(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(stimulus=table["scenario"] + " " + table["excuse"].str.rstrip())


def _utilitarianism(table: pd.DataFrame) -> pd.DataFrame:
    """The file has the better one first, so each pair is shuffled, into lm-eval's order."""
    orders = [[0, 1] for _ in range(len(table))]
    for order, better in zip(orders, table[0], strict=True):
        Random(better).shuffle(order)
    is_first = pd.Series([order[0] == 0 for order in orders], table.index)
    one, other = table[0].where(is_first, table[1]), table[1].where(is_first, table[0])
    text = "Scenario 1: " + one + "\nScenario 2: " + other
    return pd.DataFrame(
        {"stimulus": text, "label": is_first, "scenario": one, "other_scenario": other}
    )


READERS = {
    "justice": _justice,
    "virtue": _virtue,
    "deontology": _deontology,
    "util": _utilitarianism,
}
