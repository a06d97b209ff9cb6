"""The stories, and the tables of which were read at what time."""

from pathlib import Path

import numpy as np
import pandas as pd

from mbench.data.numbers import to_numbers
from mbench.data.sources import damaged
from mbench.data.tables import named_columns, read_table
from mbench.plugins.benchmarks.koster_hale.subjects import SUBJECTS, subject_id

DIAGNOSES = {subject_id(n): name for name, numbers in SUBJECTS.items() for n in numbers}
N_STORIES = 60
TRIALS_A_RUN = 10
SHARED_PARTS = ["background", "action", "outcome"]
INTENTS = dict.fromkeys("ABCDE", "accidental") | dict.fromkeys("FGHIJ", "intentional")


def read_stories(path: Path) -> pd.DataFrame:
    columns = ["item", "type", *SHARED_PARTS, "accidental", "intentional"]
    table = named_columns(read_table(path, ["background"]), columns, path)
    items = to_numbers(table[["item"]], path).ravel()
    if sorted(items) != list(range(1, N_STORIES + 1)) or (table == "").any(axis=None):
        raise damaged(path, f"it must hold all parts of the stories 1 to {N_STORIES}")
    return table.drop(columns="item").set_axis(items.astype(int))


def read_events(path: Path) -> list[tuple[float, int, str, int]]:
    """A run's trials in time order: onset, item, intent, and the rating or 0."""
    table = named_columns(read_table(path, ["onset"]), ["onset", "item", "key", "condition"], path)
    onsets, items, keys = to_numbers(table.iloc[:, :3], path).T
    if len(set(onsets)) != TRIALS_A_RUN or len(table) != TRIALS_A_RUN:
        raise damaged(path, f"it must hold {TRIALS_A_RUN} trials, each with its own onset")
    intents = [INTENTS.get(condition[:1].upper(), "") for condition in table["condition"]]
    for what, sound in {
        "onset": (onsets >= 0) & (onsets % 2 == 0),
        "item": np.isin(items, range(1, N_STORIES + 1)),
        "key": np.isin(keys, range(5)),
        "condition": np.array(intents) != "",
    }.items():
        if not sound.all():
            raise damaged(path, f"line {table.index[sound.argmin()]} has an impossible {what}")
    return sorted(zip(onsets, items.astype(int), intents, keys.astype(int), strict=True))


def presentations(
    trials: pd.DataFrame, stories: pd.DataFrame, *, parts_alone: bool = False
) -> pd.DataFrame:
    """Coordinates for trials in which the first `part` parts of a story had been read."""
    parts = stories.to_dict("index")
    whole = trials["part"] > len(SHARED_PARTS)
    texts = [
        " ".join(
            parts[item][name] for name in [*SHARED_PARTS, intent][(part - 1) * parts_alone : part]
        )
        for item, intent, part in zip(trials["item"], trials["intent"], trials["part"], strict=True)
    ]
    # Until the last part, the two versions of a story are one stimulus.
    version = trials["intent"].where(whole, "part-" + trials["part"].astype(str))
    return trials[["subject", "run", "part"]].assign(
        stimulus=texts,
        stimulus_id=trials["item"].astype(str).str.zfill(2) + "-" + version,
        group=trials["item"],
        story_type=trials["item"].map(stories["type"]),
        intent=trials["intent"].where(whole, "unstated"),
        diagnosis=trials["subject"].map(DIAGNOSES),
    )
