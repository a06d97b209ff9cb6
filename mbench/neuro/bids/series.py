"""A run's cleaned series for each region, as nilearn's maskers give them."""

from collections.abc import Callable, Sequence
from importlib import metadata

import numpy as np
from nilearn import signal

from mbench.core.errors import MbenchError, listing
from mbench.data.numbers import to_numbers
from mbench.data.tables import named_columns, read_table
from mbench.neuro.atlas import AtlasFile, VoxelMask, find_atlas
from mbench.neuro.bids.runs import Run
from mbench.neuro.bids.settings import Settings
from mbench.neuro.images import load_image
from mbench.neuro.parcellation import Parcellation
from mbench.runtime.parallel import run_on_cores
from mbench.runtime.progress import progress
from mbench.store import cache
from mbench.store.code import code_digest
from mbench.store.digests import digest, file_digest

MIN_VOLUMES = 20  # the high-pass filter pads each end with 18


class Cleaning:
    """Detrending, the high-pass filter and the removal of confounds, for one run."""

    def __init__(self, run: Run, settings: Settings) -> None:
        self._run, self._high_pass = run, settings.high_pass
        self._confounds = _read_confounds(run, settings)
        if self._high_pass >= 0.25 / run.t_r:
            raise MbenchError(
                f"A high-pass at {self._high_pass} Hz leaves too little. Give it in Hz."
            )
        n_confounds = 0 if self._confounds is None else self._confounds.shape[1]
        if len(run.times) < max(MIN_VOLUMES, n_confounds + 5):
            raise MbenchError(
                f"{run.bold} has only {len(run.times)} volumes, too few to clean. Remove the run."
            )

    def __call__(self, columns: np.ndarray, *, standardise: bool = True) -> np.ndarray:
        return signal.clean(
            columns,
            detrend=True,
            standardize="zscore_sample" if standardise else None,
            confounds=self._confounds,
            high_pass=self._high_pass or None,
            t_r=self._run.t_r,
        )


def atlas_for(run: Run, settings: Settings) -> AtlasFile:
    if settings.mask:
        return VoxelMask(settings.mask.expanduser(), load_image(run.bold))
    if settings.atlas.lower().startswith("difumo") and not run.space.startswith("MNI152"):
        raise MbenchError(
            f"DiFuMo is in MNI152 space, but the images are in {run.space or 'another'}. Run "
            "fMRIPrep with --output-spaces MNI152NLin2009cAsym, or give an --atlas of your own."
        )
    return find_atlas(settings.atlas, settings.atlas_names)


def for_each_run[T](
    use: Callable[[Run, np.ndarray, Cleaning], T],
    runs: Sequence[Run],
    atlas: AtlasFile,
    settings: Settings,
) -> tuple[list[T], list[str]]:
    """`use(run, series, cleaning)` for each run, and notes. A region with no data there is NaN."""
    cleanings = [Cleaning(run, settings) for run in runs]  # every table is checked before any image
    parcellation, code = Parcellation(atlas), code_digest(__name__)
    method = atlas.digest, settings.smoothing, code, metadata.version("nilearn")

    def work(run: Run, cleaning: Cleaning) -> tuple[T, np.ndarray]:
        key = digest(file_digest(run.bold), method)
        if code and (found := cache.load_array(key, "imaging")):
            raw = found[0]
        else:
            raw = parcellation.series(load_image(run.bold), settings.smoothing)
            cache.save_array(key, raw, {}, "imaging")
        raw = raw[run.n_unsteady :]
        if (empty := np.ptp(raw, axis=0) == 0).all():
            raise MbenchError(
                f"No region of the atlas {atlas.name} has data in {run.bold}. Both must be in "
                "one space."
            )
        return use(run, np.where(empty, np.nan, cleaning(raw)), cleaning), empty

    jobs = list(zip(runs, cleanings, strict=True))
    with progress("Reading runs") as update:
        done = run_on_cores(work, jobs, max_workers=settings.workers, update=update)
    results, empty = zip(*done, strict=True)
    never, sometimes = np.all(empty, axis=0), np.any(empty, axis=0)
    notes = [
        f"{lost.sum():,} region(s) have no data {when}: {listing(atlas.regions['name'][lost])}."
        for when, lost in {"in any run": never, "in some runs": sometimes & ~never}.items()
        if lost.any()
    ]
    if n_unsteady := sum(run.n_unsteady for run in runs):
        notes.append(f"{n_unsteady:,} volume(s) before the steady state are left out.")
    return list(results), notes


def _read_confounds(run: Run, settings: Settings) -> np.ndarray | None:
    if not (names := settings.confounds) or names[0].lower() == "none":
        return None
    if (path := run.confounds) is None:
        raise MbenchError(
            f"{run.name} has no *_desc-confounds_timeseries.tsv beside its image. "
            "Add it, or go without: --confounds none."
        )
    hint = "Choose the columns with --confounds."
    table = named_columns(read_table(path, names, settings.encoding, hint), names, path)
    if len(table) != (n_volumes := run.n_unsteady + len(run.times)):
        raise MbenchError(f"{path} has {len(table)} rows, but its run {n_volumes} volumes.")
    values = to_numbers(table, path, settings.decimal).copy()
    # A derivative has no value for the first volume.
    values[:1] = np.where(np.isnan(values[:1]), values[1:2], values[:1])
    if len(gaps := np.argwhere(~np.isfinite(values[1:]))):
        row, column = gaps[0]
        raise MbenchError(
            f"{path}, column {names[column]}, row {row + 2} (line {table.index[row + 1]}): a value "
            "is missing, which only the first row's may be."
        )
    return values[run.n_unsteady :]
