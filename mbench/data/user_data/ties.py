"""What ties texts together, so that they must share a fold: an item, a pair, a run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mbench.core.errors import listing
from mbench.core.questions import Reading
from mbench.data.columns import PASSAGE_COLUMNS, column_key, present
from mbench.data.folds import linked
from mbench.data.splitters import N_FOLDS
from mbench.data.user_data import names
from mbench.data.user_data.column import FEW_VALUES, Column
from mbench.data.user_data.columns import Columns
from mbench.data.user_data.options import ROWS, VARIANTS, is_none
from mbench.stats.estimates import MIN_UNITS

STEM = r"^(.*\d)(?:[a-zA-Z]|[_.-][^_.-]+)$"
MIN_AGREEMENT = 0.4  # the chance that two showings of a text have the same value
MAX_VERSIONS = 4  # of an item; larger sets may be topics
MAX_SCALES = 5
MAX_LARGEST = 1 / 3  # of the texts, in one group


@dataclass(frozen=True, eq=False)
class Tie:
    name: str
    labels: pd.Series  # for each row; NaN where a text stands alone
    is_clear: bool = True  # False if it may as well be a property of the texts, such as a topic
    is_label: bool = True  # False if it may as well be a measurement


class Ties:
    """`texts` numbers the distinct texts, and `variants` labels those whose words tie them."""

    def __init__(self, columns: Columns, texts: np.ndarray, variants: pd.Series | None) -> None:
        self._columns, self._texts, self._variants = columns, pd.Series(texts), variants
        self._n_texts, self._subjects = self._texts.nunique(), columns.role("subject")
        self._known_sets: dict[Tie, pd.Series] = {}
        self._add_implied_columns()

    def named(self, wanted: Sequence[str]) -> list[Tie]:
        ties = []
        for name in wanted:
            if name == VARIANTS and not present(self._columns.table, [name]):
                alone = pd.Series(np.nan, self._texts.index, object)
                ties.append(Tie(name, alone if self._variants is None else self._variants))
            else:
                column = self._columns[self._columns.named([name])[0]]
                labels = self._labels(column, as_given=True)
                ties.append(Tie(column.name, column.labels if labels is None else labels))
        return ties

    def group(self, series: pd.Series | None) -> Tie | None:
        """The tie that the folds must respect. `series` has the runs of a recording in time."""
        columns = self._columns
        if asked := columns.options.group:
            wanted = present(columns.table, [asked]) or asked.split(",")
            return None if is_none(asked) else self._joined(self.named(wanted))
        usual = self._usual()
        maybe = [c for c in columns.unused if not (usual and c.name == usual.name)]
        maybe = [c for c in maybe if not (c.has_fractions or c.measure)]
        scales = [c for c in maybe if c.is_numeric and not names.DESIGN.fullmatch(c.key)]
        if len(scales) > MAX_SCALES:  # so many columns of numbers are other responses
            maybe = [column for column in maybe if column.is_even or column not in scales]
        others = map(self._tie, maybe)
        ties = [tie for tie in (usual, *others) if tie]
        ties += [] if self._variants is None else self.named([VARIANTS])
        # Codes in equal steps may be items. Beside another tie, they are the times within it.
        stepped = {column.name for column in maybe if column.may_be_clock}
        if series is not None or any(tie.name not in stepped for tie in ties):
            ties = [tie for tie in ties if tie.name not in stepped]
        if usual and len(ties) > 1 and self._n_sets(usual) == self._n_texts:  # it ties nothing
            ties.remove(usual)
        if series is not None:  # drift is removed in each run, and its offset with it
            ties = [t for t in ties if self._can_fold(t) or not _is_within(series, t.labels)]
        widest: list[Tie] = []
        for tie in sorted(ties, key=lambda tie: (self._n_sets(tie), not tie.is_clear)):
            if not any(self._holds(wider, tie) for wider in widest):
                widest.append(tie)
        if not widest:
            return None
        tie, *more = widest
        if (
            not more
            and tie.is_clear
            and self._can_fold(tie)
            and (tie is usual or usual not in ties)
        ):
            return tie
        doubts = {t.name: f"ties the texts into {self._n_sets(t):,} set(s)" for t in ties}
        doubts.pop(VARIANTS, None)
        if more or self._can_fold(tie):
            cause = "it is not plain which must share a fold"
        else:
            cause = f"that leaves {self._n_sets(tie)} set(s), too few for {N_FOLDS} folds"
        raise columns.ask(
            f"texts are tied together by {listing(tie.name for tie in widest)}, and {cause}. Texts "
            "that share noise, as an item's versions and a run's trials do, leak across folds.",
            self._readings(widest, ties),
            doubts,
        )

    def _add_implied_columns(self) -> None:
        """Items that show only in codes such as 12a and 12b, or only in their first rows."""
        columns = self._columns
        ids = [columns[columns.roles["id"]]] if "id" in columns.roles else []
        for column in [*ids, *(c for c in columns.unused if names.ITEM.fullmatch(c.key))]:
            if column.name == columns.roles["text"] or column.n_values < MIN_UNITS:
                continue
            if self._texts.groupby(column.labels).nunique().max() > 1:
                continue
            if column.labels.isna().mean() > 0.4:
                name, labels = f"{column.name}_filled", column.labels.ffill()
            else:
                name, labels = f"{column.name}_stem", column.labels.str.extract(STEM)[0]
            sizes = self._texts.groupby(labels).nunique()
            if len(sizes) >= MIN_UNITS and 1 < sizes.median() <= MIN_UNITS:
                columns.replace(name, labels)

    def _usual(self) -> Tie | None:
        """The tie of a column with a usual name for the group."""
        unused = [column.name for column in self._columns.unused]
        for name in present(unused, ["group", *PASSAGE_COLUMNS]):
            column = self._columns[name]
            if column.n_values > 1 and (column.key == "group" or column.n_values < self._n_texts):
                self._columns.filled(name)
                return self.named([name])[0]
        return None

    def _tie(self, column: Column) -> Tie | None:
        if column.is_clock or column.n_values < 2 or (column.may_be_clock and column.rises):
            return None
        is_run = bool(names.RUN.fullmatch(column.key) or names.LIST.fullmatch(column.key))
        most_for_a_condition = MIN_UNITS if names.CONDITION.fullmatch(column.key) else FEW_VALUES
        if column.n_values <= most_for_a_condition and not is_run:
            return None
        if names.ORDER.fullmatch(column.key) and column.is_numeric and not column.is_in_blocks:
            return None
        is_named = bool(names.DESIGN.fullmatch(column.key) and not names.SUBJECT.match(column.key))
        is_orderly = is_named or column.is_about_even or column.is_in_blocks
        if column.is_numeric and column.n_values < MIN_UNITS and not is_orderly:
            return None  # another rating
        if self._columns.describes_subjects(column):  # their offsets are dealt with apart
            return None
        if (labels := self._labels(column)) is None:
            return None
        sizes = self._texts.groupby(labels).nunique()
        if len(sizes) < 2 or sizes.max() < 2:
            return None
        is_label = column.is_even or not column.is_numeric
        is_item = is_label and len(sizes) >= MIN_UNITS and sizes.median() <= MAX_VERSIONS
        return Tie(column.name, labels, is_named or is_item, is_orderly or is_label)

    def _labels(self, column: Column, *, as_given: bool = False) -> pd.Series | None:
        """One label for each text, if the column follows the texts and not chance."""
        labels, texts = column.labels, self._texts
        counts = labels.groupby([texts, labels]).size()
        if counts.index.get_level_values(0).is_unique:
            return labels.groupby(texts).transform("first")
        if as_given and self._can_fold(Tie("", labels)):
            return labels
        showings = counts.groupby(level=0).sum()
        agreement = (counts * (counts - 1)).groupby(level=0).sum() / (showings * (showings - 1))
        if agreement.fillna(1).mean() >= max(MIN_AGREEMENT, min(2 / column.n_values, 0.9)):
            commonest = counts.groupby(level=0).idxmax().str[1]
            return texts.map(commonest).astype(object)
        if self._subjects is None:
            return None
        # The same sets of texts may be numbered otherwise for each subject, as runs often are.
        sets = pd.Series(linked(texts, self._subjects + " " + labels))
        n_lists = len(set(linked(texts, self._subjects)))
        each = labels.groupby(self._subjects).nunique().median()
        return (
            sets.astype(str) if each > 1 and 0.8 <= sets.nunique() / n_lists / each <= 1 else None
        )

    def _readings(self, widest: list[Tie], ties: list[Tie]) -> list[Reading]:
        """The safest first."""
        foldable = [tie for tie in reversed(widest) if self._can_fold(tie)]
        inner = [tie for tie in ties if tie not in widest and self._can_fold(tie) and tie.is_clear]
        readings = []
        if not self._columns.options.time and any(map(self._are_few_runs, widest)):
            readings.append(Reading("take the rows of each run as in time", {"time": ROWS}))
        if len(widest) > 1 and self._can_fold(joined := self._joined(widest)):
            readings.append(Reading(f"group by {joined.name}", {"group": joined.name}))
        choices: list[Tie | None] = [*(foldable or inner[:1])]
        for tie in choices or [None]:
            purpose = f"group by {tie.name}" if tie else "deal single texts to folds"
            options = {"group": tie.name if tie else "none"}
            rest = [t.name for t in widest if t is not tie and self._has_offsets(t)]
            if rest and "label" not in self._columns.uses.values():
                purpose += f" and remove the offset of each {' and '.join(rest)}"
                options["offsets"] = ",".join(rest)
            elif rest and not foldable:
                purpose, options["fold"] = f"test on one {rest[0]} at a time", rest[0]
            readings.append(Reading(purpose, options))
        readings += [Reading(f"group only by {t.name}", {"group": t.name}) for t in inner]
        readings.append(Reading("take the texts as independent", {"group": "none"}))
        return list({str(reading.options): reading for reading in readings}.values())

    def _are_few_runs(self, tie: Tie) -> bool:
        if not names.RUN.fullmatch(column_key(tie.name)) or self._can_fold(tie):
            return False
        return self._n_sets(tie) > 1 and self._columns[tie.name].is_in_blocks

    def _has_offsets(self, tie: Tie) -> bool:
        return tie.is_label and tie.name != VARIANTS and self._n_sets(tie) > 1

    def _joined(self, ties: Sequence[Tie]) -> Tie:
        if len(ties) == 1:
            return ties[0]
        labels = pd.Series(linked(*(tie.labels for tie in ties), self._texts)).astype(str)
        return Tie(",".join(tie.name for tie in ties), labels)

    def _sets(self, tie: Tie) -> pd.Series:
        if tie not in self._known_sets:
            self._known_sets[tie] = pd.Series(linked(tie.labels, self._texts))
        return self._known_sets[tie]

    def _n_sets(self, tie: Tie) -> int:
        return self._sets(tie).nunique()

    def _can_fold(self, tie: Tie) -> bool:
        sizes = self._texts.groupby(self._sets(tie)).nunique()
        return len(sizes) >= N_FOLDS and (
            sizes.max() <= MAX_LARGEST * self._n_texts or tie.labels.notna().all()
        )

    def _holds(self, wider: Tie, tie: Tie) -> bool:
        """Whether folds by the wider tie would keep the other together too."""
        parted = self._sets(wider).groupby(self._sets(tie)).nunique() > 1
        return self._can_fold(wider) and parted.mean() <= (0.1 if tie.name == VARIANTS else 0)


def _is_within(inner: pd.Series, outer: pd.Series) -> bool:
    return outer.groupby(inner).nunique().max() <= 1
