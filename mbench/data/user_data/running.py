"""In tables of words and of samples: the responses, and making a dataset of them."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mbench.core.benchmark import Dataset
from mbench.core.design import PLACE
from mbench.core.errors import MbenchError, listing
from mbench.core.questions import AmbiguityError, Reading
from mbench.data.columns import column_key, present
from mbench.data.stories.time_series import SURELY_FMRI
from mbench.data.user_data.column import Column
from mbench.data.user_data.columns import Columns, columns_named
from mbench.data.user_data.design import RESERVED
from mbench.data.user_data.options import OwnDataOptions, TableOptions
from mbench.data.user_data.roles import Roles, labels, named, naming_columns, refuse_options
from mbench.data.user_data.targets import candidates, find_responses, subject_columns
from mbench.data.user_data.values import refuse_extremes, response_values

ELECTRODE = re.compile(r"(e|el|elec|electrode|ch|chan|channel|contact)_?\d+")
TAKEN = RESERVED | {PLACE, "story", "repeat", "time", "word", "position"}


class Responses(NamedTuple):
    values: np.ndarray
    rows: pd.DataFrame  # the columns that are no responses
    neuroids: pd.DataFrame
    notes: list[str]


Finder = Callable[[Roles], Responses]


def in_table(table: pd.DataFrame, options: TableOptions, origin: object, roles: Roles) -> Responses:
    """The targets are found as in any table, and may be laid out long or by subject."""
    uses = {name: role for role, own in reversed([*roles.items()]) for name in own}
    naming = naming_columns(table, list(uses))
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
