"""A protocol is data: how stimuli are split and pooled, and which penalties are tried."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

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
    n_folds: int
    pooling: Pooling
    penalties_per_feature: tuple[float, ...]


STANDARD = Protocol(
    "standard",
    n_folds=6,
    pooling="mean",
    penalties_per_feature=tuple(10 ** (step / 2) for step in range(-4, 7)),
)
PROTOCOLS = {protocol.name: protocol for protocol in [STANDARD]}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise MbenchError(f"Unknown protocol {name!r}. {suggestion(name, PROTOCOLS)}")
    return PROTOCOLS[name]


def deal_folds(groups: Sequence[str] | np.ndarray, n_folds: int) -> list[Split]:
    """Deal the sorted distinct groups to the folds in turn."""
    import numpy as np

    fold_of = {group: rank % n_folds for rank, group in enumerate(sorted_groups(groups))}
    folds = np.array([fold_of[group] for group in groups])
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
