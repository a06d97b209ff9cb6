"""Reading and checking simulated tables, beside a script that only reads and averages them."""

from pathlib import Path

import numpy as np
import pandas as pd

from speed.inputs import short_sentences
from speed.measure import measure, report

BY_HAND = """
import sys, pandas as pd
read = pd.read_parquet if sys.argv[1].endswith("parquet") else pd.read_csv
read(sys.argv[1]).groupby("sentence").mean(numeric_only=True)
"""


def crowd(n_rows: int) -> pd.DataFrame:
    """Two versions an item, and 50 texts a subject."""
    random, texts = np.random.default_rng(0), np.array(short_sentences(n_rows // 30)[::2], object)
    shown = random.integers(len(texts), size=n_rows)
    subject, trial = np.divmod(np.arange(n_rows), 50)
    columns = {"subject": subject, "trial": trial, "item": shown // 2, "sentence": texts[shown]}
    return pd.DataFrame(columns).assign(rating=random.integers(1, 8, n_rows))


def voxels(n_rows: int, n_columns: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(size=(n_rows, n_columns)).round(4)
    return pd.DataFrame(values).add_prefix("v").assign(sentence=short_sentences(2 * n_rows)[::2])


def reading(scratch: Path) -> None:
    tables = {
        "3,000 ratings.csv": crowd(3000),
        "30,000 ratings.csv": crowd(30_000),
        "300,000 ratings.csv": crowd(300_000),
        "1,000 × 2,000.csv": voxels(1000, 2000),
        "1,000 × 2,000.parquet": voxels(1000, 2000),
        "18 × 50,000.csv": voxels(18, 50_000),
    }
    for name, table in tables.items():
        path = scratch / name
        (table.to_csv if path.suffix == ".csv" else table.to_parquet)(path, index=False)
        print(name)
        report("  pandas", measure("-c", BY_HAND, path, scratch=scratch))
        command = ["-m", "mbench", "data", "stimuli", path]
        report("  mbench data stimuli", measure(*command, scratch=scratch))
        command = ["-m", "mbench", "score", "-m", "length", "-b", path]
        report("  mbench score", measure(*command, scratch=scratch))
        python = "import sys, mbench; mbench.score('length', sys.argv[1], recompute=True)"
        report("  mbench.score", measure("-c", python, path, scratch=scratch))
