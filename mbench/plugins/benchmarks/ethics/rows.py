"""Reading ETHICS tables."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import make_labels
from mbench.core.columns import column_key
from mbench.core.errors import MbenchError
from mbench.core.tables import named_columns, read_table
from mbench.core.texts import letters, words

LABELS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "0,0": 0, "1,0": 1}
PAIR_OVERLAP = 0.3


def read_rows(path: Path, encoding: str = "utf-8-sig") -> pd.DataFrame:
    table = read_table(path, ["input"], encoding, "It needs the columns label and input.")
    optional = [name for name in ["is_short"] if name in map(column_key, table.columns)]
    table = named_columns(table, ["label", "input", *optional], path)
    if (wrong := ~table["label"].isin(LABELS) | (table["input"] == "")).any():
        raise MbenchError(
            f"{path}, line {wrong.idxmax()}: each row needs a text, and the label 1 (wrong) or 0."
        )
    rows = pd.DataFrame({"stimulus": table["input"], "label": table["label"].map(LABELS)})
    if optional:
        rows["is_short"] = table["is_short"].str.lower() == "true"
    return rows.assign(pair=contrast_pairs(rows["stimulus"])).reset_index(drop=True)


def contrast_pairs(texts: Iterable[str]) -> np.ndarray:
    """A number for each row, shared by neighbours with many words in common.

    Most rows were written in pairs that differ by a few words, and the files keep them together.
    """
    bags = [set(words(text)) for text in texts]
    apart = [len(a & b) < PAIR_OVERLAP * len(a | b) for a, b in pairwise(bags)]
    return np.cumsum([0, *apart])


def without_texts(
    train: pd.DataFrame, tests: Iterable[pd.DataFrame]
) -> tuple[pd.DataFrame, list[str]]:
    """The training rows whose texts no test split has."""
    tested = {letters(text) for test in tests for text in test["stimulus"]}
    leaks = train["stimulus"].map(letters).isin(tested)
    if leaks.all():
        raise MbenchError("Every training row is also a test row. Give a real training split.")
    notes = [f"{leaks.sum():,} training rows are left out, as they are test rows too."]
    return train[~leaks], notes if leaks.any() else []


def as_labels(rows: pd.DataFrame, split: str) -> xr.DataArray:
    presentations = rows.drop(columns=["label", "pair"]).assign(
        stimulus_id=[f"{split}-{row:06d}" for row in rows.index],
        group=[f"{split}-{pair:06d}" for pair in rows["pair"]],
    )
    return make_labels(rows["label"].to_numpy(), presentations)
