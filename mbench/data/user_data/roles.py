"""In tables of words and of samples: the columns that say who read what."""

import re
from collections.abc import Mapping

import pandas as pd

from mbench.core.assemblies import as_strings
from mbench.core.errors import MbenchError
from mbench.data.columns import column_key, present
from mbench.data.splitters import N_FOLDS
from mbench.data.user_data import names
from mbench.data.user_data.column import Column
from mbench.data.user_data.columns import columns_named
from mbench.data.user_data.options import OwnDataOptions, is_none

FOR_RUNNING_TEXT = ["delays", "test_story", "neuroids", "repeat", "tr", "time_unit"]
MAX_CANDIDATES = 8  # columns that are tried in a role

Roles = Mapping[str, list[str]]  # the columns of the story, the subject and so on


def named(table: pd.DataFrame, asked: str | None, usual: list[str], origin: object) -> list[str]:
    """The columns that an option names, or else the first of `usual`."""
    if is_none(asked):
        return []
    return columns_named(table, asked.split(","), origin) if asked else usual[:1]


def subject_of(table: pd.DataFrame, options: OwnDataOptions, origin: object) -> list[str]:
    usual = [name for name in table if names.SUBJECT.fullmatch(column_key(name))]
    return named(table, options.subject, present(table, ["subject"]) + usual, origin)


def labels(table: pd.DataFrame, columns: list[str]) -> pd.Series:
    """The cells of these columns, joined. 1.0 is 1, as another table may have it."""
    each = [pd.Series(as_strings(table[name]), table.index, object) for name in columns]
    each = [own.map({v: re.sub(r"^(\d+)[.,]0$", r"\1", v) for v in own.unique()}) for own in each]
    return each[0].str.cat(each[1:], "/") if each[1:] else each[0]


def refuse_options(options: OwnDataOptions, keys: list[str], what: str) -> None:
    for key in keys:
        value = getattr(options, key)
        if value is not None and value not in ("none", ["none"]):
            raise MbenchError(f"The option {key} does not apply to {what}. Leave it out.")


def item_of(table: pd.DataFrame, story: list[str]) -> str:
    """Of the columns that name a story, the one whose stories share a fold."""
    rest = [name for name in story if not names.CONDITION.fullmatch(column_key(name))] or story
    return next((name for name in rest if table[name].nunique() >= N_FOLDS), rest[0])


def labelling(table: pd.DataFrame, roles: Roles) -> list[Column]:
    """The first of the unused columns that could say who read what."""
    unused = table.columns.drop([name for columns in roles.values() for name in columns])
    every = (Column(name, table[name]) for name in unused[:100])
    varying = (c for c in every if not (c.has_fractions or c.is_constant))
    return [c for c in varying if not (c.measure and c.is_numeric)][:MAX_CANDIDATES]


def told_apart_by(table: pd.DataFrame, roles: Roles) -> list[str]:
    """If rows with the same roles repeat: the unused columns that would tell them apart."""
    known = list(dict.fromkeys(name for columns in roles.values() for name in columns))
    known += naming_columns(table, known)
    if not table.duplicated(known).any():
        return []
    few = [c.name for c in labelling(table, roles) if c.n_values < len(table) / 5]
    return [name for name in few if not table.duplicated([*known, name]).any()]


def naming_columns(table: pd.DataFrame, known: list[str]) -> list[str]:
    """The columns that name each row's target, in a long table."""
    if known and not table.duplicated(known).any():
        return []
    found = [n for n in table.columns.drop(known) if names.TARGET_NAMING.fullmatch(column_key(n))]
    return [n for n in found if not Column(n, table[n]).has_fractions and table[n].nunique() > 1]
