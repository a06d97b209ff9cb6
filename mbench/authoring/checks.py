"""Testing what a plugin registers against its contract. Nothing is stored."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from mbench.core.assemblies import (
    align,
    make_activations,
    make_labels,
    make_responses,
    normalise,
    stimuli_of,
)
from mbench.core.contracts import Dataset, Extraction
from mbench.core.errors import MbenchError, one_line, suggestion
from mbench.core.protocols import STANDARD
from mbench.data.splitting import make_splits
from mbench.registry import KINDS, Entry, default_registry
from mbench.scoring import features
from mbench.scoring.evaluate import evaluate
from mbench.scoring.jobs import plan
from mbench.scoring.summary import Summary
from mbench.training.train import plan_training

N_ROWS = 240


def check_plugin(name: str) -> dict[str, str | None]:
    """For each part of an installed plugin, what is wrong with it, or None."""
    registry = default_registry()
    if name in registry.plugins.failures:
        return {"loading": registry.plugins.failures[name]}
    if name not in registry.plugins.names:
        raise MbenchError(
            f"No plugin {name!r} is installed. {suggestion(name, registry.plugins.names)}"
        )
    problems: dict[str, str | None] = {"loading, and its hooks' names and arguments": None}
    for entry in (
        entry for kind in KINDS for entry in registry.entries(kind) if entry.plugin == name
    ):
        try:
            CHECKS[entry.kind](registry.find(entry.kind, entry.name))
            problems[f"{entry.kind} {entry.name}"] = None
        except Exception as error:
            problems[f"{entry.kind} {entry.name}"] = (
                str(error) if isinstance(error, MbenchError) else one_line(error)
            )
    return problems


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise MbenchError(problem)


def _check_model(entry: Entry) -> None:
    model, twin, how = entry.create(), entry.create(), Extraction(precision="fp32", fresh=True)
    _require(model.fingerprint() == twin.fingerprint(), "Its fingerprint changes by itself.")
    demo = default_registry().create("benchmark", "demo.tom").load()
    first = features.activations(model, demo, how)
    stimuli = stimuli_of(demo.target)
    again = align(twin.activations(stimuli[::-1], how), stimuli).transpose(*first.dims)
    _require(
        np.allclose(first, again, atol=1e-3 * np.abs(first.values).max()),
        "Its activations change between calls, or with the order of the stimuli.",
    )


def _check_benchmark(entry: Entry) -> None:
    first, second = (normalise(entry.create().load().target) for _ in range(2))
    _require(first.equals(second), "Its data changes between loads. Seed whatever is random.")
    evaluate(*plan(["length"], [entry.name]))


def _check_metric(entry: Entry) -> None:
    metric, (signal, noise) = entry.create(), np.random.default_rng(0).normal(size=(2, N_ROWS, 8))
    rows = {"stimulus": [f"{row:03d}" for row in range(N_ROWS)]}
    target = (
        make_labels(signal[:, 0] > 0, rows)
        if metric.needs == "labels"
        else make_responses(signal, rows, {})
    )
    (problem,), _ = make_splits(Dataset(target), metric, STANDARD)
    source = make_activations(np.array([signal, noise]), stimuli_of(target), ["itself", "noise"])

    def layers(source: xr.DataArray) -> dict[str, float]:
        outcome = metric.evaluate(source, problem.target, problem.splits, STANDARD)
        return Summary.of(outcome, STANDARD, layers_asked_for=True).layers

    found, chance = layers(source), 0.5 if metric.needs == "labels" else 0
    _require(list(found) == ["itself", "noise"], "It does not keep the names of the layers.")
    _require(found == layers(source), "Its scores change between calls.")
    _require(
        abs(found["noise"] - chance) < 0.15,
        f"Noise scores {found['noise']:.2f}, not {chance}: is there a leak?",
    )
    _require(found["itself"] > chance + 0.25, f"The data itself scores only {found['itself']:.2f}.")


def _check_recipe(entry: Entry) -> None:
    plan_training("length", entry.name, {}, Extraction())


CHECKS: dict[str, Callable[[Entry], None]] = {
    "model": _check_model,
    "benchmark": _check_benchmark,
    "metric": _check_metric,
    "recipe": _check_recipe,
}
