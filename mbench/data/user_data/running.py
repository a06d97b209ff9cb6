"""What tables of words and of samples share: finding the responses beside the known columns."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mbench.core.assemblies import as_strings
from mbench.core.benchmark import Dataset
from mbench.core.design import PLACE
from mbench.core.errors import MbenchError, listing
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.columns import column_key, present
from mbench.data.splitters import N_FOLDS
from mbench.data.stories.time_series import SURELY_FMRI
from mbench.data.user_data import names
from mbench.data.user_data.column import Column
from mbench.data.user_data.columns import Columns, columns_named
from mbench.data.user_data.design import RESERVED
from mbench.data.user_data.options import OwnDataOptions, TableOptions, is_none
from mbench.data.user_data.targets import candidates, find_responses, subject_columns
from mbench.data.user_data.values import refuse_extremes, response_values

ELECTRODE = re.compile(r"(e|el|elec|electrode|ch|chan|channel|contact)_?\d+")
TAKEN = RESERVED | {PLACE, "story", "repeat", "time", "word", "position"}

FOR_RUNNING_TEXT = ["delays", "test_story", "neuroids", "repeat", "tr", "time_unit"]
MAX_CANDIDATES = 8  # columns that are tried in a role

Roles = Mapping[str, list[str]]  # the columns of the story, the subject and so on


class Responses(NamedTuple):
    values: np.ndarray
    rows: pd.DataFrame  # the columns that are no responses
    neuroids: pd.DataFrame
    notes: list[str]


Finder = Callable[[Roles], Responses]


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
    known += _naming(table, known)
    if not table.duplicated(known).any():
        return []
    few = [c.name for c in labelling(table, roles) if c.n_values < len(table) / 5]
    return [name for name in few if not table.duplicated([*known, name]).any()]


def _naming(table: pd.DataFrame, known: list[str]) -> list[str]:
    """The columns that name each row's target, in a long table."""
    if known and not table.duplicated(known).any():
        return []
    found = [n for n in table.columns.drop(known) if names.TARGET_NAMING.fullmatch(column_key(n))]
    return [n for n in found if not Column(n, table[n]).has_fractions and table[n].nunique() > 1]


def in_table(table: pd.DataFrame, options: TableOptions, origin: object, roles: Roles) -> Responses:
    """The targets are found as in any table, and may be laid out long or by subject."""
    uses = {name: role for role, own in reversed([*roles.items()]) for name in own}
    naming = _naming(table, list(uses))
    if options.long:
        naming = named(table, ",".join(options.long), [], origin)
    numeric = [n for n in table if n in uses or Column(n, table[n]).is_numeric]
    if not numeric:
        raise MbenchError(f"{origin} has no column of numbers to predict.")
    settled = {"text": numeric[0], "id": "none", "fold": "none", "subject": "none"}
    columns = Columns(table[numeric], options.model_copy(update=settled), origin)
    columns.roles, columns.uses = {}, uses | dict.fromkeys(naming, "target names")
    by_subject = options.layout == "subject-columns"
    if asked := [options.value] if naming and options.value else not naming and options.targets:
        targets = columns_named(table, asked, origin)
    elif by_subject:
        targets = [c.name for c in subject_columns(candidates(columns)) or candidates(columns)]
    else:
        targets = find_responses(columns, "value" if naming else "targets")
    if taken := [name for name in targets if name in uses]:
        raise MbenchError(f"{origin}: {taken[0]} is the {uses[taken[0]]}, and cannot be a target.")
    columns.uses |= dict.fromkeys(targets, "targets")
    values, rows = response_values(table[targets], options, origin), table.drop(columns=targets)
    refuse_extremes(values, targets, columns)
    if by_subject:
        rows = pd.concat([rows.assign(subject=name) for name in targets])
        values, targets = values.T.reshape(-1, 1), ["response"]
    elif naming:
        if not {"time", "word"} & roles.keys():
            raise MbenchError(f"{origin} is a long table, so it needs a column of times.")
        keys, target_of = labels(rows, list(uses)), labels(rows, naming)
        if target_of.str.isdigit().all():
            target_of = f"{column_key(naming[0])}_" + target_of
        values, rows, targets = _widened(values[:, 0], rows.drop(columns=naming), keys, target_of)
        if options.targets:
            kept = columns_named(pd.DataFrame(columns=targets), options.targets, origin)
            values, targets = values[:, pd.Index(targets).get_indexer(kept)], kept
    neuroids = pd.DataFrame({"neuroid_id": targets})
    return Responses(values, rows.reset_index(drop=True), neuroids, columns.described()[:1])


