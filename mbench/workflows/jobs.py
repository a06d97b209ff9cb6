"""Planning: from what the user typed to jobs whose names and options are known to be valid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mbench.core.contracts import Benchmark, Extraction, Metric, Model
from mbench.core.digests import code_digest, digest, library_versions
from mbench.core.errors import MbenchError
from mbench.core.options import parse_options, refuse_unknown
from mbench.core.protocols import Protocol, protocol_named
from mbench.registry import Entry, Kind, Registry, default_registry


@dataclass(frozen=True)
class Job:
    model: Model
    benchmark: Benchmark
    metric: Metric
    protocol: Protocol
    extraction: Extraction
    entries: Sequence[Entry]

    @property
    def plugins(self) -> dict[Kind, Model | Benchmark | Metric]:
        return {"model": self.model, "benchmark": self.benchmark, "metric": self.metric}

    @property
    def options(self) -> dict[str, dict[str, Any]]:
        return {
            kind: plugin.options.model_dump(mode="json") for kind, plugin in self.plugins.items()
        }

    @cached_property
    def data_digests(self) -> dict[str, str] | None:
        return self.benchmark.digests()

    @cached_property
    def code(self) -> str | None:
        """A digest of mbench and of every package that supplies a part of this job."""
        modules = [__name__, *(entry.module for entry in self.entries)]
        for plugin in self.plugins.values():
            modules += [
                base.__module__ for base in type(plugin).__mro__ if hasattr(base, "Options")
            ]
        packages = {module and module.partition(".")[0] for module in modules}
        digests = {package and code_digest(package) for package in packages}
        return None if None in digests else digest(sorted(map(str, digests)))

    @cached_property
    def key(self) -> str | None:
        """What a stored result must match; None if any part has no fingerprint."""
        fingerprints = [self.data_digests, self.model.fingerprint(), self.code]
        if None in fingerprints:
            return None
        names = [plugin.name for plugin in self.plugins.values()]
        settings = [self.protocol, self.extraction.model_dump(), self.options]
        return digest(fingerprints, names, settings, library_versions())


def plan(
    models: Sequence[object],
    benchmarks: Sequence[object],
    *,
    metric: object = None,
    protocol: str = "standard",
    extraction: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
    registry: Registry | None = None,
) -> list[Job]:
    """A job for each model and benchmark, a model's jobs together."""
    registry, options = registry or default_registry(), options or {}
    rules = protocol_named(protocol)
    asked = {key: value for key, value in (extraction or {}).items() if value is not None}

    def build(kind: Kind, spec: object) -> tuple[Entry, Any]:
        entry = registry.find(kind, spec)
        return entry, entry.create().configured(options)

    tasks = []
    for benchmark_entry, benchmark in (build("benchmark", spec) for spec in benchmarks):
        metric_entry, measure = build("metric", metric or benchmark.default_metric)
        if measure.needs != benchmark.kind:
            raise MbenchError(
                f"The metric {measure.name} needs {measure.needs}, but {benchmark.name} has "
                f"{benchmark.kind}. Leave the metric out to use {benchmark.default_metric}."
            )
        defaults = {"pooling": rules.pooling, "layers": measure.default_layers}
        how = parse_options(Extraction, defaults | asked)
        tasks.append((benchmark, measure, how, [benchmark_entry, metric_entry]))

    jobs = [
        Job(model, benchmark, measure, rules, how, [model_entry, *entries])
        for model_entry, model in (build("model", spec) for spec in models)
        for benchmark, measure, how, entries in tasks
    ]
    refuse_unknown(options, [plugin.Options for job in jobs for plugin in job.plugins.values()])
    for job in jobs:
        with registry.suggesting(job.model.name):
            _ = (
                job.key
            )  # this fetches data and weights, so what is missing shows before any job runs
    return jobs
