"""Downloading source files through pooch. A file is put in place only once it is verified."""

import errno
import shutil
import tarfile
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pooch

from mbench.core.errors import MbenchError, one_line
from mbench.data.sources import Source, unavailable
from mbench.data.throttling import RESUMES, Throttle
from mbench.runtime.progress import progress
from mbench.store.digests import digest
from mbench.store.files import WriteError, atomic_file
from mbench.store.paths import cache_dir

RETRIES = 2
CONNECTIONS = 6
TIMEOUT_SECONDS = 30
LOCAL_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS}


def download(sources: Sequence[Source]) -> None:
    pooch.get_logger().setLevel("WARNING")
    by_url: dict[str, list[Source]] = {}
    for source in sources:
        by_url.setdefault(source.address, []).append(source)

    pool, throttle = ThreadPoolExecutor(CONNECTIONS), Throttle()
    with progress(f"Downloading {len(by_url)} file(s)", len(by_url)) as update:

        def advance(**changes: float) -> None:
            if throttle.stopped.is_set():
                raise CancelledError
            update(**changes)

        retrieve = partial(_retrieve, update=advance, throttle=throttle)
        jobs = {url: pool.submit(_download, wanted, retrieve) for url, wanted in by_url.items()}
        try:
            for url, job in jobs.items():
                try:
                    job.result()
                except (OSError, ValueError) as error:
                    first = by_url[url][0]
                    if isinstance(error, OSError) and error.errno in LOCAL_FAULTS:
                        raise WriteError(first.download_path.parent, error) from error
                    missing = [first, *(s for s in sources if s != first and not s.locate())]
                    reason = f"its download failed ({one_line(error)})"
                    raise MbenchError(f"{unavailable(missing, reason)} {RESUMES}") from error
        finally:
            throttle.stopped.set()
            pool.shutdown(cancel_futures=True)


def _download(sources: Sequence[Source], retrieve: Callable[..., None]) -> None:
    """Fetch the one address that `sources` share."""
    first = sources[0]
    if first.archived is None:
        retrieve(first.url, first.download_path, first.sha256, first.check)
        return
    folder = cache_dir() / "downloads" / digest(first.archive_sha256 or first.address)
    retrieve(first.address, folder / "archive.tar", first.archive_sha256, None)
    _unpack(folder / "archive.tar", sources)


def _retrieve(
    url: str,
    path: Path,
    sha256: str | None,
    check: Callable[[Path], object] | None,
    update: Callable[..., None],
    throttle: Throttle,
) -> None:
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


def _unpack(archive: Path, sources: Sequence[Source]) -> None:
    """In one pass, as a compressed archive cannot be read from the middle."""
    wanted = {source.archived.name: source for source in sources if source.archived}
    with suppress(tarfile.TarError, EOFError, zlib.error), tarfile.open(archive) as tar:
        for member in (member for member in tar if member.isfile() and member.name in wanted):
            source = wanted[member.name]
            with atomic_file(source.download_path) as file:
                shutil.copyfileobj(tar.extractfile(member), file)  # type: ignore[arg-type]
            try:
                source.verify(source.download_path)
                del wanted[member.name]
            except MbenchError:
                source.download_path.unlink()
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