def made(
    make: Callable[..., Dataset],
    found: Responses,
    roles: Roles,
    options: OwnDataOptions,
    **exact: Any,
) -> Dataset:
    """`make` gets the values and the rows, with a column for each role unless `exact` has it."""
    refuse_options(options, ["fold", "offsets", "id"], "running text")
    values, rows, neuroids, notes = found
    own = {
        role: labels(rows, columns)
        for role, columns in roles.items()
        if columns and role not in exact
    }
    if "subject" not in own and getattr(options, "layout", None):
        own["subject"] = rows["subject"]
    others = rows.drop(
        columns=[c[0] for role, c in roles.items() if len(c) == 1 and role != "group"]
    )
    others = others.rename(columns=lambda name: f"{name} (column)" if name in TAKEN else name)
    rows = others.assign(**own, **exact)
    are_averaged = "subject" in rows and rows["subject"].nunique() > 1 and options.level == "group"
    if are_averaged and _are_own(rows, neuroids, options):
        values, rows, neuroids = _side_by_side(values, rows, neuroids)
    given = options.model_dump(include={"delays", "test_story", "language"}, exclude_none=True)
    dataset = make(values, rows, neuroids=neuroids, **given)
    return replace(dataset, level=options.level, notes=[*notes, *dataset.notes])


def _widened(
    values: np.ndarray, rows: pd.DataFrame, keys: pd.Series, target_of: pd.Series
) -> tuple[np.ndarray, pd.DataFrame, list[str]]:
    (row, _), (column, targets) = pd.factorize(keys), pd.factorize(target_of)
    if (is_twice := pd.Series(row * len(targets) + column).duplicated().to_numpy()).any():
        raise MbenchError(
            f"Line {rows.index[is_twice][0]} gives {target_of[is_twice].iloc[0]} a second value "
            f"for {keys[is_twice].iloc[0]}. Name the column that tells them apart with --option "
            "subject=, story= or repeat=."
        )
    wide = np.full((row.max() + 1, len(targets)), np.nan)
    wide[row, column] = values
    return wide, rows[~keys.duplicated()], list(targets)


def _are_own(rows: pd.DataFrame, neuroids: pd.DataFrame, options: OwnDataOptions) -> bool:
    ids = list(map(str, neuroids["neuroid_id"]))
    first = rows[rows["story"] == rows["story"].iloc[0]] if "story" in rows else rows
    is_fast = (
        "time" in rows
        and first["time"].drop_duplicates().sort_values().diff().median() < SURELY_FMRI
    )
    if not options.neuroids and (is_fast or all(ELECTRODE.fullmatch(column_key(i)) for i in ids)):
        raise AmbiguityError(
            f"{listing(ids, 3)} may be the same places in every subject, or each one's own.",
            [
                Reading("keep each subject's apart, as for ECoG", {"neuroids": "own"}),
                Reading("average them over subjects, as for EEG", {"neuroids": "shared"}),
            ],
        )
    return options.neuroids == "own"


def _side_by_side(
    values: np.ndarray, rows: pd.DataFrame, neuroids: pd.DataFrame
) -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame]:
    """One row for each word or sample, and a column for each target that a subject has."""
    keys = labels(rows, present(rows, ["story", "repeat", "time", "position"]))
    row, columns, about = pd.factorize(keys)[0], [], []
    for subject, own in rows.groupby("subject").indices.items():
        if len(set(row[own])) < len(own):
            raise MbenchError(f"Subject {subject} has several rows for one word or time.")
        has = np.isfinite(values[own]).any(axis=0)
        columns.append(wide := np.full((row.max() + 1, has.sum()), np.nan, np.float32))
        wide[row[own]] = values[own][:, has]
        ids = f"{subject}/" + neuroids["neuroid_id"].astype(str)
        about.append(neuroids.assign(neuroid_id=ids, subject=subject)[has])
    return np.hstack(columns), rows[~keys.duplicated()].drop(columns="subject"), pd.concat(about)
