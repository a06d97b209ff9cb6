"""Rebuilding the Koster-Hale fMRI archives from an fMRIPrep run of ds000212."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mbench.core.benchmark import Imported
from mbench.core.errors import MbenchError, listing
from mbench.core.options import parse_options
from mbench.neuro.bids.runs import Run, find_runs
from mbench.neuro.bids.series import atlas_for, for_each_run
from mbench.neuro.bids.settings import Selection, Settings
from mbench.plugins.benchmarks.koster_hale.archives import (
    REPETITION_TIME,
    Archive,
    read_archive,
    write_archive,
)
from mbench.plugins.benchmarks.koster_hale.files import N_RUNS, TASK, archive_path, events_path
from mbench.store.files import atomic_file


def rebuild(root: Path, folder: Path, given: Mapping[str, Any]) -> Imported:
    """Write the archives and event tables as MBENCH_DATA holds them."""
    if fixed := sorted(given.keys() - (Selection.model_fields.keys() - {"task", "atlas"})):
        raise MbenchError(f"The preset follows the published method. Leave out {listing(fixed)}.")
    if folder.suffix == ".nc" or folder.is_file():
        raise MbenchError("The preset writes a folder, to be used as MBENCH_DATA. Name a folder.")
    settings = parse_options(Settings, {**given, "task": TASK, "start_time": 0})
    runs, notes = find_runs(root, settings)
    _check(runs, folder)
    atlas = atlas_for(runs[0], settings)

    def write(run: Run, series: np.ndarray, _: object) -> None:
        place = run.subject, int(run.entities["run"])
        every_volume = np.pad(np.nan_to_num(series), [(run.n_unsteady, 0), (0, 0)])
        archive = Archive(every_volume, settings.simulated, str(atlas))
        write_archive(folder / archive_path(*place), archive)
        if run.events and not (copy := folder / events_path(*place)).exists():
            with atomic_file(copy) as file:
                file.write(run.events.read_bytes())

    _, lost = for_each_run(write, runs, atlas, settings)
    summary = f"{len(runs) // N_RUNS} subjects, {len(runs)} runs" + (
        " [simulated]" if settings.simulated else ""
    )
    return Imported(folder, summary, [f"Atlas: {atlas}.", *notes, *lost])


def _check(runs: list[Run], folder: Path) -> None:
    for subject in sorted({run.subject for run in runs}):
        numbers = [run.entities.get("run", "none") for run in runs if run.subject == subject]
        if numbers != [str(number) for number in range(1, N_RUNS + 1)]:
            raise MbenchError(
                f"{subject} has the runs {listing(numbers, 9)}, not 1 to {N_RUNS}. Preprocess them "
                "all, or choose --subjects."
            )
    for run in runs:
        if run.t_r != REPETITION_TIME:
            raise MbenchError(f"{run.name} has a TR of {run.t_r} s, so it is not from ds000212.")
        path = folder / archive_path(run.subject, int(run.entities["run"]))
        if path.exists() and not read_archive(path).rebuilt:
            raise MbenchError(f"{path} is a published archive. Choose another folder.")
