"""Testing what a plugin registers, with a named check for each promise. No result is stored."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mbench.core.assemblies import (
    align,
    flatten,
    make_activations,
    make_labels,
    make_responses,
    normalise,
    stimuli_of,
)
from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError, one_line, suggestion
from mbench.core.features import Extraction, Features
from mbench.core.metric import Metric
from mbench.core.options import Router
from mbench.core.protocols import DEFAULT_PROTOCOL, Protocol
from mbench.core.readout import Readout
from mbench.core.result import Score
from mbench.data.folds import checked
from mbench.data.splitting import make_splits
from mbench.registry import KINDS, Entry, Kind, default_registry
from mbench.scoring.evaluate import evaluate
from mbench.scoring.features import Reader
from mbench.scoring.jobs import plan
from mbench.scoring.summary import Summary
from mbench.training.train import plan_training

N_ROWS = 240
EXACT = Extraction(precision="fp32")
# What a plugin is tried with.
MODEL, BENCHMARK = "tf-idf", "demo.tom"


def check_plugin(name: str) -> dict[str, str | None]:
    """Test all that an installed plugin registers, as `mbench plugin check` does.

    Args:
        name: The plugin's entry point, as `mbench list plugins` shows it.

    Returns:
        For each check, such as "model letters: is repeatable", what is wrong, or None. A part's
        checks stop at the first that fails with an error.

    Example:
        assert not any(mbench.check_plugin("my-plugin").values())
    """
    registry = default_registry()
    if name in registry.plugins.failures:
        return {"loading": registry.plugins.failures[name]}
    if name not in registry.plugins.names:
        raise MbenchError(
            f"No plugin {name!r} is installed. {suggestion(name, registry.plugins.names)}"
        )
    problems: dict[str, str | None] = {"loading, and its hooks' names and arguments": None}
    for entry in (e for kind in KINDS for e in registry.entries(kind) if e.plugin == name):
        for check in CHECKS[entry.kind]:
            title = f"{entry.kind} {entry.name}: {check.__name__.replace('_', ' ')}"
            try:
                problems[title] = check(registry.find(entry.kind, entry.name))
            except Exception as error:
                problems[title] = str(error) if isinstance(error, MbenchError) else one_line(error)
                break
    return problems


def _unless(holds: object, problem: str) -> str | None:
    return None if holds else problem


def _score(model: object = MODEL, benchmark: object = BENCHMARK, **settings: Any) -> Score:
    (job,) = plan([model], [benchmark], **settings).make_ready()
    return evaluate(job, fresh=True)[0]


def _read(entry: Entry, order: slice = slice(None)) -> np.ndarray:
    """The activations of every other text, when the demo's are shown in this order."""
    stimuli = stimuli_of(normalise(default_registry().create("benchmark", BENCHMARK).load().target))
    assembly = Features.of(entry.create().activations(stimuli[order], EXACT)).assembly
    return align(flatten(assembly), stimuli[::2]).transpose("presentation", ...).values


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, atol=1e-3 * abs(first).max())


def gives_finite_activations(entry: Entry) -> None:
    demo = checked(default_registry().create("benchmark", BENCHMARK).load())
    Reader(Readout(), entry.create(), EXACT).read(demo)


def keeps_its_fingerprint(entry: Entry) -> str | None:
    same = entry.create().fingerprint() == entry.create().fingerprint()
    return _unless(same, "Its fingerprint changes by itself.")


def is_repeatable(entry: Entry) -> str | None:
    return _unless(_agree(_read(entry), _read(entry)), "Its activations change between calls.")


def ignores_the_order_of_texts(entry: Entry) -> str | None:
    same = _agree(_read(entry), _read(entry, slice(None, None, -1)))
    return _unless(same, "Its activations change with the order of the stimuli.")


def ignores_other_texts_if_it_says_so(entry: Entry) -> str | None:
    holds = not entry.create().reads_text_only or _agree(_read(entry), _read(entry, np.s_[::2]))
    return _unless(holds, "It sets reads_text_only, but its activations depend on the other texts.")


def loads_the_same_twice(entry: Entry) -> str | None:
    first, second = (normalise(entry.create().load().target) for _ in range(2))
    return _unless(first.equals(second), "Its data changes between loads. Seed whatever is random.")


