"""The options for a user's own data."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from mbench.core.columns import TEXT_COLUMNS
from mbench.core.options import Names
from mbench.core.response_benchmark import ResponseOptions

ETHICS_TEXTS = ("input", "scenario", "excuse")  # deontology's text is the last two together


def _optional(description: str) -> Any:
    """An option that is no part of a result's or a trained model's identity until it is set."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class OwnDataOptions(ResponseOptions):
    text: str | None = Field(None, description="The column that holds the text, or several as A,B")
    id: str | None = Field(None, description="The column that identifies a stimulus")
    group: str | None = Field(None, description="The column whose rows must share a fold")
    subject: str | None = Field(None, description="The column that identifies a subject")
    targets: Names = Field(None, description="The targets to predict, as A,B")

    @property
    def text_columns(self) -> list[str]:
        if self.text:
            return list(dict.fromkeys([self.text, *self.text.split(",")]))
        return [*TEXT_COLUMNS, *ETHICS_TEXTS[:2]]


class ArrayOptions(OwnDataOptions):
    where: Names = _optional("Keep only some rows or targets: COORDINATE=VALUE,...")


class TableOptions(OwnDataOptions):
    encoding: str = Field("utf-8-sig", description="The file's text encoding")
    decimal: Literal["point", "comma"] | None = Field(None, description="The decimal mark")
    long: Names = _optional("The columns that name each row's target, or none")
    value: str | None = _optional("The column of responses in a long table")
    label: str | None = _optional("The column of class labels")
    train: Path | None = _optional("A table of labels to fit on, in place of folds")
