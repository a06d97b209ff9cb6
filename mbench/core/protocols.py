"""A protocol is data: which rows, splits, pooling, penalties and aggregation."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from mbench.core.contracts import Pooling
from mbench.core.errors import MbenchError, suggestion

if TYPE_CHECKING:
    import numpy as np


class Split(NamedTuple):
    """Row numbers in a target assembly."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Protocol:
    name: str
    pooling: Pooling
    # "groups" deals sorted groups to folds, standardises the features and multiplies the penalties
    # by their number. The others take rows and features as they come, so they can neither leave
    # out what a model was tuned on nor give calibrated intervals.
    splitting: Literal["groups", "shuffled rows", "last row"]
    n_folds: int
    penalties: tuple[float, ...]
    shared_penalty: bool = False
    correlate_across: Literal["stimuli", "targets"] = "stimuli"
    over_targets: Literal["mean", "median"] = "mean"
    r2_train_share: float | None = None  # R² comes from a second fit, on the first rows
    only_metric: str | None = None
    controls: tuple[str, ...] | None = None  # in place of the benchmark's
    options: Mapping[str, str] = field(default_factory=dict)  # defaults for plugins that have them

    @property
    def by_groups(self) -> bool:
        return self.splitting == "groups"

    def splits(self, groups: Sequence[str] | np.ndarray) -> list[Split]:
        import numpy as np

        if self.by_groups:
            return deal_folds(groups, self.n_folds)
        rows = np.arange(len(groups))
        if self.splitting == "last row":
            return [Split(rows[:-1], rows[-1:])]
        # scikit-learn's ShuffleSplit(train_size=0.9, random_state=1), which is slow to import
        random, n_test = np.random.RandomState(1), len(rows) - int(0.9 * len(rows))
        orders = (random.permutation(rows) for _ in range(self.n_folds))
        return [Split(order[n_test:], order[:n_test]) for order in orders]


STANDARD = Protocol(
    "standard",
    pooling="mean",
    splitting="groups",
    n_folds=6,
    penalties=tuple(10 ** (step / 2) for step in range(-4, 7)),
)
PAPER = Protocol(
    "paper",
    pooling="last",
    splitting="last row",
    n_folds=1,
    penalties=(0.001, 0.01, 0.1, 1),
    correlate_across="targets",
    r2_train_share=0.8,
    only_metric="ridge-pearson",
    controls=("mean-only",),
    options={"level": "subject", "trials": "published", "sampling": "last"},
)
BRAIN_SCORE = Protocol(
    "brain-score",
    pooling="last",
    splitting="shuffled rows",
    n_folds=10,
    penalties=tuple(10.0**step for step in range(-3, 4)),
    shared_penalty=True,
    over_targets="median",
    only_metric="ridge-pearson",
    controls=(),
)
PROTOCOLS = {protocol.name: protocol for protocol in (STANDARD, PAPER, BRAIN_SCORE)}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise MbenchError(f"Unknown protocol {name!r}. {suggestion(name, PROTOCOLS)}")
    return PROTOCOLS[name]


def dealt(groups: Sequence[str] | np.ndarray, n_folds: int) -> np.ndarray:
    """Each row's fold, when the sorted distinct groups are dealt in turn."""
    import numpy as np

    fold_of = {group: rank % n_folds for rank, group in enumerate(sorted_groups(groups))}
    return np.array([fold_of[group] for group in groups])


def deal_folds(groups: Sequence[str] | np.ndarray, n_folds: int) -> list[Split]:
    import numpy as np

    folds = dealt(groups, n_folds)
    return [Split(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(n_folds)]


def sorted_groups(groups: Iterable[str]) -> list[str]:
    """As numbers if all are numbers, else by code point."""
    names = sorted(set(groups))
    return sorted(names, key=float) if all(map(_is_number, names)) else names


def _is_number(name: str) -> bool:
    try:
        return "_" not in name and math.isfinite(float(name))
    except ValueError:
        return False
