"""Choosing worked examples for a prompt. None comes from a group that is scored."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mbench.core.assemblies import presentations_of
from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError
from mbench.data.folds import join_groups_sharing_texts
from mbench.data.splitting import average_subjects
from mbench.data.texts import letters
from mbench.store.digests import digest

SHORT = 500  # characters; longer examples would crowd out the question


def draw_examples(dataset: Dataset, n: int, seed: int) -> tuple[pd.DataFrame, pd.Series, Dataset]:
    """The examples' rows; each one's label, or its place from 0 to 1 in the range of responses;
    and the data that are left to score."""
    target, _ = join_groups_sharing_texts(dataset.target)
    pool = average_subjects(target if dataset.train is None else dataset.train)
    rows = presentations_of(pool)
    if "neuroid" in pool.dims:
        values = pd.DataFrame(pool.values).mean(axis=1)
        values = (values - values.min()) / (values.max() - values.min())
        sides = values > 0.5
    else:
        sides = values = pd.Series(pool.values)
    rows = rows[values.notna()]
    if dataset.train is not None:
        is_tested = rows["stimulus"].map(letters).isin(set(map(letters, target["stimulus"].values)))
        rows = rows[~is_tested & ~rows["group"].isin(target["group"].values)]
    lengths = rows["stimulus"].str.len()
    rows = rows[lengths <= max(SHORT, lengths.quantile(0.25))]
    rows = rows.sort_values("stimulus", key=lambda texts: texts.map(lambda t: digest(seed, t)))
    rows = rows.drop_duplicates("group")
    if n > (most := len(rows) // (2 if dataset.train is None else 1)):
        raise MbenchError(f"These data can spare at most {most} examples. Use fewer shots.")

    turn = rows.groupby(sides[rows.index]).cumcount()  # so that every answer has its share
    rows = rows.loc[turn.sort_values(kind="stable").index[:n]]
    rows = rows.sample(frac=1, random_state=seed)
    if dataset.train is not None:
        note = f"{n} training rows serve as examples for a model that is asked."
    else:
        note = (
            f"{n} texts serve as examples for a model that is asked. Their groups are not scored."
        )
        target = target.isel(presentation=~np.isin(target["group"].values, rows["group"]))
    return rows, values[rows.index], replace(dataset, target=target, notes=[*dataset.notes, note])
