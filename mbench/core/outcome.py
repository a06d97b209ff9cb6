"""What a metric returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from mbench.core.errors import MbenchError

if TYPE_CHECKING:
    import xarray as xr

SCORE = "score"  # the name of the estimate that belongs to the scores
BEYOND = "beyond_controls"  # that of the one for what a model adds to the controls' R²


@dataclass(frozen=True)
class Estimate:
    """How a figure would vary over fresh texts. From it come intervals, tests and `compare`.

    A unit is a group of texts, or a set of groups if there are very many: the target's coordinate
    `unit`. Both arrays need that coordinate.

    Attributes:
        influence: (layer, unit). The figure less what it would be without the unit. For a mean
            over n units, that is (the unit's value − the mean) / n. The variance is about the sum
            of their squares.
        interaction: (layer, unit, partner). The part of `influence` that a partner has, as a
            training item, through a unit's predictions. Without it, the interval is wider.
        value: (layer). The figure itself. The estimate named "score" needs none.
        is_share: Whether the figure is a share of rows, which gets Wilson's interval.
    """

    influence: xr.DataArray
    interaction: xr.DataArray | None = None
    value: xr.DataArray | None = None
    is_share: bool = False

    @property
    def terms(self) -> dict[str, xr.DataArray]:
        pairs = {} if self.interaction is None else {"interaction": self.interaction}
        return {"influence": self.influence, **pairs}


class LayerChoice(NamedTuple):
    """What is needed to choose the best layer without looking at the test rows.

    Attributes:
        training_error: (layer, split). Each split chooses the layer with the least.
        held_out: (layer, split). The score on the split's test rows.
    """

    training_error: xr.DataArray
    held_out: xr.DataArray


@dataclass(frozen=True)
class Outcome:
    """A metric's figures for one model. Only `scores` is needed.

    Attributes:
        scores: (layer, fold) or (layer, fold, neuroid), with the source's layer names and the
            target's neuroid coordinates, which carry the weights.
        estimates: By name. "score" gives the score its interval. Any other appears in the
            result's `estimates`, with an interval of its own.
        layer_choice: Gives the result's `best_layer`.
        r2: (layer, fold, neuroid). The out-of-sample R².
        partition: (layer, explained_by). The R² of "controls", "model" and "both".
        feature_correlation: (layer, neuroid). For a model with one feature, its signed r.
        details: Further arrays to store in the result's `details`, by name.
        notes: Sentences for the user.
        predictions: (layer, presentation) or (layer, presentation, neuroid), for the test rows of
            each split in turn, in the units of the target. Gives the result's `predictions`.
    """

    scores: xr.DataArray
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    layer_choice: LayerChoice | None = None
    r2: xr.DataArray | None = None
    partition: xr.DataArray | None = None
    feature_correlation: xr.DataArray | None = None
    details: Mapping[str, xr.DataArray] = field(default_factory=dict)
    notes: Sequence[str] = ()
    predictions: xr.DataArray | None = None

    @classmethod
    def of(cls, returned: Outcome | xr.Dataset) -> Outcome:
        """From the short form: an xarray Dataset with `score`, and any further variables.

        `influence`, `training_error`, `held_out` and `r2` mean what they do here.
        """
        if isinstance(returned, Outcome):
            return returned
        found = {str(name): array for name, array in getattr(returned, "data_vars", {}).items()}
        if "score" not in found:
            raise MbenchError("A metric must return an mbench.Outcome, or a Dataset with `score`.")
        estimates, choice = {}, None
        if "influence" in found:
            estimates[SCORE] = Estimate(found.pop("influence"), found.pop("interaction", None))
        if found.keys() >= set(LayerChoice._fields):
            choice = LayerChoice(*map(found.pop, LayerChoice._fields))
        return cls(found.pop("score"), estimates, choice, found.pop("r2", None), details=found)
