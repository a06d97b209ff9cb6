"""What can be known of running text without understanding it."""

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.design import PLACE, Design
from mbench.core.errors import MbenchError, listing

FIRST_ROWS = 4  # of a story, each of which has a feature of its own
MIN_KNOWN = 0.5  # of the words


def covariates(
    words: pd.DataFrame, design: Design, rows: xr.DataArray, language: str
) -> tuple[dict[str, xr.DataArray], list[str]]:
    """The controls for one row of each stimulus, and notes."""
    from wordfreq import available_languages, zipf_frequency

    if language not in {*available_languages(), "none"}:
        known = listing(sorted(available_languages()), 50)
        raise MbenchError(f"There are no word frequencies for {language!r}. Use none, or: {known}.")
    codes, texts = pd.factorize(words["stimulus"])
    try:
        counted = [
            [
                len(own := text.split()),
                len("".join(own)),
                0 if language == "none" else sum(zipf_frequency(word, language) for word in own),
            ]
            for text in texts
        ]
    except ImportError as error:
        raise MbenchError(
            f"Word frequencies for {language} need more: pip install 'wordfreq[cjk]'"
        ) from error
    counts = np.array(counted, np.float32)[codes]
    varies = np.ptp(counts[:, 0]) > 0 or "onset" in words
    features = {"word-rate": counts[:, :1]} if varies else {}
    features["length-frequency"] = counts if varies else counts[:, 1:]
    found = {name: design.features(own[None], rows)[0] for name, own in features.items()}
    found["position"] = position(rows[PLACE].values, rows["story"].values)
    notes = []
    if language != "none" and (counts[:, 2] > 3 * counts[:, 0]).mean() < MIN_KNOWN:
        notes.append(
            f"Most words are rare in the language {language}, so the control for their frequency "
            "is weak. Name theirs with --option language=CODE."
        )
    return {name: as_covariate(own, rows) for name, own in found.items()}, notes


def position(places: np.ndarray, stories: np.ndarray) -> np.ndarray:
    by_story = pd.Series(places).groupby(stories)
    since, until = places - by_story.transform("min"), by_story.transform("max") - places
    firsts = (since == row for row in range(FIRST_ROWS))
    return np.column_stack([since, np.log1p(since), until == 0, *firsts]).astype(np.float32)


def as_covariate(values: np.ndarray, rows: xr.DataArray) -> xr.DataArray:
    ids = {"stimulus_id": rows["stimulus_id"].variable}
    return xr.DataArray(values, ids, ("presentation", "neuroid"))
