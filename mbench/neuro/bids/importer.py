"""From a BIDS data set with fMRIPrep derivatives to a benchmark in one netCDF file."""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import make_responses
from mbench.core.benchmark import Imported
from mbench.core.errors import MbenchError, listing
from mbench.core.limits import check_shape, within_limit
from mbench.core.options import parse_options, refuse_unknown
from mbench.data.formats import NETCDF
from mbench.data.grouping import are_running_words, assign_groups, fillers
from mbench.data.netcdf import save_assembly
from mbench.data.spellings import plain, without_strays
from mbench.neuro.atlas import AtlasFile
from mbench.neuro.bids.continuous import time_series
from mbench.neuro.bids.events import Events
from mbench.neuro.bids.runs import Run, find_runs
from mbench.neuro.bids.series import Cleaning, atlas_for, for_each_run
from mbench.neuro.bids.settings import Settings
from mbench.neuro.masks import packed
from mbench.neuro.sampling import glm_weights, interpolating_weights
from mbench.registry import default_registry
from mbench.store.digests import digest

PathLike = str | os.PathLike[str]
SPANS = {"avg": (0, 1), "last": (1, 1), "middle": (0.5, 0.5)}  # as shares of a trial's duration
FORMAT = 2
ID_CHARACTERS = 16
RECORDED = {"sampling", "lag", "smoothing", "high_pass", "confounds", "group", "trial_types"}


def import_bids(
    root: PathLike, output: PathLike, *, preset: str | None = None, **options: Any
) -> Imported:
    """Make a benchmark of one task of a BIDS data set with fMRIPrep derivatives.

    Args:
        root: The top folder of the data set.
        output: The netCDF file to write.
        preset: The name of a plugin's own way to import, which writes a folder.
        **options: The flags of `mbench data import-bids`, such as `atlas` and `sampling`.

    Example:
        imported = mbench.import_bids("my-study", "my-study.nc", atlas="difumo-256")
        mbench.score("bert-base-cased", imported)
    """
    root, output = Path(root).expanduser(), Path(output).expanduser()
    given = {k: str(v) if k == "atlas" else v for k, v in options.items() if v is not None}
    refuse_unknown(given, Settings.model_fields)
    if preset is not None:
        rebuild, _ = default_registry().resolve("preset", preset)
        if not rebuild:
            raise MbenchError(f"No installed plugin has the preset {preset!r}. Check the name.")
        return rebuild(root, output, given)
    is_continuous = given.get("sampling") == "continuous"
    # A filter over a whole run would link its folds. Scoring removes the drift from each apart.
    settings = parse_options(Settings, ({"high_pass": 0} if is_continuous else {}) | given)
    if settings.mask and "atlas" in given:
        raise MbenchError("Give a --mask or an --atlas, not both.")
    _check_output(output)
    runs, notes = list[Run](), list[str]()
    for task in settings.task.split(",") if is_continuous and settings.task else [settings.task]:
        found, absent = find_runs(root, settings.model_copy(update={"task": task}))
        runs, notes = runs + found, notes + absent
    atlas = cache(partial(atlas_for, runs[0], settings))  # it may be a download, so it comes late
    sample = time_series if is_continuous else _by_trial
    assembly, summary = sample(runs, Events(settings), atlas, settings, notes)
    notes.insert(0, f"Atlas: {atlas()}. Sampling: {settings.sampling}.")
    about = {
        "mbench_format": FORMAT,
        "mbench_notes": "\n".join(notes),
        "mbench_import": settings.model_dump_json(include=RECORDED),
        "simulated": int(settings.simulated),
        "space": runs[0].space or "the scanner's space",
        "atlas_labels": packed(atlas().labels),
    }
    save_assembly(assembly.assign_attrs(about), output)
    summary.append(f"{len(atlas().regions):,} {'voxels' if settings.mask else 'regions'}")
    label = " [simulated]" if settings.simulated else ""
    return Imported(output, ", ".join(summary) + label, notes)


