"""The record of how a result was made."""

import platform
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from mbench.core.digests import digest, library_versions
from mbench.workflows.jobs import Job
from mbench.workflows.views import View

MOST_FILES_LISTED = 10


def provenance(job: Job, ran_with: Mapping[str, Any], views: Sequence[View]) -> dict[str, Any]:
    """`ran_with` holds the precision and device that the model really used."""
    return {
        "created": datetime.now(UTC).isoformat(),
        "key": job.key,
        "model": {"fingerprint": job.model.fingerprint(), **job.model.provenance()},
        "benchmark": {"version": job.benchmark.version, "citation": job.benchmark.citation},
        "data": job.data_digests and by_folder(job.data_digests),
        "stimuli": digest(
            sorted({tuple(sorted(p.tested_ids)) for view in views for p in view.problems})
        ),
        "options": {key: value for part in job.options.values() for key, value in part.items()},
        "pooling": job.extraction.pooling,
        "precision": ran_with.get("precision"),
        "device": ran_with.get("device"),
        "asked_for": job.extraction.model_dump(mode="json"),
        "code": job.code,
        "versions": {"python": platform.python_version(), **library_versions()},
    }


def by_folder(digests: Mapping[str, str]) -> dict[str, str]:
    """The same digests, but one for all the files of a crowded folder."""
    folders: dict[str, dict[str, str]] = {}
    for path, value in digests.items():
        folders.setdefault(path.partition("/")[0], {})[path] = value
    brief: dict[str, str] = {}
    for folder, files in folders.items():
        brief |= files if len(files) <= MOST_FILES_LISTED else {f"{folder}/": digest(files)}
    return brief
