"""The record of how a result was made."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any, cast

from mbench.core.features import Features
from mbench.core.options import as_json, of_owners
from mbench.core.protocols import Protocol
from mbench.core.provenance import ModelFacts, Provenance
from mbench.runtime.parallel import chunks
from mbench.scoring.held_out import HeldOut
from mbench.scoring.jobs import Job
from mbench.stats.estimates import Jackknife
from mbench.store.code import is_built_in, library_versions
from mbench.store.digests import digest

MAX_FILES_LISTED = 10
ROWS_AT_ONCE = 256
KINDS = ("model", "readout", "benchmark", "metric", "protocol")


def provenance(
    job: Job, features: Features, halves: Sequence[HeldOut], estimate: Jackknife | None
) -> Provenance:
    tested = {tuple(sorted(t.tested("stimulus_id"))) for half in halves for t in half.targets}
    model = job.model
    owners = [(kind, getattr(job, kind).options) for kind in KINDS]
    scoring = of_owners(owners[2:])
    unused = () if job.readout.needs_training_split else job.benchmark.training_options
    facts = {"name": model.canonical_name(), "fingerprint": model.fingerprint()}
    return {
        "created": datetime.now(UTC).isoformat(),
        "key": job.key,
        "model": cast(ModelFacts, model.provenance() | facts),
        "benchmark": {
            "name": job.benchmark.canonical_name(),
            "kind": job.benchmark.kind,
            "version": job.benchmark.version,
            "citation": job.benchmark.citation,
        },
        "readout": halves[0].readout.provenance(),
        "controls": {control.name: control.fingerprint() for control in job.more_controls},
        "data": job.data_digests and by_folder(job.data_digests),
        "stimuli": digest(sorted(tested)),
        "responses": _responses_digest(halves),
        "held_out": any(half.is_reduced for half in halves),
        "options": of_owners(owners),
        "scoring_options": {k: v for k, v in scoring.items() if k not in unused}
        | job.readout.terms()
        | _method(job.protocol)
        | _inferred(halves),
        "chosen": _chosen(job),
        "pooling": job.extraction.pooling,
        "precision": features.precision,
        "device": features.device,
        "asked_for": job.extraction.model_dump(mode="json") | {"context": job.context},
        "code": job.code,
        "versions": {"python": platform.python_version(), **library_versions()},
        "influence": estimate.brief_influence() if estimate else None,
    }


def _method(protocol: Protocol) -> dict[str, str]:
    """A third party's protocol may change under its name, so its choices count too."""
    if is_built_in(protocol):
        return {}
    choices = {field.name: getattr(protocol, field.name) for field in fields(protocol)}
    choices["splitter"] = type(protocol.splitter).__name__, vars(protocol.splitter)
    return {"method": digest(choices)[:6]}


def _inferred(halves: Sequence[HeldOut]) -> dict[str, str]:
    """How the data were read where no option said so. Scores read otherwise are ranked apart."""
    offsets = {name for half in halves for target in half.targets for name in target.offsets}
    removed = {"offsets": ",".join(sorted(offsets))} if offsets else {}
    return {**halves[0].dataset.inferred, **removed}


def _responses_digest(halves: Sequence[HeldOut]) -> str:
    """This identifies data that comes from no file."""
    total = hashlib.sha256()
    for half in halves:
        values = half.dataset.target.values
        values = values.astype(str) if values.dtype == object else values
        for rows in chunks(len(values), ROWS_AT_ONCE):
            total.update(values[rows].tobytes())
    return total.hexdigest()


def _chosen(job: Job) -> dict[str, Any]:
    """The ways of reading the model that differ from the defaults."""
    changed = as_json(job.model.options, changed_only=True)
    chosen = {key: str(value) for key, value in changed.items()}
    if job.context:
        chosen["context"] = str(job.context)
    if not (job.is_fitted and job.model.has_tokens):
        return chosen
    if job.extraction.pooling != job.protocol.pooling:
        chosen["pooling"] = job.extraction.pooling
    if job.extraction.layers != job.metric.capabilities.default_layers:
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
