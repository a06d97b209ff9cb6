"""Kinds of file, by their suffix; and TOML files that name other files."""

import tomllib
from pathlib import Path
from typing import Any

from mbench.core.errors import MbenchError, one_line

JSON = (".json", ".jsonl", ".ndjson")
TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", *JSON)
COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
NETCDF = (".nc", ".nc4", ".netcdf")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise MbenchError(f"{path} is not TOML in UTF-8 ({one_line(error)}).") from error


def beside(path: Path, value: Any) -> Any:
    """A value that names something beside the file, as an absolute path; else as it is.

    A bare word is never a path, so that a stray folder cannot stand in for a model's name.
    """
    is_path = isinstance(value, str) and ("/" in value or "." in value)
    if is_path and (there := path.parent / Path(value).expanduser()).exists():
        return str(there.resolve())
    if is_path and "@" in value:  # BENCHMARK@REGION, either of which may be a file
        return "@".join(beside(path, part) for part in value.split("@", 1))
    return value


def suffix_of(path: Path) -> str:
    """In lower case; for a compressed table, that of what it holds."""
    suffix, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    if suffix in COMPRESSED and inner in TABLES:
        return inner
    return ".csv" if suffix == ".zip" else suffix
