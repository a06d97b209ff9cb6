"""The columns of a user's data, what each has been taken for, and asking about the rest."""

import copy
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import Any, Self

import numpy as np
import pandas as pd

from mbench.core.errors import MbenchError, listing, printable
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.columns import ID_COLUMNS, column_key, present
from mbench.data.text_column import column_named, find_text
from mbench.data.texts import words
from mbench.data.user_data import names
from mbench.data.user_data.column import Column
from mbench.data.user_data.options import is_none

JOINT = " + "
SUBJECT_COLUMNS = ("subject", "subject_id", "participant", "participant_id", "subj")
MAX_LINES, MAX_IN_A_ROW = 30, 6  # in the overview of columns
RANGE = ".."


class Columns:
    """`roles` has the column of the text and of any id, subject or fold; `uses` has the others."""

    table: pd.DataFrame
    _all: dict[str, Column]

    def __init__(self, table: pd.DataFrame, options: Any, origin: object) -> None:
        self.options, self.origin = options, origin
        self.text_parts = find_text(table, options.text, origin)
        self.roles, self.uses = {"text": JOINT.join(self.text_parts)}, dict[str, str]()
        if len(self.text_parts) > 1:
            texts = table[self.text_parts].fillna("").astype(str).agg(" ".join, axis=1).str.strip()
            table = table.drop(columns=self.text_parts).assign(**{self.roles["text"]: texts})
        self._hold(table)
        subjects = [name for name, own in self._all.items() if names.SUBJECT.fullmatch(own.key)]
        usual = {
            "id": [name for name in present(table, ID_COLUMNS) if self._identifies_texts(name)],
            "subject": [
                n for n in present(table, SUBJECT_COLUMNS) + subjects if not self._in_texts(n)
            ],
            "fold": present(table, ["fold"]),
        }
        for role, found in usual.items():
            if asked := getattr(options, role):
                found = [] if is_none(asked) else self.named([asked])
            elif role != "id":
                found = [name for name in found if name not in self._asked_for()]
            self.roles |= {role: found[0]} if found else {}

    def __getitem__(self, name: str) -> Column:
        return self._all[name]

    @property
    def unused(self) -> list[Column]:
        taken = {*self.roles.values(), *self.uses}
        return [column for name, column in self._all.items() if name not in taken]

    def role(self, role: str) -> pd.Series | None:
        """That column's cells as strings, numbered from 0."""
        return self.filled(self.roles[role]) if role in self.roles else None

    def filled(self, name: str) -> pd.Series:
        strings = self[name].strings
        if (empty := strings.to_numpy() == "").any():
            raise MbenchError(
                f"{self.origin}: the column {name} is empty on line "
                f"{listing(self.table.index[empty].unique())}. Fill it in, or remove the row."
            )
        return strings

    def describes_subjects(self, column: Column) -> bool:
        """Whether it has one value for each subject, as an age has."""
        if "subject" not in self.roles:
            return False
        by_subject = column.labels.groupby(self[self.roles["subject"]].labels)
        return by_subject.size().median() > 2 and by_subject.nunique().max() <= 1

    def named(self, wanted: Collection[str]) -> list[str]:
        return columns_named(self.table, wanted, self.origin)

    def only(self, rows: np.ndarray, without: Collection[str] = ()) -> Self:
        """These rows, and no longer holding the cells of some columns."""
        return self.holding(self.table.drop(columns=[*{*without} - {*self.roles.values()}])[rows])

    def holding(self, table: pd.DataFrame) -> Self:
        """Another table, whose columns have the roles that they have here."""
        other = copy.copy(self)
        other.roles = {role: name for role, name in self.roles.items() if name in table}
        other.uses = dict(self.uses)
        other._hold(table)
        return other

    def replace(self, name: str, cells: pd.Series) -> None:
        self.table = self.table.assign(**{name: cells.to_numpy(object)})
        self._all = self._all | {name: Column(name, self.table[name])}

    def ask(
        self, cause: str, readings: Sequence[Reading], doubts: Mapping[str, str] | None = None
    ) -> AmbiguityError:
        """A refusal that shows how each column would be read. `doubts` replace some of that."""
        uses = {column.name: "not used" for column in self.unused} | self.uses
        uses |= {name: role for role, name in reversed(self.roles.items())} | {**(doubts or {})}
        lines = []
        every = dict.fromkeys([*self._all, *uses])
        for (use, _), run in groupby(every, lambda name: (uses[name], names.shape_of(name))):
            own = list(run)
            shown = [f"{own[0]}{RANGE}{own[-1]}"] if len(own) > MAX_IN_A_ROW else own
            lines += [(name[:60], use) for name in shown]
        width = max(len(name) for name, _ in lines)
        overview = [f"  {name:{width}}  {use}" for name, use in lines[:MAX_LINES]]
        overview += ["  ..."] if len(lines) > MAX_LINES else []
        title = "The columns would be read like this:"
        return AmbiguityError(f"{self.origin}: {cause}", readings, "\n".join([title, *overview]))

    def described(self) -> list[str]:
        """Notes on what was taken for what."""
        taken = {role: [name] for role, name in self.roles.items()}
        for name, use in self.uses.items():
            taken.setdefault(use, []).append(name)
        notes = [" ".join(f"{k.capitalize()}: {listing(own, 12)}." for k, own in taken.items())]
        unused = [column.name for column in self.unused]
        return [*notes, f"Other columns: {listing(unused, 12)}."] if unused else notes

    def _hold(self, table: pd.DataFrame) -> None:
        self.table = table
        self._all = {str(name): Column(str(name), cells) for name, cells in table.items()}

    def _asked_for(self) -> set[str]:
        """The columns that options give a use, and whose names therefore give them none."""
        given = self.options.model_dump(include={"text", "id", "group", "targets", "label", "long"})
        wanted = (",".join(one) if isinstance(one, list) else one or "" for one in given.values())
        return set(present(self._all, ",".join(wanted).split(",")))

    def _in_texts(self, name: str) -> bool:
        """Whether its cells are words of the texts, as a grammatical subject's are."""
        cells, texts = (self[n].strings[:1000].str.casefold() for n in (name, self.roles["text"]))
        found = [c.isalpha() and c in words(text) for c, text in zip(cells, texts, strict=True)]
        return sum(found) > 0.8 * len(found)

    def _identifies_texts(self, name: str) -> bool:
        """An `id` that most rows share with other texts is a subject's or an item's."""
        texts = self.table[self.roles["text"]].groupby(self[name].labels.to_numpy())
        return not (texts.nunique() > 1).mean() > 0.25


