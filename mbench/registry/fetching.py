"""Fetching and checking source files ahead of a run."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from mbench.core.options import Router, refuse_unknown
from mbench.data.sources import Source, fetch, published_sources
from mbench.registry import default_registry
from mbench.registry.lookup import create


def fetch_benchmarks(names: Sequence[str], options: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    """Make each benchmark's files present and sound, and yield how many it has."""
    checked: set[Source] = set()
    for name, sources in _sources(names, options).items():
        for source in (new := [source for source in sources if source not in checked]):
            if not source.own_copy() and source.state() == "damaged":
                source.download_path.unlink()
        for source, path in zip(new, fetch(new), strict=True):
            source.verify(path)
        checked.update(new)
        yield name, len(sources)


def stimuli(name: str, options: Mapping[str, Any]) -> Iterator[dict[str, str]]:
    """Each text that a model is shown, those of a training split included."""
    from mbench.core.assemblies import normalise, presentations_of, stimuli_of

    dataset = create("benchmark", name, **options).load()
    if dataset.stimuli is not None:
        rows = presentations_of(dataset.stimuli)
        yield from rows[["stimulus_id", "stimulus", "story"]].to_dict("records")
        return
    for part in (part for part in (dataset.train, dataset.target) if part is not None):
        rows = presentations_of(stimuli_of(normalise(part)))
        yield from rows[["stimulus_id", "stimulus"]].to_dict("records")


def fetch_model(name: str, options: Mapping[str, Any]) -> None:
    default_registry().create("model", name, Router(options)).fingerprint()


def data_status(names: Sequence[str], options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    state = cache(Source.state)
    for name, sources in _sources(names, options).items():
        missing = [source for source in sources if state(source) == "missing"]
        damaged = [source for source in sources if state(source) == "damaged"]
        yield {
            "benchmark": name,
            "present": len(sources) - len(missing) - len(damaged),
            "missing": [{"path": s.path, "origin": s.origin} for s in missing],
            "damaged": [{"path": s.path, "found_at": str(s.locate())} for s in damaged],
        }


def _sources(names: Sequence[str], options: Mapping[str, Any]) -> dict[str, list[Source]]:
    registry, router = default_registry(), Router(options)
    wanted = names or [entry.name for entry in registry.entries("benchmark")]
    benchmarks = [registry.create("benchmark", name, router) for name in wanted]
    refuse_unknown(options, router.declared)
    found = {benchmark.name: published_sources(benchmark) for benchmark in benchmarks}
    return {name: sources for name, sources in found.items() if sources or names}
