"""A signal in time, such as fMRI or ECoG, recorded while a story was heard or read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from mbench.core.benchmark import Dataset
from mbench.core.design import PLACE, SILENCE, Design
from mbench.core.errors import MbenchError, listing
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.stories import assembling
from mbench.data.stories.samples import on_a_grid, z_scored
from mbench.data.stories.stretches import BLOCK, DRIFT, GAP, stretches
from mbench.data.stories.timed_words import timed_words
from mbench.data.stories.versions import versions

LOBES = 3
HAEMODYNAMIC, ELECTRICAL = (2, 8), (0, 0.6)  # seconds
SURELY_FMRI = 0.5  # seconds a sample
MAX_OFFERED_DELAYS = 16
MAX_BLOCK = 400  # samples
TRANSIENT = 20  # seconds, in stories of at least six times that
MAX_UNRECORDED = 0.2  # of the words
MAX_SPAN = 1.5  # of a recording, against that of its words
MAX_PAUSE = 15  # seconds


def make_time_series(
    values: ArrayLike,
    samples: Mapping[str, Any] | pd.DataFrame,
    words: Mapping[str, Any] | pd.DataFrame,
    neuroids: Mapping[str, Any] | pd.DataFrame | None = None,
    *,
    delays: Sequence[int] | None = None,
    shift: float | None = None,
    trim: float | None = None,
    test_story: str | None = None,
    language: str = "en",
) -> Dataset:
    """Responses in time, to be predicted from the words that came just before them.

    Args:
        values: (sample, target). NaN is a missing value.
        samples: For each row its `time` in seconds, and any `story`, `subject` and `repeat`.
        words: Each `word` with its `onset` and `offset` on the same clock, and any `story`.
        neuroids: The targets' coordinates, as for `make_responses`.
        delays: In samples. By default they cover 2 to 8 s, as fMRI needs.
        shift: Seconds to add to the words' times, if the two clocks differ.
        trim: The seconds after each story's first word that are left out. By default 20, in
            stories of two minutes or more.
        test_story: The one story to test on, in place of six folds.
        language: That of the control for word frequency, such as "de"; or "none".

    Example:
        words = {"word": ["Once", "upon", ...], "onset": [0.5, 0.9, ...], "offset": [0.9, 1.2, ...]}
        dataset = mbench.make_time_series(bold, {"time": 2.0 * np.arange(len(bold))}, words)
        mbench.score("openai-community/gpt2", dataset)
    """
    samples = assembling.as_table(samples, ["time"], "samples")
    values = assembling.as_values(values, len(samples))
    samples, step = on_a_grid(samples.assign(time=assembling.as_numbers(samples, "time")))
    words, notes = timed_words(words)
    words = _of_the_stories(words, samples, notes)
    words[["onset", "offset"]] += shift or 0
    delays = assembling.checked_delays(_usual_delays(step) if delays is None else delays)
    _check_clocks(words, samples, step, is_asked=shift is not None, notes=notes)

    samples = samples[_during_speech(samples, words, step, delays, trim, notes)]
    values, flat = z_scored(values[samples.index], samples)
    is_recorded = ~np.isnan(values).all(axis=1)
    if not is_recorded.any():
        raise MbenchError("No sample has a response while the words are heard.")
    values, samples = values[is_recorded], samples[is_recorded]
    rows = assembling.in_reading_order(samples.drop_duplicates(["story", PLACE]), PLACE)
    rows = rows[["story", PLACE, "time"]].reset_index(drop=True)
    rows["stimulus_id"] = rows["story"] + rows[PLACE].map("@{:05}".format)
    rows["stimulus"] = _words_heard(rows, words, step)

    block = min(BLOCK / step, MAX_BLOCK)
    found = stretches(_places_in_texts(rows, words, step), block, test_story)
    rows = rows.join(found.table).drop(columns="time").set_index(["story", PLACE])
    samples = samples.drop(columns=list(rows), errors="ignore").join(rows, on=["story", PLACE])
    grid = assembling.in_reading_order(samples.drop_duplicates("stimulus_id"), PLACE)
    weights = [_resampling(grid, words, step, delay) for delay in delays]
    design = Design(grid["stimulus_id"].tolist(), weights, DRIFT * BLOCK / block)
    about = (
        f"{len(grid):,} samples {step:.4g} s apart, from {len(words):,} words, with delays of "
        f"{delays[0] * step:.3g} to {delays[-1] * step:.3g} s. {found.note}"
    )
    gap = int(np.ceil(GAP / step - 1e-6))
    dataset = assembling.assembled(
        values, samples, neuroids, words, design, gap, language, [about, *notes, *flat]
    )
    return replace(dataset, offsets=())


def _usual_delays(step: float) -> list[int]:
    def covering(first: float, last: float) -> list[int]:
        every = range(max(round(first / step), first > 0), max(round(last / step), 1) + 1)
        return list(every[:: 1 + (len(every) - 1) // MAX_OFFERED_DELAYS])

    if step >= SURELY_FMRI:
        return covering(*HAEMODYNAMIC)
    kinds = {"ECoG, EEG or MEG": ELECTRICAL, "fMRI or fNIRS": HAEMODYNAMIC}
    raise AmbiguityError(
        f"The samples are {step:.3g} s apart, so it is not plain how long a response lags.",
        [
            Reading(
                f"cover {span[0]} to {span[1]} s, as for {kind}",
                {"delays": ",".join(map(str, covering(*span)))},
            )
            for kind, span in kinds.items()
        ],
    )


def _of_the_stories(words: pd.DataFrame, samples: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    told, recorded = set(words["story"]), set(samples["story"])
    if len(told) == len(recorded) == 1 and assembling.ONE_STORY in told | recorded:
        return words.assign(story=samples["story"].iloc[0])
    if lacking := sorted(recorded - told):
        raise MbenchError(
            f"There are samples of {listing(map(repr, lacking))}, but words only of "
            f"{listing(map(repr, sorted(told)))}. Give both the same `story`."
        )
    if spare := sorted(told - recorded):
        notes.append(f"There are no samples of {listing(spare)}.")
    return words[words["story"].isin(recorded)].reset_index(drop=True)


def _check_clocks(
    words: pd.DataFrame, samples: pd.DataFrame, step: float, *, is_asked: bool, notes: list[str]
) -> None:
    spans = samples.groupby("story")["time"].agg(["min", "max"])
    told = words.groupby("story")["onset"].agg(["min", "max"])
    first, last = (words["story"].map(spans[end]) for end in spans)
    is_outside = ~words["onset"].between(first - step, last + step)
    shares = is_outside.groupby(words["story"]).mean()
    is_idle = spans["max"] - spans["min"] > MAX_SPAN * (told["max"] - told["min"]) + BLOCK
    is_odd = shares > 0.99 if is_asked else (shares > MAX_UNRECORDED) | is_idle
    if is_odd.any():
        story = is_odd.idxmax()
        same = [Reading("take the two clocks as the same", {"shift": "0"})]
        raise AmbiguityError(
            f"The words{assembling.of_story(story)} run from {told['min'][story]:g} to "
            f"{told['max'][story]:g} s, but the recording from {spans['min'][story]:g} to "
            f"{spans['max'][story]:g} s. Check the units of both. If the clocks differ, give the "
            "seconds to add to the words' times with --option shift=SECONDS.",
            same if shares[story] < 0.5 and not is_asked else [],
        )
    if is_outside.any():
        notes.append(
            f"{is_outside.sum():,} word(s) lie outside the recording, and are only context."
        )


def _during_speech(
    samples: pd.DataFrame,
    words: pd.DataFrame,
    step: float,
    delays: list[int],
    trim: float | None,
    notes: list[str],
) -> pd.Series:
    """Any model can tell speech from silence, and the start of speech from the rest."""
    by_story, reach = words.groupby("story"), delays[-1] * step
    first, last = by_story["onset"].min(), by_story["offset"].max()
    cut = TRANSIENT * (last - first >= 6 * TRANSIENT) if trim is None else trim
    start = first + np.maximum(cut, delays[0] * step)
    times, stories = samples["time"], samples["story"]
    within = times.between(stories.map(start) - step / 2, stories.map(last) + reach)
    is_paused = pd.Series(False, samples.index)
    words = words.assign(until=by_story["onset"].shift(-1))
    for pause in words[words["until"] - words["offset"] > MAX_PAUSE].itertuples():
        is_paused |= (stories == pause.story) & times.between(pause.offset + reach, pause.until)
    seconds = f", or within {np.max(cut):g} s of its start" if np.max(cut) else ""
    lost = {f"before or after a story{seconds}": ~within, "in long pauses": within & is_paused}
    for where, rows in lost.items():
        if n_lost := len(samples[rows].drop_duplicates(["story", PLACE])):
            notes.append(f"{n_lost:,} sample(s) are left out, lying {where}.")
    return within & ~is_paused


def _middles(words: pd.DataFrame) -> np.ndarray:
    return (words["onset"] + words["offset"]).to_numpy() / 2


def _nearest_rows(rows: pd.DataFrame, words: pd.DataFrame, step: float) -> np.ndarray:
    """Each word's place on its story's grid, as a fraction."""
    origins = (rows["time"] - rows[PLACE] * step).groupby(rows["story"]).first()
    return (_middles(words) - words["story"].map(origins).to_numpy()) / step


def _row_numbers(rows: pd.DataFrame, stories: pd.Series, places: np.ndarray) -> np.ndarray:
    wanted = pd.MultiIndex.from_arrays([stories, places])
    return pd.MultiIndex.from_frame(rows[["story", PLACE]]).get_indexer(wanted)


def _words_heard(rows: pd.DataFrame, words: pd.DataFrame, step: float) -> pd.Series:
    numbers = _row_numbers(rows, words["story"], _nearest_rows(rows, words, step).round())
    heard = words["stimulus"].groupby(numbers).agg(" ".join)
    return heard.reindex(rows.index, fill_value=SILENCE)


def _resampling(
    rows: pd.DataFrame, words: pd.DataFrame, step: float, delay: int
) -> sparse.csr_array:
    """(row, word): a Lanczos kernel one sample wide, at `delay` samples before each row."""
    exact = np.repeat(_nearest_rows(rows, words, step) + delay, 2 * LOBES)
    columns = np.repeat(np.arange(len(words)), 2 * LOBES)
    places = np.floor(exact) + np.tile(np.arange(1 - LOBES, LOBES + 1), len(words))
    numbers = _row_numbers(rows, words["story"].iloc[columns], places)
    kernel, there = np.sinc(places - exact) * np.sinc((places - exact) / LOBES), numbers >= 0
    return sparse.csr_array(
        (kernel[there].astype(np.float32), (numbers[there], columns[there])),
        (len(rows), len(words)),
    )


def _places_in_texts(rows: pd.DataFrame, words: pd.DataFrame, step: float) -> pd.DataFrame:
    """One text at several paces is put on one clock, so that folds go by its words."""
    words = words.join(versions(words)).assign(place=_middles(words) / step)
    stories = words.groupby("story")[["text", "set"]].first()
    places = rows[["story"]].join(stories, on="story").assign(place=rows["time"] / step)
    told = dict(list(words.groupby("story")))
    for story, own in places[places["story"] != places["text"]].groupby("story"):
        ours, theirs = told[story], told[own["text"].iloc[0]]
        numbers = np.interp(own["place"], ours["place"], ours["in_text"])
        places.loc[own.index, "place"] = np.interp(numbers, theirs["in_text"], theirs["place"])
    return places
