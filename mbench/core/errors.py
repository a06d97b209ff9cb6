"""Errors meant for the user, and the wording that they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class MbenchError(Exception):
    """A failure whose message names the cause and the way out."""


class ModelNotFoundError(MbenchError):
    """A name that looked like a model's, but that nothing answers to."""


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
