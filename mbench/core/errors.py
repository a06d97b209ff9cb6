"""Errors meant for the user, and the wording that they share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# What a terminal obeys, and what turns the direction of writing.
CONTROL_CODES = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
OUT_OF_MEMORY = re.compile(
    "DefaultCPUAllocator|Cannot allocate memory|std::bad_alloc|out of memory|Invalid buffer size"
)
NETCDF_FAULTS = (OSError, RuntimeError, ValueError, AttributeError, IndexError)
MEMORY_ADVICE = (
    "Out of memory. Score fewer --layers. In training, lower the option token_budget, "
    "then try gradient_checkpointing=true, then lora=16."
)


class MbenchError(Exception):
    """A failure whose message names the cause and the way out.

    The command line shows it without a traceback. A plugin raises it for bad input.
    """

    def message(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return printable(self.message())


class ModelNotFoundError(MbenchError):
    """A name that looked like a model's, but that nothing answers to."""


def is_out_of_memory(error: BaseException) -> bool:
    """torch has a class for it on CUDA alone; elsewhere it raises a plain RuntimeError."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError | OSError) and bool(OUT_OF_MEMORY.search(str(error)))


def printable(text: str) -> str:
    """With control codes written out, so that a name in it cannot steer a terminal."""
    return CONTROL_CODES.sub(lambda code: ascii(code[0])[1:-1], text)


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, and a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence with the valid names nearest to `name`, or all of them if none is near."""
    names = sorted(valid)
    if nearest := get_close_matches(name.lower(), names):
        return f"Did you mean {' or '.join(nearest)}?"
    return f"Choose from: {listing(names, 20)}." if names else "There are none to choose from."


def one_line(error: BaseException) -> str:
    """Someone else's exception, short enough to quote in a message."""
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text[:300]}".removesuffix(": ").rstrip(".")
