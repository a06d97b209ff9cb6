"""Repeating an experiment, and counting how often mbench's statements about it are right."""

import numpy as np
import pandas as pd

from calibration.worlds import World
from mbench.core.outcome import BEYOND, SCORE, Outcome
from mbench.plugins.protocols import STANDARD
from mbench.registry import default_registry
from mbench.scoring.summary import Summary
from mbench.stats.estimates import ALPHA, Jackknife, Sampled
from mbench.stats.significance import paired_difference

STRONG = 1.0


def repeat(world: World, metric_name: str, seed: int) -> dict[str, Sampled | float]:
    experiment, metric = world.draw(seed), default_registry().create("metric", metric_name)
    models = experiment.models(
        a=(False, 0), b=(True, 0), twin=(False, 0), better=(False, world.edge)
    )
    splits = STANDARD.splitter.split(world.template)

    control = experiment.control()

    def outcome(signal: float, *names: str) -> Outcome:
        setting = experiment.responses(signal), splits, STANDARD
        controls = [control] if metric_name == "ridge-pearson" else []
        return metric.evaluate_with_controls(models.sel(layer=list(names)), controls, *setting)[0]

    def estimate(found: Outcome, name: str, what: str = SCORE) -> list[Jackknife]:
        return [estimate_of(found, name, what)]

    noise, weak, strong = (
        outcome(0, "a", "b"),
        outcome(world.weak, "a", "b"),
        outcome(STRONG, "a", "b", "twin", "better"),
    )
    both_layers = Summary.of(noise, STANDARD, layers_asked_for=True)
    (weak_a,), (strong_a,) = estimate(weak, "a"), estimate(strong, "a")
    found = {
        "score: noise": both_layers.estimate.sampled(),
        "score: weak signal": weak_a.sampled(),
        "score: strong signal": strong_a.sampled(),
        "compare: noise": paired_difference(estimate(noise, "a"), estimate(noise, "b")),
        "compare: equal, weak": paired_difference([weak_a], estimate(weak, "b")),
        "compare: equal, other causes": paired_difference([strong_a], estimate(strong, "b")),
        "compare: equal, same causes": paired_difference([strong_a], estimate(strong, "twin")),
        "compare: better": paired_difference([strong_a], estimate(strong, "better")),
        "best_layer: noise": both_layers.picked_score,
    }
    if BEYOND in noise.estimates:
        for case, own in {"noise": noise, "weak signal": weak, "strong signal": strong}.items():
            found[f"beyond: {case}"] = estimate_of(own, "a", BEYOND).sampled()
        twins = (estimate(strong, name, BEYOND) for name in ("a", "twin"))
        found["compare beyond: equal"] = paired_difference(*twins)
    return found


def estimate_of(found: Outcome, layer: str, what: str = SCORE) -> Jackknife:
    own = found.estimates[what]
    value = (found.scores if own.value is None else own.value).sel(layer=layer).values.mean()
    return Jackknife.of(value, {name: term.sel(layer=layer) for name, term in own.terms.items()})


def summarise(repeats: list[dict[str, Sampled | float]]) -> pd.DataFrame:
    """The true value is the mean over repeats, and the true error their deviation.

    Where a model has nothing to add to the controls, the true value of what it adds is 0.
    """
    rows = {}
    for case in repeats[0]:
        found = [one[case] for one in repeats]
        values = np.array([getattr(one, "value", one) for one in found])
        mean, spread = values.mean(), values.std(ddof=1)
        rows[case] = {"mean": mean, "spread": spread, "effect": mean / spread}
        if isinstance(found[0], Sampled):
            true = 0 if case.startswith("beyond: noise") else mean
            low, high = np.transpose([one.interval() for one in found])
            rows[case] |= {
                "rejects": np.mean([one.p_above_zero() < ALPHA for one in found]),
                "covers": np.mean((low <= true) & (true <= high)),
                "width": np.mean(high - low) / (2 * 1.96 * spread),
            }
    return pd.DataFrame(rows).T
