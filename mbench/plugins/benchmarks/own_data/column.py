"""What one column of a user's data holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mbench.core.assemblies import as_strings
from mbench.core.columns import column_key
from mbench.core.numbers import is_missing, likely_numbers, numeric_share
from mbench.plugins.benchmarks.own_data import names

MIN_NUMERIC_SHARE = 0.2  # above this, the other cells are mistakes to report
CELLS_THAT_TELL = 200
MIN_STEPS = 8  # of a counter; a clock that starts again in each run may have fewer
FEW_VALUES = 5  # up to this many, a column is a condition


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: pd.Series

    @cached_property
    def key(self) -> str:
        return column_key(self.name)

    @cached_property
    def measure(self) -> frozenset[str]:
        return names.measure_of(self.name)

    @cached_property
    def strings(self) -> pd.Series:
        """The cells as strings, numbered from 0."""
        return pd.Series(as_strings(self.cells), dtype=object)

    @cached_property
    def labels(self) -> pd.Series:
        """The same, but NaN where missing."""
        return self.strings.mask(is_missing(self.strings))

    @cached_property
    def n_values(self) -> int:
        return self.labels.nunique()

    @cached_property
    def numbers(self) -> np.ndarray:
        return likely_numbers(self.cells)

    @cached_property
    def is_numeric(self) -> bool:
        return (
            self.has_fractions or numeric_share(self.cells.drop_duplicates()) >= MIN_NUMERIC_SHARE
        )

    @cached_property
    def has_fractions(self) -> bool:
        """Such a column holds measurements. Its first cells mostly show that, which is quick."""
        return _are_fractions(self._first) or _are_fractions(self.numbers)

    @cached_property
    def is_constant(self) -> bool:
        return len(set(self._first[np.isfinite(self._first)])) < 2 and self.n_values < 2

    @cached_property
    def is_even(self) -> bool:
        """Whether many values each come equally often, as the items of a design do."""
        counts = self.labels.value_counts()
        usual = counts == counts.median()
        return len(counts) > FEW_VALUES and counts.median() > 1 and usual.mean() >= 0.9

    @cached_property
    def rises(self) -> bool:
        """Whether it mostly grows from row to row, if only to start again now and then."""
        steps = np.diff(self.numbers[np.isfinite(self.numbers)])
        steps = steps[steps != 0]
        return len(steps) >= MIN_STEPS and (steps > 0).mean() >= 0.74

    @cached_property
    def step(self) -> float | None:
        """The usual distance between its values, if most are that far apart."""
        steps = np.diff(np.unique(self.numbers[np.isfinite(self.numbers)]))
        if len(steps) > 2 and np.isclose(steps, usual := np.median(steps)).mean() > 0.7:
            return float(usual)
        return None

    @cached_property
    def is_clock(self) -> bool:
        """By its name and values, or under any name if it goes up in equal steps other than 1."""
        if names.ONSET.fullmatch(self.key):
            return self.is_numeric
        if names.TIME.fullmatch(self.key):
            return self.rises or self.counts or self._repeats_its_steps
        if self.measure or names.DESIGN.fullmatch(self.key) or names.is_brain_place(self.name):
            return False
        return self.step not in {None, 1} and (self.rises or self.counts or self._repeats_its_steps)

    @cached_property
    def counts(self) -> bool:
        """Whether it numbers the rows of the table or of each run or subject, in any order."""
        if not self.step or self.n_values <= MIN_STEPS:
            return False
        return self.n_values == self.labels.count() or self.is_even

    @cached_property
    def is_about_even(self) -> bool:
        counts = self.labels.value_counts()
        return 1 < counts.max() <= 1.3 * counts.min()

    @cached_property
    def _first(self) -> np.ndarray:
        return likely_numbers(self.cells.iloc[:CELLS_THAT_TELL])

    @property
    def _repeats_its_steps(self) -> bool:
        if not self.step:
            return False
        counts = self.labels.value_counts()
        return counts.median() > 1 and (counts == counts.median()).mean() > 0.6

    @cached_property
    def is_in_blocks(self) -> bool:
        """Whether neighbouring rows often have one value, as they never do in a count of trials."""
        return (self.labels == self.labels.shift()).mean() > 0.3


def _are_fractions(numbers: np.ndarray) -> bool:
    finite = numbers[np.isfinite(numbers)]
    return len(finite) >= MIN_NUMERIC_SHARE * len(numbers) and bool((finite % 1).any())
