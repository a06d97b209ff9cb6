"""Asking instead of guessing: a refusal that lists each likely reading of some data."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from pydantic import BaseModel

from mbench.core.errors import MbenchError
from mbench.core.options import option_flags, parse_options

MAX_READINGS = 8
MAX_FOLLOW_UPS = 4

Settings = Mapping[str, str]


class Reading(NamedTuple):
    """One answer to an `AmbiguityError`.

    Attributes:
        purpose: Words that complete "To ...", such as "predict rating".
        options: The options that choose this reading, such as {"targets": "rating"}.
    """

    purpose: str
    options: Settings


class QuestionError(MbenchError):
    """The user must choose, and each of `readings` has the options for one choice.

    Whoever knows the user's command sets `command`, so that it is shown whole for each reading.
    """

    def __init__(self, cause: str, readings: Sequence[Reading], overview: str = "") -> None:
        super().__init__(cause, readings, overview)
        self.cause, self.readings, self.overview = cause, readings, overview
        self.command: Callable[[Settings], str] | None = None

    def message(self) -> str:
        lines = [self.cause, *filter(None, [self.overview])]
        for purpose, options in self.readings:
            how = self.command(options) if self.command else shlex.join(option_flags(options))
            lines += [f"To {purpose}:", f"  {how}"]
        if self.readings and not self.command:
            keywords = ", ".join(f"{k}={v!r}" for k, v in self.readings[0].options.items())
            lines.append(f"In Python, options are keywords: {keywords}.")
        return "\n".join(lines)


class AmbiguityError(QuestionError):
    """The data can be read in several ways that score differently, so the user must choose.

    Args:
        cause: What is unclear.
        readings: An `mbench.Reading` for each choice. The message has a command for each.
        overview: More text, shown between the two.
    """


class TrainingQuestionError(QuestionError):
    """To run one of its commands is also to agree to the training."""


def asking_once[M: BaseModel, T](
    read: Callable[[M], T],
    options: M,
    check: Callable[[T], None] = lambda _: None,
    depth: int = MAX_FOLLOW_UPS,
) -> T:
    """`read(options)`. If it asks, each reading is tried, and gets the further answers it needs.

    A reading is dropped if `read` refuses it, or `check` refuses what that gives.
    """
    try:
        return read(options)
    except AmbiguityError as question:
        if not depth:
            raise
        causes, branches, overview = [question.cause], [], question.overview
        for purpose, answer in question.readings[:MAX_READINGS]:
            try:
                answered = parse_options(type(options), {**options.model_dump(), **answer})
                check(asking_once(read, answered, check, depth - 1))
                branches.append([Reading(purpose, answer)])
            except AmbiguityError as further:
                if not branches:
                    origin = question.cause.partition(": ")[0]
                    causes.append(further.cause.replace(f"{origin}: ", "Also, ", 1))
                    overview = overview or further.overview
                more = further.readings
                branches.append([Reading(f"{purpose}; {p}", {**answer, **o}) for p, o in more])
            except MbenchError as error:
                causes.append(f"Cannot {purpose}. {error}")
        readings: list[Reading] = []
        for reading in filter(None, chain.from_iterable(zip_longest(*branches))):
            if all(reading.options != earlier.options for earlier in readings):
                readings.append(reading)
        raise AmbiguityError("\n".join(causes), readings[:MAX_READINGS], overview) from None
