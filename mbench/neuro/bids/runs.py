"""Finding each run's files, and its timing."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mbench.core.errors import MbenchError, listing, one_line, suggestion
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.numbers import to_numbers
from mbench.data.tables import read_table
from mbench.neuro.bids.settings import Settings
from mbench.neuro.images import load_image

Entities = dict[str, str]
OF_THE_DERIVATIVE = ("space", "cohort", "res", "desc")
OWN_SPACES = {"", "T1w", "T2w", "anat", "func", "run", "boldref", "sbref", "individual"}
PLAUSIBLE_TR = (0.1, 20)
UNSTEADY = re.compile(r"non_?steady_?state_?outlier", re.IGNORECASE)
SECONDS_IN = {"sec": 1, "msec": 1e-3, "usec": 1e-6, "unknown": 1}


@dataclass(frozen=True)
class Run:
    name: str  # such as sub-01_task-read_run-1
    entities: Entities
    space: str
    bold: Path
    events: Path | None
    confounds: Path | None
    t_r: float
    n_unsteady: int  # the first volumes, taken before the signal had settled
    times: np.ndarray  # of the other volumes, on the clock of the events

    @property
    def subject(self) -> str:
        return f"sub-{self.entities['sub']}"


def find_runs(root: Path, settings: Settings) -> tuple[list[Run], list[str]]:
    """The runs of one task in one space, and a note on any that fMRIPrep has not processed."""
    if not root.is_dir():
        raise MbenchError(f"There is no folder {root}. Give the top folder of a BIDS data set.")
    images = _preprocessed(root, settings.derivatives)
    images = _of_subjects(images, settings.subjects)
    images = _one_of(images, "task", lambda e: e.get("task", ""), settings.task)
    in_mni = [path for path in images if _space(_entities(path)).startswith("MNI152")]
    images = _one_of(
        images if settings.space else in_mni or images, "space", _space, settings.space
    )
    runs = sorted(
        (_run(root, path, settings) for path in images), key=lambda run: _natural(run.name)
    )
    if twice := [name for name, n in Counter(run.name for run in runs).items() if n > 1]:
        raise MbenchError(f"There are several preprocessed images of {listing(twice)}. Keep one.")
    if runs[0].space.partition(":")[0] in OWN_SPACES and len({run.subject for run in runs}) > 1:
        raise MbenchError(
            "The images are in each subject's own space, so one atlas cannot fit them all. "
            "Run fMRIPrep with --output-spaces MNI152NLin2009cAsym."
        )
    tables = _of_subjects(
        _func_files(root, f"*_task-{runs[0].entities.get('task')}_*events.tsv"),
        settings.subjects,
        strict=False,
    )
    used = {run.events for run in runs}
    absent = [path.name.removesuffix("_events.tsv") for path in tables if path not in used]
    return runs, [f"No preprocessed image of {listing(absent)}."] if absent else []


def _preprocessed(root: Path, derivatives: Path | None) -> list[Path]:
    within = derivatives or root / "derivatives"
    folders = [within, *within.glob("*/"), *within.glob("*/fmriprep/")]
    found = {
        folder: images
        for folder in folders
        if (images := _func_files(folder, "*_desc-preproc_bold.nii", "*_desc-preproc_bold.nii.gz"))
    }
    if len(found) != 1 and within not in found:
        problem = f"several sets, in {listing(sorted(found))}" if found else "no"
        raise MbenchError(
            f"{within} has {problem} preprocessed images (sub-*/func/*_desc-preproc_bold.nii.gz). "
            "Name fMRIPrep's output folder with --derivatives."
        )
    return found.get(within) or next(iter(found.values()))


def _func_files(folder: Path, *patterns: str) -> list[Path]:
    places = (
        f"{place}/func/sub-{pattern}" for place in ("sub-*", "sub-*/ses-*") for pattern in patterns
    )
    return sorted(path for place in places for path in folder.glob(place))


def _of_subjects(
    paths: list[Path], subjects: list[str] | None, *, strict: bool = True
) -> list[Path]:
    wanted = {name.removeprefix("sub-") for name in subjects or ()}
    there = {_entities(path)["sub"] for path in paths}
    if strict and (name := min(wanted - there, default="")):
        raise MbenchError(f"No preprocessed image of subject {name}. {suggestion(name, there)}")
    return [path for path in paths if not wanted or _entities(path)["sub"] in wanted]


def _one_of(paths: list[Path], what: str, value_of: Any, asked: str | None) -> list[Path]:
    values = {path: value_of(_entities(path)) for path in paths}
    there = sorted(set(values.values()))
    fitting = (
        [asked] if asked in there else [v for v in there if not asked or v.startswith(f"{asked}:")]
    )
    if len(fitting) != 1:
        raise MbenchError(
            f"Choose one {what} with --{what}, from: {listing(filter(None, there), 20)}."
        )
    return [path for path in paths if values[path] in fitting]


def _entities(path: Path) -> Entities:
    """A file name's keys and values. fMRIPrep may write run-01 as run-1."""
    pairs = dict(re.findall(r"(?:^|_)([a-z]+)-([^_.]+)", path.name))
    return pairs | ({"run": pairs["run"].lstrip("0") or "0"} if "run" in pairs else {})


