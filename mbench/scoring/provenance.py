"""The record of how a result was made."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mbench.scoring.held_out import View
from mbench.scoring.jobs import Job
from mbench.stats.estimates import Jackknife
from mbench.store.digests import digest, library_versions

MAX_FILES_LISTED = 10
ROWS_AT_ONCE = 256


def provenance(
    job: Job, ran_with: Mapping[str, Any], views: Sequence[View], estimate: Jackknife | None
) -> dict[str, Any]:
    """`ran_with` holds the precision and device that the model really used."""
    return {
        "created": datetime.now(UTC).isoformat(),
        "key": job.key,
        "model": {
            "name": job.model.canonical_name(),
            "fingerprint": job.model.fingerprint(),
            **job.model.provenance(),
        },
        "benchmark": {
            "name": job.benchmark.canonical_name(),
            "kind": job.benchmark.kind,
            "version": job.benchmark.version,
            "citation": job.benchmark.citation,
        },
        "data": job.data_digests and by_folder(job.data_digests),
        "stimuli": digest(
            sorted(
                {tuple(sorted(p.tested("stimulus_id"))) for view in views for p in view.problems}
            )
        ),
        "responses": _responses_digest(views),
        "held_out": any(view.held_out for view in views),
        "options": _shown(job.model.options, job.benchmark.options, job.metric.options),
        "scoring_options": _shown(job.benchmark.options, job.metric.options) | _inferred(views),
        "chosen": _chosen(job),
        "pooling": job.extraction.pooling,
        "precision": ran_with.get("precision"),
        "device": ran_with.get("device"),
        "asked_for": job.extraction.model_dump(mode="json"),
        "code": job.code,
        "versions": {"python": platform.python_version(), **library_versions()},
        "influence": estimate and estimate.brief_influence(),
    }


def _inferred(views: Sequence[View]) -> dict[str, str]:
    """How the data were read where no option said so. Scores read otherwise are ranked apart."""
    offsets = {name for view in views for problem in view.problems for name in problem.offsets}
    removed = {"offsets": ",".join(sorted(offsets))} if offsets else {}
    return {**views[0].dataset.inferred, **removed}


def _responses_digest(views: Sequence[View]) -> str:
    """This identifies data that comes from no file."""
    total = hashlib.sha256()
    for view in views:
        values = view.dataset.target.values
        values = values.astype(str) if values.dtype == object else values
        for start in range(0, len(values), ROWS_AT_ONCE):
            total.update(values[start : start + ROWS_AT_ONCE].tobytes())
    return total.hexdigest()


def _shown(*option_sets: BaseModel) -> dict[str, Any]:
    """A file goes by its name alone; `data` has its digest."""
    files = {k: v.name for own in option_sets for k, v in own if isinstance(v, Path)}
    return {k: v for own in option_sets for k, v in own.model_dump(mode="json").items()} | files


def _chosen(job: Job) -> dict[str, Any]:
    """The ways of reading the model that differ from the defaults."""
    changed = job.model.options.model_dump(exclude_defaults=True)
    chosen = {key: str(value) for key, value in _shown(job.model.options).items() if key in changed}
    if not (job.benchmark.with_train and job.model.has_tokens):
        return chosen
    if job.extraction.pooling != job.protocol.pooling:
        chosen["pooling"] = job.extraction.pooling
    if job.extraction.layers != job.metric.default_layers:
        chosen["layers"] = ",".join(job.extraction.layers or ())
    return chosen


def by_folder(digests: Mapping[str, str]) -> dict[str, str]:
    """The same digests, but one for all the files of a crowded folder."""
    folders: dict[str, dict[str, str]] = {}
    for path, value in digests.items():
        folders.setdefault(path.partition("/")[0], {})[path] = value
    brief: dict[str, str] = {}
    for folder, files in folders.items():
        brief |= files if len(files) <= MAX_FILES_LISTED else {f"{folder}/": digest(files)}
    return brief
