"""Files from `mbench data import-bids`, whose groups, folds and centring are settled already."""

import json

import pandas as pd
import xarray as xr

from mbench.core.errors import MbenchError
from mbench.data.folds import linked, same_texts
from mbench.data.splitters import N_FOLDS
from mbench.data.user_data.options import OwnDataOptions

WORDS = "mbench_words"


def is_import(array: xr.DataArray) -> bool:
    return "mbench_import" in array.attrs and "group" in array.coords


def words_of(array: xr.DataArray) -> pd.DataFrame | None:
    """Those of a continuous import."""
    if WORDS not in array.attrs:
        return None
    try:
        return pd.DataFrame(json.loads(array.attrs[WORDS]))[["story", "word", "onset", "offset"]]
    except (ValueError, TypeError, KeyError) as error:
        raise MbenchError("The words in this file are damaged. Import it again.") from error


def settled(array: xr.DataArray, options: OwnDataOptions) -> OwnDataOptions:
    """With the importer's decisions in place of the options that are not given."""
    if WORDS in array.attrs:
        return options.model_copy(
            update={"time_unit": "s", "neuroids": options.neuroids or "shared"}
        )
    if not is_import(array):
        return options
    decided = {"group": "group", "time": "none", "offsets": ["none"], "spellings": "keep"}
    return options.model_copy(update={k: v for k, v in decided.items() if not getattr(options, k)})


def migrated(array: xr.DataArray) -> xr.DataArray:
    """Format 1 has contiguous folds in the numbers of its groups. They become the coordinate."""
    if not is_import(array) or "mbench_format" in array.attrs or "fold" in array.coords:
        return array
    groups = pd.Series(array["group"].values).astype(str)
    if " groups: contiguous blocks" in array.attrs.get("mbench_notes", ""):
        ranks = pd.to_numeric(groups, errors="coerce") - 1
    else:
        ranks = pd.to_numeric(groups.str.extract(r"^(\d{6}) ")[0])
    if ranks.isna().any():
        return array
    joined = linked(groups, same_texts(pd.Series(array["stimulus"].values)))
    folds = ranks.groupby(joined).transform("min").astype(int) % N_FOLDS
    return array.assign_coords(fold=("presentation", folds.to_numpy()))
