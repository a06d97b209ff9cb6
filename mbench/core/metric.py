"""What a metric must do."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

from mbench.core.benchmark import TargetKind
from mbench.core.outcome import Outcome
from mbench.core.plugin import Plugin
from mbench.core.protocols import Protocol, Split

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Capabilities:
    """What a metric needs and promises. `mbench plugin check` holds it to this.

    Attributes:
        needs: The kind of target: "responses" or "labels".
        meaning: A sentence on what its scores show, printed with each.
        default_layers: The layers to use if none are asked for. None is all.
        min_test_stimuli: The fewest texts that a fold may test.
        min_features: A control with fewer features is left out.
        bounds: The lowest and the highest possible score. Intervals are cut to these.
        is_share: Whether the score is a share of rows, which gets Wilson's interval.
        is_correlation: Whether the score is one correlation, which gets Fisher's interval.
        has_ceiling: Whether the subjects' split-half ceiling bounds the score.
        takes_predictions: Whether `source` may be a model's own answers (layer, presentation).
    """

    needs: TargetKind = "responses"
    meaning: str = ""
    default_layers: tuple[str, ...] | None = None
    min_test_stimuli: int = 1
    min_features: int = 1
    bounds: tuple[float, float] = (-math.inf, math.inf)
    is_share: bool = False
    is_correlation: bool = False
    has_ceiling: bool = False
    takes_predictions: bool = False


class Metric(Plugin, ABC):
    """A measure of how well a model's features fit a target. Only `evaluate` must be written.

    Attributes:
        capabilities: Set it to a `Capabilities`. For short, set single fields of that on the
            class, such as `needs = "labels"`.
    """

    needs: TargetKind = Capabilities.needs
    default_layers: tuple[str, ...] | None = Capabilities.default_layers
    min_test_stimuli: int = Capabilities.min_test_stimuli

    @cached_property
    def capabilities(self) -> Capabilities:
        names = (field.name for field in fields(Capabilities))
        return Capabilities(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    @abstractmethod
    def evaluate(
        self,
        source: xr.DataArray,
        target: xr.DataArray,
        splits: Sequence[Split],
        protocol: Protocol,
    ) -> Outcome | xr.Dataset:
        """Score every layer. Return an `Outcome`, or the short form of `Outcome.of`.

        Args:
            source: The model's features (layer, presentation, neuroid), in the target's order.
            target: Responses (presentation, neuroid) or labels (presentation), one row for each
                stimulus, with the coordinates `group` and `unit`.
            splits: Each fold's row numbers.
            protocol: The protocol in use, which has the penalties for a ridge.
        """

    def usable(
        self, target: xr.DataArray, splits: Sequence[Split]
    ) -> tuple[xr.DataArray, list[str]]:
        """The part of `target` that can be scored, with notes on the rest.

        It may leave out targets or stimuli. This runs before the model loads, so it is also the
        place to refuse a target.
        """
        return target, []

    def evaluate_with_controls(
        self,
        source: xr.DataArray,
        controls: Sequence[xr.DataArray],
        target: xr.DataArray,
        splits: Sequence[Split],
        protocol: Protocol,
    ) -> Sequence[Outcome | xr.Dataset]:
        """The source's outcome, then each control's. Override it to share work between them.

        Each control has one layer. `source` may have only some of the model's, with the rest in
        further calls.
        """
        return [self.evaluate(one, target, splits, protocol) for one in (source, *controls)]

    def chance(
        self, target: xr.DataArray, splits: Sequence[Split], protocol: Protocol
    ) -> Outcome | None:
        """The outcome of guessing, if that is not a score of 0.

        It is shown as a control, under the name of its one layer.
        """
        return None
