"""Source files: where each comes from, and finding a sound copy of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from mbench.core.benchmark import Benchmark
from mbench.core.errors import MbenchError
from mbench.core.needs import TextLengths
from mbench.data.throttling import RESUMES
from mbench.store.digests import digest, file_digest
from mbench.store.paths import cache_dir, data_dir, offline

WINDOW_CHARACTERS = 170  # roughly, in the 32 words that stand for a row of running text


class Member(NamedTuple):
    """A file in a tar archive."""

    url: str
    name: str


@dataclass(frozen=True)
class Source:
    """A published file that a benchmark reads. It can be used as a path.

    Attributes:
        path: Where it lies under MBENCH_DATA, if the user has it there.
        url: Where to download it otherwise.
        sha256: Its digest. A file with another is refused.
        member: If `url` is a tar archive, the file's name in it.
        archive_sha256: The digest of that archive.
        check: Raises MbenchError for a damaged file. It guards one whose digest is unknown.
        size: Roughly the bytes of the download, for the account.
        also_in: The URL of a tar archive that has this file among many, and its name there. It
            is then taken from there, to save requests.

    Example:
        FILE = mbench.Source("my-lab/rt.csv", "https://example.org/rt.csv", sha256="...")
        table = mbench.read_table(FILE.fetch())
    """

    path: str
    url: str
    sha256: str | None = None
    member: str | None = None
    archive_sha256: str | None = None
    check: Callable[[Path], object] | None = None
    size: int | None = None
    also_in: tuple[str, str] | None = None

    @property
    def archived(self) -> Member | None:
        if self.also_in:
            return Member(*self.also_in)
        return Member(self.url, self.member) if self.member else None

    @property
    def address(self) -> str:
        """What is requested to get this file."""
        return self.archived.url if self.archived else self.url

    @property
    def download_path(self) -> Path:
        folder = digest(self.sha256 or (self.url, self.member))
        return cache_dir() / "downloads" / folder / PurePosixPath(self.path).name

    @property
    def origin(self) -> str:
        return f"{self.member} in {self.url}" if self.member else self.url

    def own_copy(self) -> Path | None:
        folder = data_dir()
        return folder / self.path if folder and (folder / self.path).is_file() else None

    def locate(self) -> Path | None:
        return self.own_copy() or (self.download_path if self.download_path.is_file() else None)

    def verify(self, path: Path) -> None:
        if self.sha256 and file_digest(path) != self.sha256:
            raise MbenchError(
                f"{path} is damaged or altered: its SHA-256 is not the published one. "
                f"Remove it, or replace it with {self.origin}."
            )
        if self.check:
            self.check(path)

    def state(self) -> Literal["present", "missing", "damaged"]:
        if (path := self.locate()) is None:
            return "missing"
        try:
            self.verify(path)
        except MbenchError:
            return "damaged"
        return "present"

    def fetch(self) -> Path:
        """The path of a sound copy, which is downloaded if need be."""
        return fetch([self])[0]

    def __fspath__(self) -> str:
        return str(self.fetch())


def fetch(sources: Sequence[Source]) -> list[Path]:
    """A path for every source, downloading those that are missing; or else an error."""
    found = {source: source.locate() for source in sources}
    for source, path in found.items():
        if path and source.sha256 and file_digest(path) != source.sha256:
            if source.own_copy():
                source.verify(path)
            found[source] = None
    if missing := [source for source, path in found.items() if path is None]:
        if offline():
            raise unavailable(missing, "MBENCH_OFFLINE is set")
        _download(missing)
    return [found[source] or source.download_path for source in sources]


def _download(missing: Sequence[Source]) -> None:
    from mbench.data.downloads import DownloadError, Request, download

    def request(url: str, sources: list[Source]) -> Request:
        if not (first := sources[0]).archived:
            return Request(url, first.download_path, first.sha256, first.check)
        archive = cache_dir() / "downloads" / digest(first.archive_sha256 or url) / "archive.tar"
        members = {s.archived.name: (s.download_path, s.verify) for s in sources if s.archived}
        return Request(url, archive, first.archive_sha256, members=members)

    by_url: dict[str, list[Source]] = {}
    for source in missing:
        by_url.setdefault(source.address, []).append(source)
    try:
        download([request(url, sources) for url, sources in by_url.items()])
    except DownloadError as error:
        first = by_url[error.url][0]
        still = [first, *(source for source in missing if source != first and not source.locate())]
        reason = f"its download failed ({error})"
        raise MbenchError(f"{unavailable(still, reason)} {RESUMES}") from error


def published_sources(benchmark: Benchmark) -> list[Source]:
    return [source for source in benchmark.sources() or () if isinstance(source, Source)]


def data_digests(benchmark: Benchmark) -> dict[str, str] | None:
    """The digest of each of its files, fetching those that are missing."""
    if (sources := benchmark.sources()) is None:
        return None
    published = [source for source in sources if isinstance(source, Source)]
    digests = {s.path: file_digest(p) for s, p in zip(published, fetch(published), strict=True)}
    for path in (Path(source) for source in sources if not isinstance(source, Source)):
        if not path.is_file():
            raise MbenchError(f"There is no file {path}. Check the path.")
        name = path.name if path.name not in digests else f"{path.name} ({len(digests)})"
        digests[name] = file_digest(path)
    return digests


def text_lengths(benchmark: Benchmark) -> TextLengths | None:
    """As the benchmark gives them; else from its data, if loading those downloads nothing."""
    if known := benchmark.text_lengths():
        return known
    if benchmark.sources() is None or not all(map(Source.locate, published_sources(benchmark))):
        return None
    dataset = benchmark.load()
    if dataset.design:
        return TextLengths([WINDOW_CHARACTERS] * len(dataset.design.ids))
    splits = (split for split in (dataset.target, dataset.train) if split is not None)
    return TextLengths(*([*map(len, set(s["stimulus"].values.flat))] for s in splits))


def unavailable(missing: Sequence[Source], reason: str) -> MbenchError:
    first = missing[0]
    if (folder := data_dir()) and not folder.is_dir():
        reason += f" (MBENCH_DATA is {folder}, which does not exist)"
    others = f" (and {len(missing) - 1} more)" if len(missing) > 1 else ""
    return MbenchError(
        f"The source file {first.path}{others} is missing, and {reason}. Get {first.origin} and "
        f"save it as {(folder or Path('$MBENCH_DATA')) / first.path}, or run "
        "`mbench data fetch BENCHMARK` where there is a connection. `mbench data status` lists "
        "the rest."
    )


def github(repository: str, commit: str) -> str:
    """The address of a repository's files as they were at one commit."""
    return f"https://raw.githubusercontent.com/{repository}/{commit}"


def github_archive(repository: str, commit: str) -> Member:
    """One commit's files as a single download, and the folder in it that holds them."""
    url = f"https://codeload.github.com/{repository}/tar.gz/{commit}"
    return Member(url, f"{repository.partition('/')[2]}-{commit}")


def damaged(path: Path, problem: str) -> MbenchError:
    return MbenchError(
        f"{path} is damaged: {problem}. Replace it, or remove it to download it again."
    )
