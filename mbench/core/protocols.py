"""A protocol is data: how rows are split and scores are averaged, and what is used by default."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from mbench.core.errors import MbenchError
from mbench.core.features import Pooling
from mbench.core.plugin import Plugin

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

DEFAULT_PROTOCOL = "standard"


class Split(NamedTuple):
    """One fold.

    Attributes:
        train: The numbers of the target's rows to fit on.
        test: The numbers of those to test on.
    """

    train: np.ndarray
    test: np.ndarray


class Splitter(ABC):
    """A way to divide rows into folds. Only `split` must be written.

    Attributes:
        keeps_groups: True promises that no group is on both sides of a split and that no row is
            tested twice, which mbench checks. Only then are there intervals, and only then can
            what a model was tuned on be left out. Data with folds of their own keep those.
        needs_subjects: True if it splits each subject's trials apart, and never their mean.
        min_rows: Fewer rows are refused.
    """

    keeps_groups: bool = True
    needs_subjects: bool = False
    min_rows: int = 1

    @abstractmethod
    def split(self, rows: xr.DataArray) -> list[Split]:
        """The folds of a target, whose coordinates include `stimulus_id` and `group`."""


@dataclass
class Protocol(Plugin):
    """All the choices of method behind a score, picked with `--protocol NAME`.

    Attributes:
        splitter: Makes the folds.
        pooling: The pooling, unless the user asks for another.
        penalties: A ridge's penalties. Where groups are kept, the features are standardised and
            these are multiplied by their number.
        metrics: The metric's name for each kind of target, unless the benchmark names one.
        controls: The names of the control models for each kind of target.
        readouts: The names of the readouts to try in turn, unless the user names one.
        unfitted_metrics: The same as `metrics`, for a readout that gives predictions.
        is_fixed: True allows no other metric, and none of the benchmark's own controls.
        default_options: Defaults for the plugins that have these options.
        shared_penalty: One penalty for all targets, in place of one for each.
        correlate_across: "stimuli", or "targets" within each test row.
        over_targets: "mean" or "median".
        r2_train_share: If set, R² comes from a second fit, on this share of the first rows.

    The last four reproduce published methods, and need a splitter that does not keep groups.

    Example:
        standard = mbench.create("protocol", "standard")
        ten_folds = dataclasses.replace(standard, splitter=mbench.GroupFolds(10))
    """

    splitter: Splitter
    pooling: Pooling
    penalties: Sequence[float]
    metrics: Mapping[str, str]
    controls: Mapping[str, Sequence[str]]
    readouts: Sequence[str]
    unfitted_metrics: Mapping[str, str] = field(default_factory=dict)
    is_fixed: bool = False
    default_options: Mapping[str, str] = field(default_factory=dict)
    shared_penalty: bool = False
    correlate_across: Literal["stimuli", "targets"] = "stimuli"
    over_targets: Literal["mean", "median"] = "mean"
    r2_train_share: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.splitter, Splitter):
            raise MbenchError("A protocol's splitter must be of a subclass of mbench.Splitter.")
        rest = self.shared_penalty, self.correlate_across, self.over_targets, self.r2_train_share
        if self.keeps_groups and rest != (False, "stimuli", "mean", None):
            raise MbenchError(
                "Intervals do not hold with shared_penalty, correlate_across, over_targets or "
                "r2_train_share. Use a splitter with keeps_groups = False."
            )

    @property
    def keeps_groups(self) -> bool:
        return self.splitter.keeps_groups


def sorted_groups(groups: Iterable[str]) -> list[str]:
    """As numbers if all are numbers, else by code point."""
    names = sorted(set(groups))
    return sorted(names, key=float) if all(map(_is_number, names)) else names


def _is_number(name: str) -> bool:
    try:
        return "_" not in name and math.isfinite(float(name))
    except ValueError:
        return False
