"""The options for a user's own data."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
)

from mbench.core.benchmark import ResponseOptions
from mbench.core.options import Names, as_list
from mbench.data.columns import ETHICS_TEXTS, TEXT_COLUMNS

# Options take these in place of a column's name.
ROWS = "rows"  # the order of the rows, or of the texts' overlaps
VARIANTS = "variants"  # the tie that the texts' own words show


def is_none(option: str | list[str] | None) -> bool:
    """Whether the option was given as `none`."""
    return option is not None and "".join(option).lower() == "none"


class DelayOptions(ResponseOptions):
    delays: Annotated[list[int] | None, BeforeValidator(as_list)] = Field(
        None, description="By how many rows the response follows a word, as 1,2,3,4"
    )


class StoryOptions(DelayOptions):
    """For running text."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    story: str | None = Field(None, description="The column that names each story, or none")
    position: str | None = Field(None, description="The column that numbers a story's words")
    gaps: Literal["skip"] | None = Field(None, description="Read on where words are missing")
    words: Path | None = Field(
        None, description="For samples in time: a table or TextGrid of words"
    )
    tier: str | None = Field(None, description="The TextGrid's tier that has the words")
    repeat: str | None = Field(None, description="The column that numbers the repeats of a story")
    tr: PositiveFloat | None = Field(None, description="Seconds a sample, if time only counts them")
    time_unit: Literal["s", "ms"] | None = Field(None, description="That of the samples' times")
    shift: float | None = Field(None, description="Seconds to add to the words' times")
    trim: NonNegativeFloat | None = Field(
        None, description="Seconds to leave out as a story starts"
    )
    test_story: str | None = Field(None, description="The one story to test on")
    neuroids: Literal["shared", "own"] | None = Field(
        None, description="Whether a column is the same place in every subject"
    )
    language: str | None = Field(None, description="For word frequencies, such as de; or none")


class OwnDataOptions(StoryOptions):
    text: str | None = Field(None, description="The column that holds the text, or several as A,B")
    id: str | None = Field(None, description="The column that identifies a stimulus")
    group: str | None = Field(None, description="The columns whose rows must share a fold, as A,B")
    subject: str | None = Field(None, description="The column that identifies a subject")
    targets: Names = Field(None, description="The targets to predict, as A,B or FIRST..LAST")
    fold: str | None = Field(
        None, description="The column of each row's fold, or of train and test"
    )
    time: str | None = Field(
        None, description="The column that puts the rows in time, or rows for their order"
    )
    offsets: Names = Field(
        None, description="Columns whose offsets are removed as the subjects' are, or none"
    )
    missing: Names = Field(None, description="Codes that stand for a missing response, or none")
    spellings: Literal["join", "keep"] | None = Field(
        None, description="What to do with stray spellings"
    )
    where: Names = Field(None, description="Keep only the rows with these values: COLUMN=VALUE,...")

    @field_validator("missing", mode="before")
    @classmethod
    def _codes_as_text(cls, codes: Any) -> Any:
        if isinstance(codes, list | tuple):
            return [str(code) for code in codes]
        return codes if codes is None else str(codes)


class TableOptions(OwnDataOptions):
    encoding: str = Field("utf-8-sig", description="The file's text encoding")
    decimal: Literal["point", "comma"] | None = Field(None, description="The decimal mark")
    layout: Literal["subject-columns", "text-columns"] | None = Field(
        None, description="For a table with a column for each subject, or for each text"
    )
    long: Names = Field(None, description="The columns that name each row's target, or none")
    value: str | None = Field(None, description="The column of responses in a long table")
    label: str | None = Field(None, description="The column of class labels")
    train: Path | None = Field(None, description="A table of labels to fit on, in place of folds")

    @property
    def header_names(self) -> list[str]:
        """Names by which to tell the header from a title above it."""
        if self.text:
            return [self.text, *self.text.split(",")]
        if self.words:
            return [self.time or "time"]
        return [*TEXT_COLUMNS, *ETHICS_TEXTS[:2]]
