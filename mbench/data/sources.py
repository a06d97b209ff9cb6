"""Source files: where each comes from, and finding a sound copy of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from mbench.core.errors import MbenchError
from mbench.store.digests import digest, file_digest
from mbench.store.paths import cache_dir, data_dir, offline


class Member(NamedTuple):
    """A file in a tar archive."""

    url: str
    name: str


@dataclass(frozen=True)
class Source:
    """A file at `path` under MBENCH_DATA, or else downloaded from `url`.

    Where `url` is a tar archive, `member` names the file in it. `check` raises MbenchError for a
    damaged file, and guards downloads whose digest is unknown. If the file is `also_in` an archive
    with many others, it is taken from there, to save requests. `size` is roughly the bytes of the
    download.
    """

    path: str
    url: str
    sha256: str | None = None
    member: str | None = None
    archive_sha256: str | None = None
    check: Callable[[Path], object] | None = None
    size: int | None = None
    also_in: Member | None = None

    @property
    def archived(self) -> Member | None:
        return self.also_in or (Member(self.url, self.member) if self.member else None)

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
        return fetch([self])[0]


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
        from mbench.data.downloads import download

        download(missing)
    return [found[source] or source.download_path for source in sources]


def source_digests(sources: Sequence[Source | Path]) -> dict[str, str]:
    published = [source for source in sources if isinstance(source, Source)]
    digests = {s.path: file_digest(p) for s, p in zip(published, fetch(published), strict=True)}
    for path in (Path(source) for source in sources if not isinstance(source, Source)):
        if not path.is_file():
            raise MbenchError(f"There is no file {path}. Check the path.")
        name = path.name if path.name not in digests else f"{path.name} ({len(digests)})"
        digests[name] = file_digest(path)
    return digests


def unavailable(missing: Sequence[Source], reason: str) -> MbenchError:
    first = missing[0]
    if (folder := data_dir()) and not folder.is_dir():
        reason += f" (MBENCH_DATA is {folder}, which does not exist)"
    others = f" (and {len(missing) - 1} more)" if len(missing) > 1 else ""
    return MbenchError(
        f"The source file {first.path}{others} is missing, and {reason}. Get {first.origin} and "
        f"save it as {(folder or Path('$MBENCH_DATA')) / first.path}, or run "
        "`mbench data fetch` where there is a connection. `mbench data status` lists the rest."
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
        f"{path} is damaged: {problem}. Replace it, or remove it and run `mbench data fetch`."
    )
