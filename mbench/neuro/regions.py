"""Regions as weights over the 1,024 DiFuMo parcels, read from the table that mbench ships."""

from pathlib import Path

import pandas as pd

N_PARCELS = 1024
TERMS = {"tom": "theory mind", "moral": "moral", "language": "language", "vision": "vision"}
TABLE = Path(__file__).with_name("regions.csv")


def parcels_of(region: str) -> pd.DataFrame:
    """A region's parcels and weights, indexed by column in the series. `all` has no weights."""
    table = pd.read_csv(TABLE)
    parcels = pd.DataFrame({"neuroid_id": table["parcel"]})
    return parcels if region == "all" else parcels.assign(weight=table[region])[table[region] > 0]
