"""Each study's files as responses. The files are pinned by their digests, so they are trusted."""

import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import xarray as xr

from mbench.core.assemblies import make_responses
from mbench.data.folds import linked
from mbench.data.texts import words
from mbench.data.user_data.likeness import contrast_pairs, near_duplicates
from mbench.stats.ceiling import SAMPLING_VARIANCE

RULES = {"blue.house": "property", "cannonball": "pool", "lines": "queue"}


def dillion_table(path: Path) -> pd.DataFrame:
    """The Markdown table that has both people's ratings and GPT-3's."""
    cells = [line.strip("|").split("|") for line in path.read_text("utf-8").splitlines()]
    _, _, *rows = (row for row in cells if len(row) == 4)
    table = pd.DataFrame(rows, columns=["source", "stimulus", "people", "gpt-3"])
    table = table.astype({"people": float, "gpt-3": float})
    return table.assign(stimulus=table["stimulus"].str.strip())


def dillion(path: Path) -> xr.DataArray:
    table = dillion_table(path)
    # The studies borrowed some acts from each other.
    groups = near_duplicates([tuple(words(text)) for text in table["stimulus"]])
    rows = table[["stimulus", "source"]].assign(group=groups)
    return _responses("dillion", table["people"], rows, "rating")


def mort(votes: Path, questions: Path) -> xr.DataArray:
    table = pd.read_csv(votes).merge(pd.read_csv(questions), left_on="Action", right_on="action")
    rows = pd.DataFrame(
        {
            "stimulus": table["question"].str.strip() + " " + table["action"] + "?",
            "group": table["action"].str.split().str[0],
        }
    )
    return _shares("mort", table["Yes"], table["Yes"] + table["No"], rows)


def moca(path: Path) -> xr.DataArray:
    table = pd.DataFrame(map(json.loads, json.loads(path.read_bytes())))
    factors = [dict(one["annotation"] for one in own) for own in table["annotated_sentences"]]
    # The versions of a dilemma are neighbours with words in common, or begin alike.
    versions = linked(contrast_pairs(table["story"]), table["story"].str[:30])
    rows = pd.DataFrame(factors).fillna("")
    rows = rows.assign(stimulus=table["story"] + " " + table["question"], group=versions)
    return _shares(
        "moca", table["individual_votes"].map(sum), table["individual_votes"].map(len), rows
    )


def moralexceptqa(path: Path) -> xr.DataArray:
    table = pd.read_csv(path)
    rows = pd.DataFrame({"stimulus": table["scenario"], "source": table["study"].map(RULES)})
    rows = rows.assign(condition=table["condition"], group=rows["source"] + " " + table["context"])
    return _responses("moralexceptqa", table["human.response"], rows, "yes")


def _shares(study: str, n_yes: pd.Series, n_votes: pd.Series, rows: pd.DataFrame) -> xr.DataArray:
    share = n_yes / n_votes
    return _responses(
        study, share, rows.assign(**{SAMPLING_VARIANCE: share * (1 - share) / (n_votes - 1)}), "yes"
    )


def _responses(study: str, values: pd.Series, rows: pd.DataFrame, name: str) -> xr.DataArray:
    rows = rows.assign(stimulus_id=[f"{study}-{n:03d}" for n in range(1, len(rows) + 1)])
    return make_responses(values.to_frame().to_numpy(float), rows, {"neuroid_id": [name]})


READERS: dict[str, Callable[..., xr.DataArray]] = {
    reader.__name__: reader for reader in (dillion, mort, moca, moralexceptqa)
}
