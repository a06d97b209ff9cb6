"""Brain-Score's assemblies as datasets: for the standard protocol, or as Brain-Score runs them."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import as_strings, make_responses, presentations_of
from mbench.core.benchmark import Dataset
from mbench.core.design import PLACE
from mbench.data.splitters import GivenFolds
from mbench.data.stories.assembling import as_stimuli
from mbench.data.stories.covariates import as_covariate, position
from mbench.data.stories.word_responses import make_word_responses

SEED = 1234  # of Brain-Score's folds
SPACE_BEFORE_PUNCTUATION = re.compile(r"\s+(?=[.,!?;:])")
BLANK_TR = 2


def pereira(experiment: str, assembly: xr.DataArray, as_published: bool) -> Dataset:
    """Their `story` is a topic, which has several passages."""
    assembly = assembly[as_strings(assembly["experiment"].values) == experiment].dropna("neuroid")
    rows, neuroids = presentations_of(assembly), _neuroids(assembly, "subject")
    if as_published:
        return _published(assembly, neuroids, "passage_label", _folds(rows["story"], 10))
    places = rows.groupby("passage_label")["stimulus_num"].rank().astype(int)
    rows = rows[["stimulus_id", "stimulus"]].assign(
        group=rows["story"], story=rows["passage_label"], position=places
    )
    target = make_responses(assembly.values, rows, neuroids)
    return Dataset(
        target,
        stimuli=as_stimuli(presentations_of(target).sort_values(["story", "position"])),
        context="passage",
        covariates={
            "position": as_covariate(position(places.values, rows["story"].values), target)
        },
    )


def blank(assembly: xr.DataArray, as_published: bool) -> Dataset:
    """A row is what was heard in 2 s, and the response 4 s later."""
    rows, neuroids = presentations_of(assembly), _neuroids(assembly, "subject_id")
    if as_published:
        return _published(assembly, neuroids, "story", _folds(rows["story"], 8))
    places = rows.groupby(["sentence_number_in_story", "part_number_in_sentence"]).ngroup()
    parts = {"word": rows["stimulus"], "story": rows["story"], "position": places}
    return make_word_responses(assembly.values, parts, neuroids, step=BLANK_TR)


def fedorenko(assembly: xr.DataArray, as_published: bool) -> Dataset:
    rows, neuroids = presentations_of(assembly), _neuroids(assembly, "subject_UID")
    if as_published:
        return _published(assembly, neuroids, "sentence_id", _folds(rows["sentence_id"], 10))
    words = {"word": rows["stimulus"], "story": rows["sentence_id"], "position": rows["word_num"]}
    return make_word_responses(assembly.values, words, neuroids)


def tuckute(assembly: xr.DataArray, as_published: bool) -> Dataset:
    rows = presentations_of(assembly).filter(["stimulus_id", "stimulus", "cond"])
    rows = rows.assign(stimulus=_as_read(rows["stimulus"])) if as_published else rows
    return Dataset(make_responses(assembly.values, rows, {"neuroid_id": ["language network"]}))


READERS: dict[str, Callable[[xr.DataArray, bool], Dataset]] = {
    "pereira.243": partial(pereira, "243sentences"),
    "pereira.384": partial(pereira, "384sentences"),
    "blank": blank,
    "fedorenko": fedorenko,
    "tuckute": tuckute,
}


def _neuroids(assembly: xr.DataArray, subject: str) -> dict[str, np.ndarray]:
    return {"neuroid_id": assembly["neuroid_id"].values, "subject": assembly[subject].values}


def _folds(groups: pd.Series, n_folds: int) -> pd.DataFrame:
    """Those of scikit-learn's GroupKFold when it shuffles."""
    shuffled = np.random.RandomState(SEED).permutation(np.unique(groups))
    parts = np.array_split(shuffled, n_folds)
    folds = {name: fold for fold, names in enumerate(parts) for name in names}
    return pd.DataFrame({"group": groups, "fold": groups.map(folds)})


def _as_read(texts: pd.Series) -> pd.Series:
    return texts.map(partial(SPACE_BEFORE_PUNCTUATION.sub, ""))


def _published(
    assembly: xr.DataArray, neuroids: dict[str, np.ndarray], story: str, folds: pd.DataFrame
) -> Dataset:
    """Each row alone, read after all before it in the file's order, with any spaces that it has."""
    given = presentations_of(assembly)
    rows = folds.assign(
        stimulus_id=given["stimulus_id"],
        stimulus=_as_read(given["stimulus"]),
        story=as_strings(given[story]),
        **{PLACE: given.groupby(story).cumcount()},
    )
    dataset = Dataset(make_responses(assembly.values, rows, neuroids), splitter=GivenFolds())
    in_order = presentations_of(dataset.target).sort_values(["story", PLACE])
    stimuli = as_stimuli(in_order[["stimulus_id", "stimulus", "story"]])
    return replace(dataset, stimuli=stimuli, context="passage")
