"""A result, as users see it and as it is stored."""

from __future__ import annotations

import json
import operator
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, Field, PrivateAttr, model_validator

from mbench.core.errors import NETCDF_FAULTS, MbenchError, printable
from mbench.core.figures import Condition, Effect, Figure, SubjectDifference, shown
from mbench.core.outcome import BEYOND
from mbench.core.provenance import Provenance

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

BAR_WIDTH = 30


def _is_none(value: object) -> bool:
    return value is None


class Score(BaseModel):
    """One model's result on one benchmark. Print it for a summary; `float(result)` is the score.

    Attributes:
        model, benchmark, metric, protocol, readout: The names of what made it.
        score: The mean of `layers` over `scored_layers`.
        layers, targets: The score of each layer, and of each target if there are few.
        ci, p_value: The score's 95% interval, and its one-tailed test against chance.
        controls, p_controls: Each control's score, and the test that the model is above it.
        interpretation, meaning: A sentence on those tests, and one on what the metric shows.
        ceiling, normalized: The noise ceiling, and the score divided by it.
        best_layer: The `layer` chosen on training rows, and its held-out `score`.
        r2, partition: The out-of-sample R², and how it divides between model and controls.
        partition_ci: The 95% interval of the part that is `beyond_controls`.
        estimates: Any further figures that the metric names, each with its interval and test.
        feature_correlation: The signed correlation of a model's only feature.
        prompts: For answers, the score of each wording alone.
        choice_probability: For answers, the mean probability that fell on the choices at all.
        by, subject_differences: The score within each condition that `by` names, and the tests
            between kinds of subjects.
        effects: For answers, each factor's effect in the model and in people.
        perplexity, n_parameters: The model's perplexity on the texts, and its size, if known.
        n_stimuli, n_targets, n_subjects: What was scored.
        simulated: Whether the responses, or those that the model was tuned on, are simulated.
        contaminated: Whether the protocol could not leave out what the model was tuned on.
        notes: What was dropped, cut or taken for what.
        provenance: How it was made.
    """

    format: Literal[1] = 1
    model: str
    benchmark: str
    metric: str
    protocol: str
    readout: str
    score: float | None
    layers: Mapping[str, float | None]
    scored_layers: list[str]
    targets: Mapping[str, float | None] = Field(default_factory=dict, exclude_if=operator.not_)
    meaning: str = Field(default="", exclude_if=operator.not_)
    feature_correlation: float | None = Field(default=None, exclude_if=_is_none)
    n_stimuli: int
    n_targets: int | None = None
    n_subjects: int | None = None
    simulated: bool
    contaminated: bool = False
    r2: float | None = None
    ci: tuple[float | None, float | None] | None = None
    p_value: float | None = None
    ceiling: float | None = None
    normalized: float | None = None
    best_layer: dict[str, Any] | None = None
    controls: dict[str, float | None] = Field(default_factory=dict)
    p_controls: dict[str, float] = Field(default_factory=dict)
    partition: dict[str, float] | None = None
    partition_ci: tuple[float, float] | None = Field(default=None, exclude_if=_is_none)
    estimates: dict[str, Figure] = Field(default_factory=dict, exclude_if=operator.not_)
    prompts: dict[str, float] = Field(default_factory=dict, exclude_if=operator.not_)
    choice_probability: float | None = Field(default=None, exclude_if=_is_none)
    by: list[Condition] = Field(default_factory=list, exclude_if=operator.not_)
    subject_differences: list[SubjectDifference] = Field(
        default_factory=list, exclude_if=operator.not_
    )
    effects: list[Effect] = Field(default_factory=list, exclude_if=operator.not_)
    perplexity: float | None = Field(default=None, exclude_if=_is_none)
    n_parameters: int | None = Field(default=None, exclude_if=_is_none)
    interpretation: str = ""
    notes: list[str] = Field(default_factory=list)
    provenance: Provenance

    _details_file: Path | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, stored: Any) -> Any:
        """A result with no `readout` shows it by the name of its layer."""
        if isinstance(stored, dict) and "readout" not in stored:
            return stored | {
                "readout": "head" if stored.get("scored_layers") == ["head"] else "probe"
            }
        return stored

    @property
    def details_file(self) -> Path | None:
        """The netCDF file of `details`. A result from an export has none."""
        return self._details_file

    @property
    def details(self) -> xr.Dataset:
        """The scores by layer, fold and, where they apply, neuroid and subject."""
        import xarray as xr

        if not (path := self._details_file):
            raise MbenchError("This result came from an export, which holds no details.")
        try:
            return xr.load_dataset(path, engine="netcdf4", decode_timedelta=False)
        except NETCDF_FAULTS as error:
            raise MbenchError(f"{path} is damaged. Score again with recompute=True.") from error

    @property
    def predictions_file(self) -> Path | None:
        """The Parquet file of `predictions`, if they were stored."""
        path = self._details_file and self._details_file.with_suffix(".parquet")
        return path if path and path.is_file() else None

    @property
    def predictions(self) -> pd.DataFrame:
        """For each stimulus and target: its conditions, `fold`, `observed` and `predicted`."""
        import pandas as pd

        if not (path := self.predictions_file):
            raise MbenchError(
                "No predictions are stored with this result. Score again with predictions=True."
            )
        try:
            return pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise MbenchError(f"{path} is damaged. Score again with recompute=True.") from error

    def with_details(self, file: Path) -> Self:
        self._details_file = file
        return self

    def to_json(self) -> str:
        """One line of strict JSON, in which an undefined figure is null."""
        return self.model_dump_json(ensure_ascii=True)

    def to_dict(self) -> dict[str, Any]:
        """The same as plain values."""
        return json.loads(self.to_json())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Score) and self.to_dict() == other.to_dict()

    def __float__(self) -> float:
        return float("nan") if self.score is None else self.score

    def __repr__(self) -> str:
        label = ", simulated" if self.simulated else ""
        return printable(f"<Score {float(self):.3f}: {self.model} on {self.benchmark}{label}>")

    def __str__(self) -> str:
        label = "  [simulated data: not a finding]" if self.simulated else ""
        label += "  [contaminated]" if self.contaminated else ""
        sizes = {"stimuli": self.n_stimuli, "targets": self.n_targets, "subjects": self.n_subjects}
        method = f"{self.metric}, {self.protocol} protocol, {self._span()}"
        lines = [
            f"{self.model} on {self.benchmark}{label}",
            f"  score     {float(self):.3f}  ({method})",
            *(f"  {label:8}  {text}" for label, text in self._evidence().items() if text),
            "  data      " + ", ".join(f"{what}: {n:,}" for what, n in sizes.items() if n),
            *self._hardware(),
            *_profile("target", self.targets),
            *(f"  wording   {score:6.3f}  {name!r}" for name, score in self.prompts.items()),
            *(f"  by        {part}" for part in (*self.by, *self.subject_differences)),
            *(f"  effect    {effect}" for effect in self.effects),
            *_profile("layer", self.layers if len(self.layers) > 1 else {}),
            *(f"  note      {note}" for note in self.notes),
        ]
        return printable("\n".join(lines))

    def _evidence(self) -> dict[str, object]:
        best, (low, high) = self.best_layer or {}, self.ci or (0, 0)
        return {
            "95% CI": self.ci
            and f"{shown(low)} to {shown(high)}; one-tailed p = {shown(self.p_value, '.2g')}",
            "adds": self._beyond_controls(),
            "reading": self.interpretation,
            "meaning": self.meaning,
            "controls": ", ".join(
                f"{name} {shown(score)}"
                + (f" (p = {p:.2g})" if (p := self.p_controls.get(name)) else "")
                for name, score in self.controls.items()
            ),
            "R^2": self.r2 is not None and shown(self.r2, "z.3f"),
            **{name: found.line() for name, found in self.estimates.items() if name != BEYOND},
            "choices": self.choice_probability is not None
            and f"{self.choice_probability:.2%} of the model's probability fell on them",
            "model": ", ".join(
                ([f"{self.n_parameters:,} parameters"] if self.n_parameters else [])
                + ([f"perplexity {self.perplexity:,.1f}"] if self.perplexity else [])
            ),
            "ceiling": self.ceiling
            and f"{self.ceiling:.3f}; normalised score {shown(self.normalized)}",
            "best": len(self.layers) > 1
            and best
            and f"layer {best.get('layer')}, {shown(best.get('score'))} (chosen on training rows)",
        }

    def _beyond_controls(self) -> str:
        if not self.partition:
            return ""
        found = self.estimates.get(BEYOND) or Figure(value=self.partition.get(BEYOND))
        test = "" if found.p_value is None else f"; p = {found.p_value:.2g}"
        return f"{found.line()} of the variance, beyond the controls{test}"

    def _hardware(self) -> list[str]:
        precision, device = self.provenance["precision"], self.provenance["device"]
        return [f"  ran in    {precision} on {device}"] if precision and device else []

    def _span(self) -> str:
        names = self.scored_layers
        if names == [self.readout]:
            return f"readout {self.readout}"
        if len(names) == 1:
            return f"layer {names[0]}"
        if 1 < len(names) < len(self.layers):  # all but the embeddings
            return f"mean of layers {names[0]} to {names[-1]}"
        return f"mean of layers {', '.join(names)}"


def _profile(label: str, scores: Mapping[str, float | None]) -> list[str]:
    width = max(map(len, scores), default=0)
    return [
        f"  {label:8}  {name:>{width}}  {value:6.3f}  {_bar(value)}".rstrip()
        for name, value in scores.items()
        if value is not None
    ]


def _bar(value: float) -> str:
    return "#" * round(BAR_WIDTH * max(0, min(value, 1)))
