"""The usual names of columns, and how names are compared."""

from collections.abc import Iterable

TEXT_COLUMNS = ("stimulus", "sentence", "text")
ID_COLUMNS = ("stimulus_id", "item_id", "id")
LABEL_COLUMNS = ("label", "labels", "class", "class_label", "gold_label")
PASSAGE_COLUMNS = (
    "group_id", "passage_id", "passage_label", "passage", "story_id", "story", "sentence_id",
)  # fmt: skip


def column_key(name: object) -> str:
    """A column's name as it is compared: `Item ID` is `item_id`."""
    return "_".join(str(name).casefold().replace("-", " ").split())


def present(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    """Those of `columns` that have one of the `names`, in the order of the names."""
    by_key = {column_key(column): column for column in columns}
    return [by_key[key] for key in map(column_key, names) if key in by_key]
