"""Whole runs as time series, with the runs of one story on one clock."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import make_interp_spline

from mbench.core.errors import MbenchError, listing
from mbench.core.limits import check_shape
from mbench.data.columns import MISSING
from mbench.data.stories.timed_words import timed_words
from mbench.data.user_data.imported import WORDS
from mbench.neuro.atlas import AtlasFile
from mbench.neuro.bids.events import Events
from mbench.neuro.bids.runs import Run
from mbench.neuro.bids.series import Cleaning, for_each_run
from mbench.neuro.bids.settings import Settings

SAME_PACE = 0.15  # seconds by which a word may come earlier or later


class Story(NamedTuple):
    """As in the first run that has it."""

    name: str
    words: pd.DataFrame
    origin: float  # the time of one volume

    def lead_of(self, words: pd.DataFrame) -> float | None:
        """How much later another run has the same words; None if it has not, at this pace."""
        if not np.array_equal(words["stimulus"], self.words["stimulus"]):
            return None
        later = words["onset"].to_numpy() - self.words["onset"].to_numpy()
        return float(np.median(later)) if np.ptp(later) <= 2 * SAME_PACE else None


def time_series(
    runs: Sequence[Run],
    reader: Events,
    atlas: Callable[[], AtlasFile],
    settings: Settings,
    notes: list[str],
) -> tuple[xr.DataArray, list[str]]:
    """The assembly, and what it has. This adds to `notes`."""
    if len(steps := {run.t_r for run in runs}) > 1:
        raise MbenchError(
            f"The runs have several TRs: {listing(sorted(steps))}. Import them apart."
        )
    stories, heard = _stories(runs, reader, notes)
    check_shape(sum(len(run.times) for run in runs), len(atlas().regions), "The import")

    def on_the_clock(run: Run, series: np.ndarray, _: Cleaning) -> tuple[np.ndarray, np.ndarray]:
        story, lead = heard[run.name]
        own = ((run.times - lead - story.origin) / run.t_r).round(3)
        places = np.arange(np.ceil(own[0]), np.floor(own[-1]) + 1)
        between = make_interp_spline(own, series, k=1, check_finite=False)
        return story.origin + places * run.t_r, between(places).astype(np.float32)

    parts, lost = for_each_run(on_the_clock, runs, atlas(), settings)
    notes += [*reader.notes(), *lost]
    about = pd.DataFrame([(run.subject, heard[run.name][0].name) for run in runs])
    about.columns = ["subject", "story"]
    about["repeat"] = about.groupby(["subject", "story"]).cumcount() + 1
    rows = about.loc[about.index.repeat([len(times) for times, _ in parts])]
    rows = rows.assign(time=np.concatenate([times for times, _ in parts]))
    words = pd.concat(story.words.assign(story=story.name) for story in stories)
    words = words.rename(columns={"stimulus": "word"})[["story", "word", "onset", "offset"]]
    tables = {"presentation": rows, "neuroid": atlas().regions}
    assembly = xr.DataArray(
        np.concatenate([values for _, values in parts]),
        {k: (dim, v.to_numpy()) for dim, table in tables.items() for k, v in table.items()},
        tuple(tables),
        attrs={WORDS: json.dumps(words.to_dict("list"))},
    )
    counts = {"subjects": rows["subject"].nunique(), "runs": len(runs), "stories": len(stories)}
    counts |= {"words": len(words), "samples": len(rows)}
    return assembly, [f"{n:,} {what}" for what, n in counts.items()]


def _stories(
    runs: Sequence[Run], reader: Events, notes: list[str]
) -> tuple[list[Story], dict[str, tuple[Story, float]]]:
    """The distinct ones; and for each run its own, and how much later it has that."""
    stories, heard, names = list[Story](), {}, Counter[str]()
    for run in runs:
        events = reader.words_of(run)
        try:
            words, remarks = timed_words(
                events[~events["word"].str.lower().isin(MISSING - {"null"})]
            )
        except MbenchError as error:
            raise MbenchError(f"{run.events}: {error}") from error
        leads = ((story, story.lead_of(words)) for story in stories)
        found = next(((story, lead) for story, lead in leads if lead is not None), None)
        if found is None:
            names[name := run.name.partition("_")[2].removeprefix("task-")] += 1
            name += f"_{run.subject}" if names[name] > 1 else ""
            stories.append(Story(name, words, run.times[0]))
            notes += [f"{name}: {remark}" for remark in remarks]
        heard[run.name] = found or (stories[-1], 0.0)
    notes.append(f"Stories: {listing((story.name for story in stories), 12)}.")
    return stories, heard
