"""A score's interval, its tests against chance and the controls, and one line on what they say."""

import math
from collections.abc import Mapping
from typing import Any

from mbench.core.figures import Figure
from mbench.core.metric import Capabilities
from mbench.core.outcome import BEYOND
from mbench.scoring.jobs import Job
from mbench.scoring.summary import Summary
from mbench.stats.estimates import ALPHA, Jackknife, Sampled

SAME_SCORE = 1e-5  # closer than this, two scores differ by rounding


def interpret(
    own: Summary, controls: Mapping[str, Summary], ceiling: float | None, job: Job
) -> dict[str, Any]:
    """The fields of a Score that say how far to believe it."""
    chance = next((name for name, control in controls.items() if control.is_chance), "")
    signed = own.feature_correlation(job.protocol)
    figures = {k: _figure(*found, k in own.shares) for k, found in own.others.items()}
    fields = {
        "feature_correlation": signed,
        "ceiling": ceiling,
        "normalized": own.score / ceiling if ceiling else None,
        "best_layer": own.best_layer(),
        "controls": {name: control.score for name, control in controls.items()},
        "estimates": figures,
        "partition": own.variance_partition(),
        "partition_ci": figures[BEYOND].ci if BEYOND in figures else None,
    }
    others = {k: v for k, v in controls.items() if k == chance or k != job.model.name}
    idle = [name for name, control in others.items() if control.predicts_nothing]
    rivals = {name: control for name, control in others.items() if name not in idle}
    remark = f" The {_named(idle, 'and')} can predict nothing here." if idle else ""
    if signed is not None and signed < 0 < own.score:
        remark += (
            f" The fit reversed the sign: the model's one feature correlates {signed:.3f} with "
            "the responses."
        )
    if own.estimate is None:
        ahead = [name for name, rival in rivals.items() if rival.score > own.score - SAME_SCORE]
        verdict = f"Not above the {_named(ahead)}" if ahead else "Not tested against chance"
        return fields | {"interpretation": f"{verdict}; there is no interval.{remark}"}

    p_values = {
        name: _p_above(own.estimate, rival.estimate)
        for name, rival in rivals.items()
        if rival.estimate
    }
    sampled = own.estimate.sampled()
    p_value = p_above_chance(own.estimate, rivals, job.metric.capabilities)
    ci = interval(sampled, job.metric.capabilities)
    # A control that scores nothing is no rival, however wide its own interval.
    telling = {k: p for k, p in p_values.items() if p < ALPHA or rivals[k].score > 0}
    verdict = _verdict(p_value, telling, chance) + (remark if p_value < ALPHA else "")
    if ci[1] < 0 and not job.is_fitted:
        verdict = "Below 0: the model's values fall where the responses rise."
    return fields | {
        "ci": ci,
        "p_value": p_value,
        "p_controls": p_values,
        "interpretation": verdict,
    }


def interval(sampled: Sampled, metric: Capabilities) -> tuple[float, float]:
    if metric.is_share:
        low, high = sampled.wilson_interval()
    elif metric.is_correlation:
        low, high = map(math.tanh, sampled.as_fisher_z().interval())
    else:
        low, high = sampled.interval()
    return max(low, metric.bounds[0]), min(high, metric.bounds[1])


def p_above_chance(own: Jackknife, controls: Mapping[str, Summary], metric: Capabilities) -> float:
    for control in controls.values():
        if control.is_chance and control.estimate:
            return _p_above(own, control.estimate)
    sampled = own.sampled()
    return (sampled.as_fisher_z() if metric.is_correlation else sampled).p_above_zero()


def _figure(value: float, estimate: Jackknife | None, is_share: bool) -> Figure:
    if estimate is None:
        return Figure(value=value)
    sampled = estimate.sampled()
    if is_share:
        return Figure(value=value, ci=sampled.wilson_interval())
    return Figure(value=value, ci=sampled.interval(), p_value=sampled.p_above_zero())


def _p_above(own: Jackknife, control: Jackknife) -> float:
    difference = (own - control).sampled()
    return 1.0 if abs(difference.value) < SAME_SCORE else difference.p_above_zero()


def _verdict(p_value: float, p_controls: Mapping[str, float], chance: str) -> str:
    if p_value >= ALPHA:
        return f"Not above the {chance} control." if chance in p_controls else "Not above chance."
    if unbeaten := [name for name, p in p_controls.items() if p >= ALPHA]:
        return f"Above chance, but not above the {_named(unbeaten)}."
    return (
        f"Above chance, and above the {_named(list(p_controls), 'and')}."
        if p_controls
        else "Above chance."
    )


def _named(controls: list[str], joint: str = "or") -> str:
    return f" {joint} the ".join(f"{name} control" for name in controls)
