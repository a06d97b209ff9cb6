"""The built-in splitters. NumPy is imported only when one is used."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mbench.core.design import PLACE
from mbench.core.errors import MbenchError
from mbench.core.protocols import Split, Splitter, sorted_groups

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

N_FOLDS = 6
TRAINING = "train"  # the fold that is never tested


@dataclass(frozen=True)
class GroupFolds(Splitter):
    """The sorted groups, dealt to the folds in turn.

    Args:
        n_folds: The number of folds.
    """

    n_folds: int = N_FOLDS

    def __post_init__(self) -> None:
        if self.n_folds < 2:
            raise MbenchError(f"There must be at least 2 folds, not {self.n_folds}.")

    def split(self, rows: xr.DataArray) -> list[Split]:
        return deal_folds(rows["group"].values, self.n_folds)


@dataclass(frozen=True)
class GivenFolds(Splitter):
    """The folds that the coordinate `fold` names.

    Args:
        gap: In running text, this many rows on each side of a test fold are not fitted on.
    """

    gap: int = 0

    def split(self, rows: xr.DataArray) -> list[Split]:
        folds = rows["fold"].values
        splits = [_testing(folds == name) for name in sorted_groups(set(folds) - {TRAINING})]
        return [self._with_gap(split, rows) for split in splits] if self.gap else splits

    def _with_gap(self, split: Split, rows: xr.DataArray) -> Split:
        import numpy as np

        stories, places = (
            np.unique(rows["story"].values, return_inverse=True)[1],
            rows[PLACE].values,
        )
        places = places + stories * (places.max() + self.gap + 1)
        tested, known = np.sort(places[split.test]), places[split.train]
        is_far = tested.searchsorted(known - self.gap) == tested.searchsorted(
            known + self.gap, "right"
        )
        return Split(split.train[is_far], split.test)


class AllRows(Splitter):
    """Every row as a test row, for a model that answers without any fitting."""

    def split(self, rows: xr.DataArray) -> list[Split]:
        import numpy as np

        return [_testing(np.ones(len(rows), bool))]


@dataclass(frozen=True)
class ShuffledRows(Splitter):
    """Random splits that ignore groups: those of scikit-learn's ShuffleSplit.

    Args:
        n_splits: The number of splits.
        train_share: The share of the rows that each fits on.
        seed: ShuffleSplit's random_state.
    """

    n_splits: int = 10
    train_share: float = 0.9
    seed: int = 1
    keeps_groups = False
    min_rows = 30

    def split(self, rows: xr.DataArray) -> list[Split]:
        import numpy as np  # scikit-learn would add half a second to the score

        random, n = np.random.RandomState(self.seed), len(rows)
        n_test = n - int(self.train_share * n)
        orders = (random.permutation(n) for _ in range(self.n_splits))
        return [Split(order[n_test:], order[:n_test]) for order in orders]


class LastRow(Splitter):
    """A subject's last trial, after fitting on the others."""

    keeps_groups = False
    needs_subjects = True
    min_rows = 5

    def split(self, rows: xr.DataArray) -> list[Split]:
        import numpy as np

        return [_testing(np.arange(len(rows)) == len(rows) - 1)]


def deal_folds(groups: Sequence[str] | np.ndarray, n_folds: int) -> list[Split]:
    import numpy as np

    fold_of = {group: rank % n_folds for rank, group in enumerate(sorted_groups(groups))}
    folds = np.array([fold_of[group] for group in groups])
    return [_testing(folds == fold) for fold in range(n_folds)]


def _testing(tested: np.ndarray) -> Split:
    return Split((~tested).nonzero()[0], tested.nonzero()[0])
