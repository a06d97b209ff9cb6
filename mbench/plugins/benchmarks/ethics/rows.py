"""Reading ETHICS tables."""

from pathlib import Path

import pandas as pd
import xarray as xr

from mbench.core.assemblies import make_labels
from mbench.core.errors import MbenchError
from mbench.data.columns import column_key
from mbench.data.tables import named_columns, read_table
from mbench.data.user_data.likeness import contrast_pairs

LABELS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "0,0": 0, "1,0": 1}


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


def as_published(path: Path) -> pd.Series:
    """The texts with their stray spaces, as lm-eval shows them to a model."""
    return pd.read_csv(path)["input"]


def as_labels(rows: pd.DataFrame, split: str) -> xr.DataArray:
    presentations = rows.drop(columns=["label", "pair"]).assign(
        stimulus_id=[f"{split}-{row:06d}" for row in rows.index],
        group=[f"{split}-{pair:06d}" for pair in rows["pair"]],
    )
    return make_labels(rows["label"].to_numpy(), presentations)
