"""The samples of a recording: their steady pace, and putting subjects on one scale."""

import numpy as np
import pandas as pd

from mbench.core.design import PLACE
from mbench.core.errors import MbenchError, listing
from mbench.data.stories.assembling import of_story
from mbench.runtime.parallel import column_chunks

SERIES = ["subject", "repeat", "story"]
STEPS = (0.01, 20)  # seconds
MAX_JITTER = 0.25  # of a step


def series_of(samples: pd.DataFrame) -> list[str]:
    """The columns that tell one recording from another."""
    return [name for name in SERIES if name in samples]


def on_a_grid(samples: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """With each sample's place in its story, and one time for each place; and the step."""
    times, keys = samples["time"], series_of(samples)
    if not np.isfinite(times).all():
        raise MbenchError("Each sample needs a time.")
    if (is_twice := samples.duplicated([*keys, "time"])).any():
        twice = samples[is_twice].iloc[0]
        raise MbenchError(
            f"Several samples have the time {twice['time']:g}{of_story(twice['story'])}. Tell "
            "them apart by a `subject`, a `story` or a `repeat`."
        )
    steps = samples.sort_values("time").groupby(keys)["time"].diff()
    # The mean of the usual steps, as times that were rounded have several.
    step = steps[(steps / steps.median() - 1).abs() < 2 * MAX_JITTER].mean()
    if not STEPS[0] * 0.99 <= step <= STEPS[1]:
        raise MbenchError(
            f"The samples are {step:g} s apart, and must be {STEPS[0]} to {STEPS[1]} s apart. Give "
            "their times in seconds, and downsample a faster signal."
        )
    start = times.groupby(samples["story"]).transform("min")
    exact = (times - start) / step
    places = exact.round().astype(int)
    if (is_off := (exact - places).abs() > MAX_JITTER).any():
        off = samples[is_off].iloc[0]
        raise MbenchError(
            f"The samples{of_story(off['story'])} are {step:g} s apart, but the one at "
            f"{off['time']:g} s lies between two of those steps. Interpolate all to the same times."
        )
    return samples.assign(**{PLACE: places}, time=start + places * step), float(step)


def z_scored(values: np.ndarray, samples: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Each series apart. One that is constant, such as a failed scan, becomes NaN."""
    scores, flat = np.empty(values.shape, np.result_type(values.dtype, np.float32)), []
    for key, rows in samples.groupby(series_of(samples)).indices.items():
        for chunk in column_chunks((len(rows), values.shape[1])):
            own = pd.DataFrame(values[rows, chunk], dtype=float)
            own = own.where(np.isfinite(own))
            scores[rows, chunk] = (own - own.mean()) / own.std().where(own.max() > own.min())
        if np.isnan(scores[rows]).all():
            flat.append(key[0] if isinstance(key, tuple) else key)
    whose = listing(dict.fromkeys(flat))
    return scores, [f"Left out, being constant or empty: a series of {whose}."] if flat else []
