"""The answer to whether one model is better than another."""

import json
import operator
from typing import Any

from pydantic import BaseModel, Field

from mbench.core.errors import printable


class Difference(BaseModel):
    difference: float
    ci: tuple[float, float]
    p_value: float  # one-tailed: the other model is better
    p_corrected: float
    detectable: float

    def line(self) -> str:
        low, high = self.ci
        return (
            f"{self.difference:+.3f}  [{low:+.3f}, {high:+.3f}]  p = {self.p_value:.2g}, "
            f"corrected {self.p_corrected:.2g}"
        )


class Contrast(Difference):
    """A region's change, less the change in the control region `benchmark`.

    `difference`, `ci`, `p_value`, `p_corrected` and `detectable` are as in a `Comparison`.
    """

    benchmark: str


class Comparison(Difference):
    """Whether one model is better than another on one benchmark. Print it for a summary.

    Attributes:
        difference, ci: The other's score less the base's, and the 95% interval of that.
        p_value, p_corrected: One-tailed; then multiplied by the number of benchmarks.
        detectable: The gain that these data would reveal four times in five.
        base, other: Each run's score, by name.
        estimate: What was compared in place of the score, if anything.
        versus_control: The same figures after taking off the difference in the control region.
        interpretation: The answer in a sentence.
        benchmark, metric, protocol, n_stimuli, simulated, notes: As in a `Score`.
    """

    benchmark: str
    metric: str
    estimate: str | None = Field(default=None, exclude_if=operator.not_)
    protocol: str
    base: dict[str, float]  # each run's score
    other: dict[str, float]
    n_stimuli: int
    simulated: bool
    interpretation: str
    versus_control: Contrast | None = None
    notes: list[str] = Field(default_factory=list)

    def to_json(self) -> str:
        return self.model_dump_json(ensure_ascii=True)

    def to_dict(self) -> dict[str, Any]:
        return json.loads(self.to_json())

    def __str__(self) -> str:
        def side(runs: dict[str, float]) -> str:
            return ", ".join(f"{score:.3f} {name}" for name, score in runs.items())

        label = "  [simulated data: not a finding]" if self.simulated else ""
        control = self.versus_control
        what = ", ".join(filter(None, [self.metric, self.estimate]))
        lines = [
            f"{self.benchmark} ({what}, {self.n_stimuli:,} stimuli){label}",
            f"  base        {side(self.base)}",
            f"  other       {side(self.other)}",
            f"  difference  {self.line()}",
            *(
                [
                    f"  minus the difference in {control.benchmark}",
                    f"              {control.line()}",
                ]
                if control
                else []
            ),
            f"  {self.interpretation}",
            *(f"  note        {note}" for note in self.notes),
        ]
        return printable("\n".join(lines))
