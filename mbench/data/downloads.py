"""Downloading through pooch. A file is put in place only once it is verified."""

import errno
import shutil
import tarfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pooch

from mbench.core.errors import MbenchError, one_line
from mbench.data.throttling import Throttle
from mbench.runtime.progress import progress
from mbench.store.files import WriteError, atomic_file

RETRIES = 2
CONNECTIONS = 6
TIMEOUT_SECONDS = 30
LOCAL_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS}


class Request(NamedTuple):
    """`check` raises MbenchError for a damaged file. `members` are taken out of an archive."""

    url: str
    path: Path
    sha256: str | None = None
    check: Callable[[Path], object] | None = None
    members: Mapping[
        str, tuple[Path, Callable[[Path], object]]
    ] = {}  # each with its place and check


class DownloadError(Exception):
    def __init__(self, url: str, reason: str) -> None:
        super().__init__(reason)
        self.url = url


def download(requests: Sequence[Request]) -> None:
    pooch.get_logger().setLevel("WARNING")
    pool, throttle = ThreadPoolExecutor(CONNECTIONS), Throttle()
    with progress(f"Downloading {len(requests)} file(s)", len(requests)) as update:

        def advance(**changes: float) -> None:
            if throttle.stopped.is_set():
                raise CancelledError
            update(**changes)

        jobs = [pool.submit(_retrieve, request, advance, throttle) for request in requests]
        try:
            for request, job in zip(requests, jobs, strict=True):
                try:
                    job.result()
                except (OSError, ValueError) as error:
                    if isinstance(error, OSError) and error.errno in LOCAL_FAULTS:
                        raise WriteError(request.path.parent, error) from error
                    raise DownloadError(request.url, one_line(error)) from error
        finally:
            throttle.stopped.set()
            pool.shutdown(cancel_futures=True)


def _retrieve(request: Request, update: Callable[..., None], throttle: Throttle) -> None:
    url, path, sha256, check, members = request

    def checked_download(url: str, part: str, fetcher: Any) -> None:
        get = pooch.HTTPDownloader(_FileShare(update), chunk_size=2**16, timeout=TIMEOUT_SECONDS)
        throttle.call(partial(get, url, part, fetcher))
        Path(part).chmod(path.parent.stat().st_mode & 0o666)  # others may share the cache
        try:
            if check:
                check(Path(part))
        except MbenchError as error:  # pooch retries after a ValueError
            raise ValueError("the server sent a damaged file") from error

    fetcher = pooch.Pooch(
        path.parent, "", {path.name: sha256}, {path.name: url}, retry_if_failed=RETRIES
    )
    fetcher.fetch(path.name, downloader=checked_download)
    if members:
        _unpack(path, dict(members))


def _unpack(archive: Path, wanted: dict[str, tuple[Path, Callable[[Path], object]]]) -> None:
    """In one pass, as a compressed archive cannot be read from the middle."""
    with suppress(tarfile.TarError, EOFError, zlib.error), tarfile.open(archive) as tar:
        for member in (member for member in tar if member.isfile() and member.name in wanted):
            place, check = wanted[member.name]
            with atomic_file(place) as file:
                shutil.copyfileobj(tar.extractfile(member), file)  # type: ignore[arg-type]
            try:
                check(place)
                del wanted[member.name]
            except MbenchError:
                place.unlink()
    if wanted:
        archive.unlink()
        raise ValueError(f"the archive has no sound {next(iter(wanted))}")


class _FileShare:
    """The progress bar that pooch drives, as one file's share of the bar for all files."""

    def __init__(self, update: Callable[..., None]) -> None:
        self._update = update
        self._shown = 0.0
        self.total = 0

    def update(self, n_bytes: int) -> None:
        self._advance(n_bytes / self.total if self.total else 0)

    def reset(self) -> None:
        self._advance(1)

    def close(self) -> None:
        self._advance(1)

    def _advance(self, share: float) -> None:
        share = min(share, 1 - self._shown)
        self._shown += share
        self._update(advance=share)
