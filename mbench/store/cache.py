"""The cache: everything in it is named by a digest and can be made again."""

from __future__ import annotations

import json
import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

from mbench.store.files import WriteError, atomic_file
from mbench.store.paths import cache_dir

if TYPE_CHECKING:
    import numpy as np

SECTIONS = ("activations", "downloads", "imaging", "digests", "locks")
log = logging.getLogger(__name__)


def load_array(key: str, section: str = "activations") -> tuple[np.ndarray, dict[str, Any]] | None:
    """Cached values with their description, unless they are absent or fail their checksum."""
    import numpy as np

    try:
        with _array_path(key, section).open("rb") as file, np.load(file) as entry:
            return entry["values"], json.loads(entry["about"].item())
    except OSError, EOFError, ValueError, KeyError, BadZipFile:
        return None


def save_array(
    key: str, values: np.ndarray, about: dict[str, Any], section: str = "activations"
) -> None:
    import numpy as np

    if values.dtype.hasobject:  # these would need a pickle
        return
    try:
        with atomic_file(_array_path(key, section)) as file:
            np.savez(file, values=values, about=json.dumps(about))
    except WriteError as error:
        log.warning("The %s data were not cached. %s", section, error)


@contextmanager
def exclusively(key: str) -> Iterator[None]:
    """Wait for any other process that is working on `key`. An unwritable cache has no locks."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(cache_dir() / "locks" / key))
        yield


def entries(section: str) -> list[Path]:
    """Only what mbench wrote, in case the folder holds other files too."""
    paths = (cache_dir() / section).glob("*")
    return [path for path in paths if re.match(r"[0-9a-f]{64}(\.|$)", path.name)]


def size(section: str) -> int:
    paths = [path for entry in entries(section) for path in (entry, *entry.rglob("*"))]
    return sum(path.stat().st_size for path in paths if path.is_file())


def clear(section: str) -> None:
    for entry in entries(section):
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink(missing_ok=True)


def _array_path(key: str, section: str) -> Path:
    return cache_dir() / section / f"{key}.npz"
