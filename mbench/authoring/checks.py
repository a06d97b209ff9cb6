"""Testing what a plugin registers, with a named check for each promise. No result is stored."""

from collections.abc import Callable
from contextlib import suppress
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
from mbench.core.model import Model
from mbench.core.options import Router
from mbench.core.prompts import yes_or_no
from mbench.core.protocols import DEFAULT_PROTOCOL, Protocol
from mbench.core.readout import Readout
from mbench.core.result import Score
from mbench.data.folds import checked
from mbench.data.splitting import make_splits
from mbench.data.texts import words
from mbench.data.user_data.likeness import variants
from mbench.registry import KINDS, Entry, Kind, default_registry, hookspecs
from mbench.registry.discovery import installed
from mbench.scoring.evaluate import evaluate
from mbench.scoring.features import Reader
from mbench.scoring.jobs import plan
from mbench.scoring.summary import Summary
from mbench.training.train import plan_training

Check = Callable[[Entry], str | None]

N_ROWS = 240
N_SAMPLES = 16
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
    problems: dict[str, str | None] = {
        "loading, and its hooks' names and arguments": _unmarked_hook(name)
    }
    for entry in (e for kind in KINDS for e in registry.entries(kind) if e.plugin == name):
        for check in _checks_for(entry):
            title = f"{entry.kind} {entry.name}: {check.__name__.replace('_', ' ')}"
            try:
                problems[title] = check(registry.find(entry.kind, entry.name))
            except Exception as error:
                problems[title] = str(error) if isinstance(error, MbenchError) else one_line(error)
                break
    return problems


def _unmarked_hook(name: str) -> str | None:
    plugin = dict(installed())[name.rstrip("+")]()
    for hook in (hook for hook in dir(hookspecs) if hook.startswith("mbench_")):
        if hasattr(plugin, hook) and not hasattr(getattr(plugin, hook), "mbench_impl"):
            return f"{hook} is never called, as it lacks @mbench.hookimpl."
    return None


def _checks_for(entry: Entry) -> list[Check]:
    with suppress(MbenchError):  # the first check then reports it
        if entry.kind == "model" and type(entry.create()).activations is Model.activations:
            return [keeps_its_fingerprint, gives_the_same_answers_twice]
    return CHECKS[entry.kind]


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


def gives_the_same_answers_twice(entry: Entry) -> str | None:
    demo = default_registry().create("benchmark", BENCHMARK)
    demo.prompts = yes_or_no(high=["Is this wrong?"], low=["Is this right?"])
    asked = [float(_score(entry.name, demo, options={"readout": "answer"})) for _ in range(2)]
    return _unless(abs(asked[0] - asked[1]) < 1e-4, "Its answers change between calls.")


def loads_the_same_twice(entry: Entry) -> str | None:
    first, second = (normalise(entry.create().load().target) for _ in range(2))
    return _unless(first.equals(second), "Its data changes between loads. Seed whatever is random.")


def keeps_variants_together(entry: Entry) -> str | None:
    stimuli = stimuli_of(normalise(entry.create().load().target))
    if len(set(stimuli["group"].values)) < len(stimuli):
        return None
    problem = "Some texts are variants of each other, and would leak. Give them one `group`."
    return _unless(variants([tuple(words(text)) for text in stimuli.values]) is None, problem)


def can_be_scored(entry: Entry) -> None:
    _score("length", entry.name)


def _summary(metric: Metric, seed: int = 0) -> Summary:
    """Of two layers: the data itself, and noise."""
    signal, noise = np.random.default_rng(seed).normal(size=(2, N_ROWS, 8))
    rows = {"stimulus": [f"{row:03d}" for row in range(N_ROWS)]}
    of_labels = metric.capabilities.needs == "labels"
    if metric.capabilities.takes_predictions and not of_labels:
        signal = signal[:, :1].repeat(signal.shape[1], axis=1)
    target = make_labels(signal[:, 0] > 0, rows) if of_labels else make_responses(signal, rows, {})
    protocol: Protocol = default_registry().create("protocol", DEFAULT_PROTOCOL)
    (split,), _ = make_splits(Dataset(target), metric, protocol)
    source = make_activations(np.array([signal, noise]), stimuli_of(target), ["itself", "noise"])
    if metric.capabilities.takes_predictions and not of_labels:
        source = source.isel(neuroid=0)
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
    if not _summary(metric := entry.create()).estimate:
        return None
    found = [_summary(metric, seed).estimate for seed in range(N_SAMPLES)]
    samples = [estimate.sampled() for estimate in found if estimate]
    error, spread = np.mean([s.error for s in samples]), np.std([s.value for s in samples], ddof=1)
    problem = (
        f"Its standard error is {error:.2g}, but over fresh data its score varies by {spread:.2g}: "
        "is `influence` scaled wrongly?"
    )
    return _unless(spread / 2 <= error <= 3 * spread, problem)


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


CHECKS: dict[Kind, list[Check]] = {
    "model": [
        gives_finite_activations,
        keeps_its_fingerprint,
        is_repeatable,
        ignores_the_order_of_texts,
        ignores_other_texts_if_it_says_so,
    ],
    "benchmark": [loads_the_same_twice, keeps_variants_together, can_be_scored],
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
