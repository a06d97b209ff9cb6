"""Writing files that are whole or absent, under names that every system accepts."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from mbench.core.errors import MbenchError, printable

FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z) *[-=+@\t\r]")


class WriteError(MbenchError):
    def __init__(self, path: Path, cause: Exception) -> None:
        reason = getattr(cause, "strerror", None) or cause
        super().__init__(
            f"Cannot write in {path.parent}: {reason}. Free some space there, "
            "or set MBENCH_HOME (results, models) or MBENCH_CACHE (the cache) to a writable folder."
        )


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file that appears at `path` only once it is complete."""
    partial = path.with_name(f"{path.name}.{os.urandom(6).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(path, error) from error


def write_netcdf(dataset: Any, path: Path) -> None:
    # Encoded in memory, because the netCDF library hides why a write failed.
    encoded = dataset.drop_encoding().to_netcdf(engine="netcdf4")
    with atomic_file(path) as file:
        file.write(encoded)


def refuse_to_overwrite(path: Path, is_own: Callable[[bytes], object]) -> None:
    """Unless the file is absent, empty, or by `is_own` an earlier output of the same kind."""
    if path.exists() and not (path.is_file() and (not (held := path.read_bytes()) or is_own(held))):
        raise MbenchError(
            f"{path} exists, and is not as mbench wrote it. Nothing is overwritten: move it, or "
            "choose another place for the output."
        )


def as_cell(value: object) -> object:
    """A text that a spreadsheet would run as a formula is marked as text."""
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if FORMULA.match(value) else value)


def file_name(name: str) -> str:
    """A legal file name that differs for different names, even where case is ignored."""
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower())[-40:].strip("-")
    return f"{readable}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:12]}".lstrip("-")
