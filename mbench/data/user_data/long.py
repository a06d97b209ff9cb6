"""Long tables, which have a row for each target."""

import numpy as np
import pandas as pd

from mbench.core.errors import MbenchError, suggestion
from mbench.core.limits import check_shape
from mbench.core.questions import Reading
from mbench.data.user_data import names
from mbench.data.user_data.column import Column
from mbench.data.user_data.columns import Columns
from mbench.data.user_data.options import is_none
from mbench.data.user_data.spellings import one_spelling


def naming_columns(columns: Columns) -> list[str]:
    """The columns that say which target a row's value belongs to; none in a wide table."""
    if asked := columns.options.long:
        return [] if is_none(asked) else columns.named(asked)
    likely = [column for column in columns.unused if names.TARGET_NAMING.fullmatch(column.key)]
    return [column.name for column in likely if _names_targets(column, columns)]


def _names_targets(column: Column, columns: Columns) -> bool:
    roles = [role for role in ("text", "subject") if role in columns.roles]
    keys = pd.DataFrame({role: columns[columns.roles[role]].labels for role in roles})
    each_text = column.labels.groupby(keys["text"]).nunique()
    if column.has_fractions or each_text.max() <= 1 or not keys.duplicated().any():
        return False
    if not column.is_numeric or names.DESIGN.fullmatch(column.key):
        return True
    if not any(other.is_numeric for other in columns.unused if other is not column):
        return False
    # Whole numbers are names, as of voxels, if they come once each or every text has them all.
    if keys.assign(_=column.labels).duplicated().any() and each_text.median() < column.n_values:
        raise columns.ask(
            f"the numbers under {column.name} could name targets or be responses.",
            [
                Reading("take them as names", {"long": column.name}),
                Reading("read the table as a wide one", {"long": "none"}),
            ],
        )
    return True


def target_names(columns: Columns, naming: list[str]) -> pd.Series:
    first, *others = map(columns.filled, naming)
    return one_spelling(first.str.cat(others, " ") if others else first, "targets", columns)


def asked_for(targets: pd.Series, columns: Columns) -> np.ndarray:
    """Which rows belong to the targets that the option names."""
    by_key = {name.casefold(): name for name in targets.unique()}
    for name in (asked := columns.options.targets) or ():
        if name.casefold() not in by_key:
            raise MbenchError(f"There is no target {name!r}. {suggestion(name, by_key.values())}")
    return targets.isin([by_key[name.casefold()] for name in asked or by_key]).to_numpy()


def widened(
    columns: Columns, targets: pd.Series, values: np.ndarray, keys: list[pd.Series]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The first line of each presentation, its values for all targets, and their names."""
    repeat = targets.groupby([*keys, targets], dropna=False).cumcount()
    row = targets.groupby([*keys, repeat], sort=False, dropna=False).ngroup()
    column, distinct = pd.factorize(targets, sort=True)
    check_shape(row.max() + 1, len(distinct), columns.origin)
    wide = np.full((row.max() + 1, len(distinct)), np.nan)
    wide[row, column] = values
    return ~row.duplicated().to_numpy(), wide, list(distinct)
