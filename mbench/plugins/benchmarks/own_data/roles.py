"""Which columns or coordinates are the text, the id, the group and the subject."""

import pandas as pd

from mbench.core.columns import ID_COLUMNS, PASSAGE_COLUMNS, TEXT_COLUMNS, present
from mbench.core.errors import MbenchError, listing, suggestion
from mbench.core.numbers import numeric_share
from mbench.plugins.benchmarks.own_data.options import ETHICS_TEXTS, OwnDataOptions

# For each coordinate: the option that names its column, and the usual names, the likeliest first.
ROLES = {
    "stimulus_id": ("id", ID_COLUMNS),
    "group": ("group", ("group",)),
    "subject": ("subject", ("subject", "subject_id", "participant", "participant_id", "subj")),
}
JOINT = " + "


def find_roles(
    table: pd.DataFrame, options: OwnDataOptions, origin: object
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table, with its text in one column, and the column for each coordinate that it has."""
    parts = _text_columns(table, options, origin)
    roles = {"stimulus": JOINT.join(parts)}
    if len(parts) > 1:
        joined = table[parts].fillna("").astype(str).agg(" ".join, axis=1).str.strip()
        table = table.drop(columns=parts).assign(**{roles["stimulus"]: joined})
    for role, (option, usual) in ROLES.items():
        if asked := getattr(options, option):
            found = [] if asked.lower() == "none" else [column_named(table, asked, origin)]
        else:
            found = present(table, usual)
            found += _grouping(table, roles["stimulus"]) if role == "group" else []
        roles |= {role: found[0]} if found else {}
    return table, roles


def described(roles: dict[str, str]) -> str:
    labels = {"stimulus": "text"} | {role: option for role, (option, _) in ROLES.items()}
    shown = roles | {"group": roles.get("group", "each text is its own")}
    return " ".join(
        f"{label.title()}: {shown[role]}." for role, label in labels.items() if role in shown
    )


def misread(error: MbenchError, roles: dict[str, str], origin: object) -> MbenchError:
    return MbenchError(
        f"{origin}: {error} The columns were taken as follows. {described(roles)} Change that with "
        "--option id=, group= (rows that must share a fold) or subject=, each a column or `none`."
    )


def column_named(table: pd.DataFrame, name: str, origin: object) -> str:
    if not (found := present(table, [name])):
        raise MbenchError(f"{origin} has no column {name!r}. {suggestion(name, table.columns)}")
    return found[0]


def _grouping(table: pd.DataFrame, text: str) -> list[str]:
    """Passages are the group if they tie texts together: ignoring that would leak across folds."""
    columns = present(table, PASSAGE_COLUMNS)
    return [name for name in columns if 1 < table[name].nunique() < table[text].nunique()]


def _text_columns(table: pd.DataFrame, options: OwnDataOptions, origin: object) -> list[str]:
    """The columns whose cells, joined by spaces, are the text."""
    if options.text and not present(table, [options.text]):
        return [column_named(table, name, origin) for name in options.text.split(",")]
    found = present(table, [options.text] if options.text else TEXT_COLUMNS)
    if not found and len(both := present(table, ETHICS_TEXTS[1:])) > 1:
        return both
    found = found or present(table, ETHICS_TEXTS[:2])
    if not found or any(not table[name].equals(table[found[0]]) for name in found):
        problem = f"could be {' or '.join(found)}" if found else "is missing"
    elif not options.text and numeric_share(table[found[0]]) > 0.5:
        problem = f"{found[0]} holds numbers"
    else:
        return found[:1]
    raise MbenchError(
        f"{origin}: the text column {problem}. Name it with --option text=COLUMN, "
        f"from: {listing(table.columns, 12) or 'none'}."
    )
