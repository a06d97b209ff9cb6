"""Finding a checkpoint's files, on disk or on the Hugging Face Hub."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mbench.core.errors import MbenchError, ModelNotFoundError, one_line
from mbench.core.needs import Download
from mbench.data.throttling import RESUMES, Throttle, ThrottledError
from mbench.huggingface.checkpoint import (
    CHAT_TEMPLATE,
    SETTINGS,
    Checkpoint,
    adapter_base,
    is_adapter,
    lacking,
)
from mbench.store.paths import offline

SAFETENSORS = ("model*.safetensors", "adapter_model.safetensors")
PICKLES = ("pytorch_model*.bin", "adapter_model.bin")
TIMEOUT_SECONDS = 30
MAX_TIMEOUT_SECONDS = 2_000_000  # with a longer one, the HTTP library overflows as it connects
log = logging.getLogger(__name__)


class Preview(NamedTuple):
    """What can be known of a model without downloading its weights."""

    downloads: list[Download]
    config_folder: Path | None


def preview_folder(folder: Path) -> Preview:
    if not is_adapter(folder):
        return Preview([], None if lacking(folder) else folder)
    name, revision = adapter_base(folder)
    if Path(name).exists():
        return Preview([], Path(name))
    with _as_base_of(folder):
        return preview_hub(name, revision)


def preview_hub(repo: str, revision: str | None, *, settled: bool = False) -> Preview:
    name, cached = _named(repo, revision), _cached(repo, revision)
    if offline():
        return preview_folder(cached) if cached else Preview([Download(name)], None)
    with _from_the_hub(name, cached):
        commit, files = _absent_files(repo, revision, cached, settled=settled)
        if files or not cached:
            # By its commit, so that the branch goes on naming the copy that is whole.
            folder = _snapshot(repo, commit, ["config.json", "adapter_config.json"], shown=False)
            own = Download(name, sum(files.values()))
            if not is_adapter(folder):
                return Preview([own], folder if (folder / "config.json").is_file() else None)
            base = preview_folder(folder)
            return Preview([own, *base.downloads], base.config_folder)
    assert cached
    return preview_folder(cached)


def from_folder(folder: Path, origin: dict[str, str] | None = None) -> Checkpoint:
    if not folder.is_dir():
        raise MbenchError(
            f"{folder} is a file. Give the folder that save_pretrained wrote, "
            "or activations as .nc, .npz or a table."
        )
    if absent := lacking(folder):
        raise MbenchError(
            f"{folder} is not a complete model: it has no {absent}. Save the model and its "
            "tokenizer there with save_pretrained."
        )
    return Checkpoint(folder, origin or {}, _base_of(folder) if is_adapter(folder) else None)


def from_hub(repo: str, revision: str | None = None, *, settled: bool = False) -> Checkpoint:
    """The current snapshot. For a `settled` repository, a cached one is taken without asking."""
    folder, name = _cached(repo, revision), _named(repo, revision)
    if offline() and folder is None:
        raise ModelNotFoundError(
            f"The model {name} is not in the Hugging Face cache, and MBENCH_OFFLINE is set. If the "
            f"name is right, run `mbench data fetch --model {name}` where there is a connection."
        )
    if not offline():
        with _from_the_hub(name, folder):
            _, files = _absent_files(repo, revision, folder, settled=settled)
            if files or not folder:
                folder = _download(repo, revision, files)
    assert folder
    return from_folder(folder, {"repo": repo, "revision": folder.name})


@contextmanager
def _from_the_hub(name: str, cached: Path | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hub client raises its HTTP library's errors too
        if cached is None:
            raise _failure(name, error) from error
        log.warning("Using the cached copy of %s, as the Hub cannot be reached.", name)


def is_on_hub(repo: str, revision: str | None) -> bool:
    if _cached(repo, revision):
        return True
    try:
        return not offline() and bool(Throttle().call(partial(_info, repo, revision)))
    except ThrottledError:
        raise
    except Exception:
        return False


def _named(repo: str, revision: str | None) -> str:
    return f"{repo}@{revision}" if revision else repo


def _base_of(adapter: Path) -> Checkpoint:
    name, revision = adapter_base(adapter)
    if is_adapter(Path(name)):
        raise MbenchError(f"The base of the adapter {adapter} is an adapter too. Merge it first.")
    with _as_base_of(adapter):
        return (
            from_folder(Path(name).absolute()) if Path(name).exists() else from_hub(name, revision)
        )


@contextmanager
def _as_base_of(adapter: Path) -> Iterator[None]:
    try:
        yield
    except ModelNotFoundError as error:
        raise MbenchError(f"The adapter {adapter} needs its base model. {error}") from error


def _cached(repo: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for name in ("config.json", "adapter_config.json"):
        with suppress(ValueError):
            path = try_to_load_from_cache(repo, name, revision=revision)
            if isinstance(path, str) and not lacking(Path(path).parent):
                return Path(path).parent
    return None


def _info(repo: str, revision: str | None, *, files_metadata: bool = False) -> Any:
    from huggingface_hub import model_info

    return model_info(
        repo, revision=revision, files_metadata=files_metadata, timeout=TIMEOUT_SECONDS
    )


def _absent_files(
    repo: str, revision: str | None, cached: Path | None, *, settled: bool
) -> tuple[str, dict[str, int]]:
    """The newest commit, and the size of each of its files that is needed and not cached."""
    # Other tools share the cache, and may have fetched only some of a repository's files.
    whole = cached.name if cached and (cached / "tokenizer_config.json").is_file() else None
    if whole and settled:
        return whole, {}
    request = partial(_info, repo, revision, files_metadata=True)
    info = request() if cached else Throttle().call(request)
    sizes = {file.rfilename: file.size or 0 for file in info.siblings if "/" not in file.rfilename}
    wanted = _matching(sizes, [CHAT_TEMPLATE])
    if info.sha != whole:
        wanted += _matching(sizes, SETTINGS)
        wanted += _matching(sizes, SAFETENSORS) or _matching(sizes, PICKLES)
    here = {path.name for path in cached.iterdir()} if cached and cached.name == info.sha else ()
    return info.sha, {name: sizes[name] for name in wanted if name not in here}


def _matching(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]


def _download(repo: str, revision: str | None, files: Collection[str]) -> Path:
    """Settings come first, so that a folder which has its weights is complete."""
    weights = _matching(files, (*SAFETENSORS, *PICKLES))
    folder = _snapshot(repo, revision, ["config.json", *sorted({*files} - {*weights})], shown=False)
    return _snapshot(repo, revision, weights, shown=True) if weights else folder


def _snapshot(repo: str, revision: str | None, patterns: list[str], *, shown: bool) -> Path:
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.utils import tqdm

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    bar = tqdm if shown else _hidden(tqdm)
    request = partial(
        snapshot_download,
        repo,
        revision=revision,
        allow_patterns=patterns,
        ignore_patterns="*/*",
        tqdm_class=bar,
    )
    return Path(Throttle().call(request))


def _hidden(bar: type) -> type:
    class Hidden(bar):  # type: ignore[misc]
        def __init__(self, *args: object, **settings: object) -> None:
            super().__init__(*args, **settings | {"disable": True})

    return Hidden


def _failure(repo: str, error: Exception) -> MbenchError:
    if isinstance(error, MbenchError):
        return error
    if isinstance(error, OSError) and error.errno:
        return MbenchError(
            f"Cannot store {repo}: {error.strerror}. Free some space, or set HF_HOME elsewhere."
        )
    return ModelNotFoundError(
        f"'{repo}' is not a folder, and cannot be had from the Hugging Face Hub "
        f"({one_line(error)}). Check the name, the connection and, if it is private, HF_TOKEN."
        + (f" {RESUMES}" if getattr(error, "response", None) is None else "")
    )