def _space(entities: Entities) -> str:
    details = [f"{key}-{entities[key]}" for key in ("cohort", "res") if key in entities]
    return ":".join([entities.get("space", ""), *details])


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(9), name)


def _run(root: Path, bold: Path, settings: Settings) -> Run:
    entities = _entities(bold)
    raw = {key: value for key, value in entities.items() if key not in OF_THE_DERIVATIVE}
    subject = root / f"sub-{raw['sub']}"
    session = subject / f"ses-{raw['ses']}" if "ses" in raw else subject
    levels = list(dict.fromkeys([root, subject, session, session / "func"]))
    events = _applicable(levels, "*events.tsv", raw)
    confounds = _applicable([bold.parent], "*_desc-confounds_*.tsv", raw | {"desc": "confounds"})
    sidecars = [
        *_applicable(levels, "*bold.json", raw),
        *_applicable([bold.parent], "*bold.json", entities),
    ]

    image = load_image(bold)
    if image.ndim != 4:
        raise MbenchError(f"{bold} has the shape {image.shape}; a run needs four dimensions.")
    t_r, start = _timing(bold, image.header, sidecars, settings.start_time)
    n_unsteady = _unsteady_volumes(confounds[-1], settings) if confounds else 0
    return Run(
        "_".join(f"{key}-{value}" for key, value in raw.items()),
        raw,
        _space(entities),
        bold,
        events[-1] if events else None,
        confounds[-1] if confounds else None,
        t_r,
        n_unsteady,
        start + t_r * np.arange(n_unsteady, image.shape[3]),
    )


def _unsteady_volumes(confounds: Path, settings: Settings) -> int:
    """fMRIPrep gives each a column of its own, which is 1 for that volume."""
    table = read_table(confounds, [], settings.encoding, keys_needed=False)
    flags = table.loc[:, [bool(UNSTEADY.match(name)) for name in table.columns]]
    flagged = np.flatnonzero((to_numbers(flags, confounds, settings.decimal) > 0).any(axis=1))
    return int(flagged.max(initial=-1)) + 1


def _applicable(folders: Iterable[Path], pattern: str, entities: Entities) -> list[Path]:
    """BIDS's inheritance: the files that name no other run, the most specific last."""
    found = []
    for folder in folders:
        own = [path for path in folder.glob(pattern) if _entities(path).items() <= entities.items()]
        own = [path for path in own if not path.name.startswith(".")]
        found += sorted(own, key=lambda path: (len(_entities(path)), path.name))
    return found


def _timing(
    bold: Path, header: Any, sidecars: list[Path], given_start: float | None
) -> tuple[float, float]:
    """The repetition time, and the time of the first volume after slice-timing correction."""
    metadata: dict[str, tuple[Any, Path]] = {}
    for path in sidecars:
        try:
            metadata |= {k: (v, path) for k, v in json.loads(path.read_bytes()).items()}
        except (ValueError, AttributeError, RecursionError) as error:
            raise MbenchError(f"{path} is not a JSON object ({one_line(error)}).") from error
    if "VolumeTiming" in metadata:
        raise MbenchError(f"{metadata['VolumeTiming'][1]} has VolumeTiming; a steady TR is needed.")
    step, unit = float(header.get_zooms()[3]), header.get_xyzt_units()[1]
    unset = unit not in SECONDS_IN or (step, unit) == (1, "unknown")
    t_r, origin = metadata.get(
        "RepetitionTime", (None if unset else round(step * SECONDS_IN[unit], 6), bold)
    )
    if not (isinstance(t_r, int | float) and PLAUSIBLE_TR[0] <= t_r <= PLAUSIBLE_TR[1]):
        found = (
            "no repetition time" if t_r is None else f"an implausible repetition time, {t_r!r} s"
        )
        raise MbenchError(
            f"{origin} gives {found}. Set RepetitionTime, in seconds, in the sidecar."
        )
    if "StartTime" not in metadata and given_start is None:
        _ask_if_shifted(bold, {key: value for key, (value, _) in metadata.items()}, t_r)
    start, origin = metadata.get("StartTime", (given_start or 0, bold))
    if not (isinstance(start, int | float) and 0 <= start <= t_r):
        raise MbenchError(f"{origin} has StartTime {start!r}, which is not within the first TR.")
    return float(t_r), float(start)


def _ask_if_shifted(bold: Path, metadata: dict[str, Any], t_r: float) -> None:
    """Before 20.2.4, fMRIPrep corrected to the middle slice, or not at all, and said neither."""
    if not metadata.get("SliceTimingCorrected", "SliceTiming" in metadata):
        return
    try:
        middle = round((min(times := metadata["SliceTiming"]) + max(times)) / 2, 3)
    except KeyError, TypeError, ValueError:
        middle = t_r / 2
    raise AmbiguityError(
        f"{bold.name} has no StartTime, though its slices may have been shifted in time. fMRIPrep "
        "before 20.2.4 did so whenever it had SliceTiming, unless run with --ignore slicetiming.",
        [
            Reading(
                "take the volumes as corrected to the middle slice", {"start_time": str(middle)}
            ),
            Reading("take them as not corrected", {"start_time": "0"}),
        ],
    )
