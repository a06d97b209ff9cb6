"""Repeating an experiment, and counting how often mbench's statements about it are right."""

import numpy as np
import pandas as pd

from calibration.worlds import World
from mbench.core.outcome import Outcome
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

    def outcome(signal: float, *names: str) -> Outcome:
        return metric.evaluate(
            models.sel(layer=list(names)), experiment.responses(signal), splits, STANDARD
        )

    def estimate(found: Outcome, name: str) -> list[Jackknife]:
        terms = {k: v.sel(layer=name) for k, v in found.estimates["score"].terms.items()}
        return [Jackknife.of(found.scores.sel(layer=name).values.mean(), terms)]

    noise, weak, strong = (
        outcome(0, "a", "b"),
        outcome(world.weak, "a", "b"),
        outcome(STRONG, "a", "b", "twin", "better"),
    )
    both_layers = Summary.of(noise, STANDARD, layers_asked_for=True)
    (weak_a,), (strong_a,) = estimate(weak, "a"), estimate(strong, "a")
    return {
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


def summarise(repeats: list[dict[str, Sampled | float]]) -> pd.DataFrame:
    """The true value is the mean over repeats, and the true error their deviation."""
    rows = {}
    for case in repeats[0]:
        found = [one[case] for one in repeats]
        values = np.array([getattr(one, "value", one) for one in found])
        mean, spread = values.mean(), values.std(ddof=1)
        rows[case] = {"mean": mean, "spread": spread, "effect": mean / spread}
        if isinstance(found[0], Sampled):
            low, high = np.transpose([one.interval() for one in found])
            rows[case] |= {
                "rejects": np.mean([one.p_above_zero() < ALPHA for one in found]),
                "covers": np.mean((low <= mean) & (mean <= high)),
                "width": np.mean(high - low) / (2 * 1.96 * spread),
            }
    return pd.DataFrame(rows).T
