"""Downloading source files through pooch. A file is put in place only once it is verified."""

import errno
import shutil
import tarfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pooch

from mbench.core.digests import digest
from mbench.core.errors import MbenchError, one_line
from mbench.core.files import WriteError, atomic_file
from mbench.core.paths import cache_dir
from mbench.core.progress import progress
from mbench.core.sources import Source, unavailable

RETRIES = 2
CONNECTIONS = 6
TIMEOUT_SECONDS = 30
LOCAL_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS}


def download(sources: Sequence[Source]) -> None:
    pooch.get_logger().setLevel("WARNING")
    by_url: dict[str, list[Source]] = {}
    for source in sources:
        by_url.setdefault(source.url, []).append(source)

    pool, stopped = ThreadPoolExecutor(CONNECTIONS), threading.Event()
    with progress(f"Downloading {len(by_url)} file(s)", len(by_url)) as update:

        def advance(**changes: float) -> None:
            if stopped.is_set():
                raise CancelledError
            update(**changes)

        jobs = {url: pool.submit(_download, wanted, advance) for url, wanted in by_url.items()}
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
                    raise unavailable(missing, reason) from error
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)


def _download(sources: Sequence[Source], update: Callable[..., None]) -> None:
    """Fetch the one address that `sources` share."""
    first = sources[0]
    if first.member is None:
        _retrieve(first.url, first.download_path, first.sha256, first.check, update)
        return
    archive = cache_dir() / "downloads" / digest(first.archive_sha256 or first.url) / "archive.tar"
    _retrieve(first.url, archive, first.archive_sha256, None, update)
    for source in sources:
        _unpack(archive, source)


def _retrieve(
    url: str,
    path: Path,
    sha256: str | None,
    check: Callable[[Path], object] | None,
    update: Callable[..., None],
) -> None:
    def checked_download(url: str, partial: str, fetcher: Any) -> None:
        bar = _FileShare(update)
        pooch.HTTPDownloader(bar, chunk_size=2**16, timeout=TIMEOUT_SECONDS)(url, partial, fetcher)
        Path(partial).chmod(path.parent.stat().st_mode & 0o666)  # others may share the cache
        try:
            if check:
                check(Path(partial))
        except MbenchError as error:  # pooch retries after a ValueError
            raise ValueError("the server sent a damaged file") from error

    fetcher = pooch.Pooch(
        path.parent, "", {path.name: sha256}, {path.name: url}, retry_if_failed=RETRIES
    )
    fetcher.fetch(path.name, downloader=checked_download)


def _unpack(archive: Path, source: Source) -> None:
    try:
        with tarfile.open(archive) as tar, atomic_file(source.download_path) as file:
            shutil.copyfileobj(tar.extractfile(str(source.member)), file)  # type: ignore[arg-type]
        source.verify(source.download_path)
    except WriteError:
        raise
    except (tarfile.TarError, KeyError, MbenchError) as error:
        source.download_path.unlink(missing_ok=True)
        archive.unlink(missing_ok=True)
        raise ValueError(f"the archive has no sound {source.member}") from error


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