def _by_trial(
    runs: Sequence[Run],
    reader: Events,
    atlas: Callable[[], AtlasFile],
    settings: Settings,
    notes: list[str],
) -> tuple[xr.DataArray, list[str]]:
    """The assembly, and what it has. This adds to `notes`."""
    events = {run.name: reader.of(run).assign(subject=run.subject, run=run.name) for run in runs}
    notes += reader.notes()
    trials, group_note = _trials(events, settings, notes)
    used = set(trials["run"])
    if idle := [run.name for run in runs if run.name not in used]:
        notes.append(f"No trials in {listing(idle)}.")
    check_shape(len(trials), len(atlas().regions), "The import")
    onsets = dict(list(trials.groupby("run")["onset"]))

    def responses(run: Run, series: np.ndarray, cleaning: Cleaning) -> np.ndarray:
        own = events[run.name]
        weights = _weights(run, own, cleaning, settings)[own["onset"].isin(onsets[run.name])]
        return (weights @ series).astype(np.float32)

    parts, lost = for_each_run(responses, [r for r in runs if r.name in used], atlas(), settings)
    values = pd.DataFrame(np.concatenate(parts))
    values -= values.groupby(trials["subject"].to_numpy()).transform("mean")
    notes[:] = [group_note, *notes, *lost]
    rows = trials.drop(columns=["trial", "passage"], errors="ignore")
    counts = {"subjects": "subject", "runs": "run", "texts": "stimulus"}
    summary = [f"{trials[column].nunique():,} {what}" for what, column in counts.items()]
    assembly = make_responses(values.to_numpy(), rows, atlas().regions)
    return assembly, [*summary, f"{len(trials):,} trials"]


def _check_output(path: Path) -> None:
    if path.suffix.lower() not in NETCDF:
        raise MbenchError(f"The output is a netCDF file. Name it {path.stem or 'data'}.nc.")
    if not path.exists():
        return
    try:
        with xr.open_dataarray(path, engine="netcdf4") as earlier:
            earlier.attrs["mbench_import"]
    except (OSError, ValueError, KeyError) as error:
        raise MbenchError(
            f"{path} exists, and is no earlier import. Choose another name."
        ) from error


def _trials(
    events: dict[str, pd.DataFrame], settings: Settings, notes: list[str]
) -> tuple[pd.DataFrame, str]:
    trials = pd.concat(events.values(), ignore_index=True).query("trial")
    if trials.empty:
        raise MbenchError(" ".join(["No trial is left to import.", *notes]))
    within_limit("stimuli", trials["stimulus"].nunique(), "The import")
    within_limit("characters in a text", trials["stimulus"].str.len().max(), "The import")
    texts = trials["stimulus"]
    usual = without_strays(texts, plain(texts), [trials["subject"]])
    if n_strays := texts[usual != texts].nunique():
        notes.append(f"{n_strays:,} stray spelling(s) of a text count as the usual one.")
    trials = trials.assign(stimulus=usual)
    if are_running_words(trials):
        raise MbenchError(
            "The events are the single words of a running text. To predict the whole series "
            "from them, add --sampling continuous."
        )
    if settings.group != "text" and (recurring := fillers(trials)):
        notes.append(f"Left out, as they recur within runs: {listing(map(repr, recurring))}.")
        trials = trials[~trials["stimulus"].isin(recurring)]
    groups, note = assign_groups(trials, settings.group)
    # An id means one text in every import. The same text in two passages is two stimuli.
    parts = trials.filter(["stimulus", "passage"]).itertuples(index=False)
    ids = [digest(*own)[:ID_CHARACTERS] for own in parts]
    return trials.assign(stimulus_id=ids).join(groups, how="inner"), note


def _weights(run: Run, events: pd.DataFrame, cleaning: Cleaning, settings: Settings) -> np.ndarray:
    """(events, volumes): each event's response as a weighted sum of the series."""
    onsets, durations = events["onset"].to_numpy(), events["duration"].to_numpy()
    if settings.sampling == "glm":
        return glm_weights(run.times, onsets, durations, cleaning)
    starts, ends = (onsets + settings.lag + share * durations for share in SPANS[settings.sampling])
    return interpolating_weights(run.times, starts, ends)
