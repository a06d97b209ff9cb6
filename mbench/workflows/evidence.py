"""A score's interval, its tests against chance and the controls, and one line on what they say."""

from collections.abc import Mapping
from typing import Any

from mbench.core.contracts import Metric
from mbench.core.estimates import ALPHA
from mbench.workflows.findings import Findings

CHANCE = "majority"  # the control that stands for chance, where a metric's chance is not 0


def evidence(
    own: Findings, controls: Mapping[str, Findings], ceiling: float | None, metric: Metric
) -> dict[str, Any]:
    """The fields of a Score that say how far to believe it."""
    fields = {
        "ceiling": ceiling,
        "normalized": own.score / ceiling if ceiling else None,
        "best_layer": own.best_layer(),
        "controls": {name: control.score for name, control in controls.items()},
        "partition": own.variance_partition(),
    }
    if own.estimate is None:
        ahead = [name for name, control in controls.items() if control.score >= own.score]
        verdict = f"Not above the {_named(ahead)}" if ahead else "Not tested against chance"
        return fields | {"interpretation": f"{verdict}; there is no interval."}

    p_values = {
        name: (own.estimate - control.estimate).sampled().p_above_zero()
        for name, control in controls.items()
        if control.estimate and (name == CHANCE or control.score != own.score)
    }
    sampled = own.estimate.sampled()
    p_value = p_values.get(CHANCE, sampled.p_above_zero())
    return fields | {
        "ci": metric.interval(sampled),
        "p_value": p_value,
        "p_controls": p_values,
        "interpretation": _verdict(p_value, p_values),
    }


def _verdict(p_value: float, p_controls: Mapping[str, float]) -> str:
    if p_value >= ALPHA:
        return f"Not above the {CHANCE} control." if CHANCE in p_controls else "Not above chance."
    if unbeaten := [name for name, p in p_controls.items() if p >= ALPHA]:
        return f"Above chance, but not above the {_named(unbeaten)}."
    return (
        f"Above chance, and above the {_named(list(p_controls), 'and')}."
        if p_controls
        else "Above chance."
    )


def _named(controls: list[str], joint: str = "or") -> str:
    return f" {joint} the ".join(f"{name} control" for name in controls)
