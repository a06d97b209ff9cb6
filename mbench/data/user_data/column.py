"""What one column of a user's data holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mbench.core.assemblies import as_strings
from mbench.data.columns import column_key
from mbench.data.numbers import is_missing, likely_numbers, numeric_share
from mbench.data.user_data import names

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
        return len(steps) >= MIN_STEPS and bool((steps > 0).mean() >= 0.74)

    @cached_property
    def step(self) -> float | None:
        """The usual distance between its values, if most are that far apart."""
        steps = np.diff(np.unique(self.numbers[np.isfinite(self.numbers)]))
        if len(steps) > 2 and np.isclose(steps, usual := np.median(steps)).mean() > 0.7:
            return float(usual)
        return None

    @cached_property
    def times(self) -> np.ndarray:
        """Its numbers; or seconds, from cells such as 01:30 and 2026-03-01 10:01:30."""
        if self.is_numeric:
            return self.numbers
        cells = self.labels.dropna()
        if cells.str.fullmatch(r"\d+(:\d+){1,2}(\.\d+)?").all():
            seconds = cells.map(lambda cell: np.polyval([*map(float, cell.split(":"))], 60))
        else:
            moments = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
            seconds = (moments - moments.min()).dt.total_seconds()
        return seconds.reindex(self.labels.index).to_numpy(float)

    @cached_property
    def is_clock(self) -> bool:
        if not (names.ONSET.fullmatch(self.key) or names.TIME.fullmatch(self.key)):
            return False
        if not self.is_numeric:
            return not self.is_in_blocks and bool(np.isfinite(self.times).mean() > 0.9)
        return bool(names.ONSET.fullmatch(self.key)) or self.rises or self._goes_in_steps

    @cached_property
    def may_be_clock(self) -> bool:
        """Whether it goes up as times do, under a name that does not say what it is."""
        if self.measure or names.DESIGN.fullmatch(self.key) or names.is_brain_place(self.name):
            return False
        return self.step != 1 and (self.rises or self._goes_in_steps)

    @property
    def is_around_zero(self) -> bool:
        """As contrasts and z-scores are, and ratings are not."""
        low, high = self._percentiles
        return low < 0 < high

    @property
    def spread(self) -> float:
        return float(np.ptp(self._percentiles))

    @cached_property
    def _percentiles(self) -> np.ndarray:
        return np.percentile(self.numbers[np.isfinite(self.numbers)], [2, 98])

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
    def _goes_in_steps(self) -> bool:
        if not self.step or self.counts:
            return self.counts
        counts = self.labels.value_counts()
        return counts.median() > 1 and (counts == counts.median()).mean() > 0.6

    @cached_property
    def is_in_blocks(self) -> bool:
        """Whether neighbouring rows often have one value, as they never do in a count of trials."""
        return (self.labels == self.labels.shift()).mean() > 0.3


def _are_fractions(numbers: np.ndarray) -> bool:
    finite = numbers[np.isfinite(numbers)]
    return len(finite) >= MIN_NUMERIC_SHARE * len(numbers) and bool((finite % 1).any())