def with_distinct_names(table: pd.DataFrame, origin: object) -> pd.DataFrame:
    blank = [n for n, name in enumerate(table.columns) if not name and not table.iloc[:, n].any()]
    new = [" ".join(printable(name).split()) for name in table.columns]
    new = [name or f"(column {n})" for n, name in enumerate(new, 1)]
    if repeated := [key for key, count in Counter(map(column_key, new)).items() if count > 1]:
        raise MbenchError(f"{origin} has several columns named {listing(repeated)}. Rename them.")
    return table.set_axis(new, axis=1).drop(columns=[new[n] for n in blank])


def columns_named(table: pd.DataFrame, wanted: Collection[str], origin: object) -> list[str]:
    """The columns with these names, where FIRST..LAST stands for a stretch of them."""
    every = list(table.columns)
    place = {column_key(name): n for n, name in enumerate(every)}

    def places(name: str) -> list[str]:
        if column_key(name) in place:
            return [every[place[column_key(name)]]]
        for at in (n for n in range(len(name)) if name.startswith(RANGE, n)):
            first, last = column_key(name[:at]), column_key(name[at + len(RANGE) :])
            if first in place and place.get(last, -1) >= place[first]:
                return every[place[first] : place[last] + 1]
        return []

    # Names may have commas in them, at which the option has been split.
    found = places(", ".join(wanted)) or places(",".join(wanted))
    for name in [] if found else wanted:
        found += places(name) or [column_named(table, name, origin)]
    return list(dict.fromkeys(found))


def as_option(table: pd.DataFrame, chosen: Collection[str]) -> str:
    """The names as `columns_named` reads them."""
    wanted, parts = set(chosen), list[str]()
    for is_chosen, run in groupby(table.columns, wanted.__contains__):
        own = list(run) if is_chosen else []
        parts += [f"{own[0]}{RANGE}{own[-1]}"] if len(own) > 3 else own
    return ",".join(parts)
