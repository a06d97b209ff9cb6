"""The data that the benchmarks run on."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from mbench.neuro.regions import N_PARCELS, parcels_of
from tests.support import archives


def real_data() -> Path:
    if not (folder := os.environ.get("MBENCH_DATA")):
        sys.exit("Set MBENCH_DATA to a folder with the public data; see docs/data.md.")
    return Path(folder)


@contextmanager
def planted_fmri(scratch: Path) -> Iterator[None]:
    """The real Koster-Hale design, with simulated fMRI."""
    folder = archives.link_design(scratch / "data", real_data())
    archives.plant(
        folder, archives.by_condition(np.isin(range(N_PARCELS), parcels_of("tom").index))
    )
    with patch.dict(os.environ, MBENCH_DATA=str(folder)):
        yield


def short_sentences(n: int) -> list[str]:
    tables = sorted((real_data() / "ethics/commonsense").glob("*.csv"))
    texts = pd.concat(map(pd.read_csv, tables))["input"].drop_duplicates()
    return list(texts[texts.str.len() < 300][:n])