def can_be_scored(entry: Entry) -> None:
    _score("length", entry.name)


def _summary(metric: Metric) -> Summary:
    """Of two layers: the data itself, and noise."""
    signal, noise = np.random.default_rng(0).normal(size=(2, N_ROWS, 8))
    rows = {"stimulus": [f"{row:03d}" for row in range(N_ROWS)]}
    of_labels = metric.capabilities.needs == "labels"
    target = make_labels(signal[:, 0] > 0, rows) if of_labels else make_responses(signal, rows, {})
    protocol: Protocol = default_registry().create("protocol", DEFAULT_PROTOCOL)
    (split,), _ = make_splits(Dataset(target), metric, protocol)
    source = make_activations(np.array([signal, noise]), stimuli_of(target), ["itself", "noise"])
    outcome = metric.evaluate(align(source, split.target), split.target, split.splits, protocol)
    return Summary.of(outcome, protocol, layers_asked_for=True)


def _chance(entry: Entry) -> float:
    return 0.5 if entry.create().capabilities.needs == "labels" else 0


def keeps_the_names_of_layers(entry: Entry) -> None:
    if list(_summary(entry.create()).layers) != ["itself", "noise"]:
        raise MbenchError("It does not keep the names of the layers.")


def scores_the_same_twice(entry: Entry) -> str | None:
    metric = entry.create()
    same = _summary(metric).layers == _summary(metric).layers
    return _unless(same, "Its scores change between calls.")


def scores_noise_at_chance(entry: Entry) -> str | None:
    found, chance = _summary(entry.create()).layers["noise"], _chance(entry)
    problem = f"Noise scores {found:.2f}, not {chance}: is there a leak?"
    return _unless(abs(found - chance) < 0.15, problem)


def scores_the_data_itself_high(entry: Entry) -> str | None:
    found = _summary(entry.create()).layers["itself"]
    return _unless(found > _chance(entry) + 0.25, f"The data itself scores only {found:.2f}.")


def stays_within_its_bounds(entry: Entry) -> str | None:
    (low, high), scores = entry.create().capabilities.bounds, _summary(entry.create()).layers
    within = all(low - 1e-6 <= score <= high + 1e-6 for score in scores.values())
    return _unless(within, f"It scores outside its bounds, {low:g} to {high:g}.")


def gives_a_plausible_error_if_any(entry: Entry) -> str | None:
    estimate = _summary(entry.create()).estimate
    error = estimate.sampled().error if estimate else 0.01
    problem = f"On {N_ROWS} rows its standard error is {error:.2g}: is `influence` scaled wrongly?"
    return _unless(1e-3 < error < 0.1, problem)


def reads_the_same_twice_where_it_suits(entry: Entry) -> str | None:
    model = default_registry().create("model", MODEL)
    demo = default_registry().create("benchmark", BENCHMARK)
    if not (readout := entry.create()).suits(model, demo.task):
        return None
    reader = Reader(readout, model, EXACT, demo.task if readout.gives == "predictions" else "")
    first, second = (reader.read(checked(demo.load())).assembly for _ in range(2))
    return _unless(first.equals(second), "What it reads changes between calls.")


def gives_the_same_score_twice(entry: Entry) -> str | None:
    first, second = (_score(protocol=entry.name).score for _ in range(2))
    return _unless(first == second, "Its scores change between calls. Seed its splitter.")


def can_be_planned(entry: Entry) -> None:
    plan_training(MODEL, entry.name, Router({}), Extraction())


CHECKS: dict[Kind, list[Callable[[Entry], str | None]]] = {
    "model": [
        gives_finite_activations,
        keeps_its_fingerprint,
        is_repeatable,
        ignores_the_order_of_texts,
        ignores_other_texts_if_it_says_so,
    ],
    "benchmark": [loads_the_same_twice, can_be_scored],
    "metric": [
        keeps_the_names_of_layers,
        scores_the_same_twice,
        scores_noise_at_chance,
        scores_the_data_itself_high,
        stays_within_its_bounds,
        gives_a_plausible_error_if_any,
    ],
    "readout": [reads_the_same_twice_where_it_suits],
    "protocol": [gives_the_same_score_twice],
    "recipe": [can_be_planned],
}
