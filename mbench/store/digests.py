"""SHA-256 digests of values and files, from which every key is made."""

import hashlib
import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mbench.store.paths import cache_dir

REMEMBER_FROM_BYTES = 256 * 1024
# A file changed twice within one tick of the file system's clock would look unchanged.
SETTLED_SECONDS = 2


def digest(*values: object) -> str:
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def file_digest(path: Path) -> str:
    """The digest of a file's bytes. A large file is read again only after it has changed."""
    stat = path.stat()
    if stat.st_size < REMEMBER_FROM_BYTES or time.time() - stat.st_ctime < SETTLED_SECONDS:
        return _read_digest(path)
    identity = digest(
        path.absolute(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    )
    return remembered(identity, "[0-9a-f]{64}", lambda: _read_digest(path))


def remembered(key: str, pattern: str, compute: Callable[[], str]) -> str:
    """A short answer, kept in the cache. One that does not match `pattern` is computed again."""
    memo = cache_dir() / "digests" / key
    with suppress(OSError, ValueError):
        if re.fullmatch(pattern, value := memo.read_text()):
            return value
    value = compute()
    with suppress(OSError):
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_text(value)
    return value


def _read_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
