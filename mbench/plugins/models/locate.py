"""Finding a checkpoint's files, on disk or on the Hugging Face Hub."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mbench.core.errors import MbenchError, ModelNotFoundError, one_line
from mbench.core.needs import Download
from mbench.core.paths import offline
from mbench.core.throttling import RESUMES, Throttle, ThrottledError
from mbench.plugins.models.checkpoint import (
    SETTINGS,
    Checkpoint,
    adapter_base,
    is_adapter,
    lacking,
)

SAFETENSORS = ("model*.safetensors", "adapter_model.safetensors")
PICKLES = ("pytorch_model*.bin", "adapter_model.bin")
TIMEOUT_SECONDS = 30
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


def preview_hub(repo: str, revision: str | None) -> Preview:
    if folder := _cached(repo, revision):
        return preview_folder(folder)
    if offline():
        return Preview([Download(_named(repo, revision))], None)
    try:
        settings, weights = _wanted_files(repo, revision)
        folder = _snapshot(repo, revision, ["config.json", "adapter_config.json"], shown=False)
    except Exception as error:
        raise _failure(_named(repo, revision), error) from error
    own = Download(_named(repo, revision), sum((settings | weights).values()))
    if is_adapter(folder):
        base = preview_folder(folder)
        return Preview([own, *base.downloads], base.config_folder)
    return Preview([own], folder if (folder / "config.json").is_file() else None)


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
    # Other tools share the cache, and may have fetched only some of a repository's files.
    whole = folder is not None and (folder / "tokenizer_config.json").is_file()
    if folder is None or not ((settled and whole) or offline()):
        try:
            if not (folder and _info(repo, revision).sha == folder.name and whole):
                folder = _download(repo, revision)
        except Exception as error:  # the Hub client raises its HTTP library's errors too
            if folder is None:
                raise _failure(name, error) from error
            log.warning("Using the cached copy of %s, as the Hub cannot be reached.", name)
    return from_folder(folder, {"repo": repo, "revision": folder.name})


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


def _download(repo: str, revision: str | None) -> Path:
    """Settings come first, so that a folder which has its weights is complete."""
    settings, weights = _wanted_files(repo, revision)
    folder = _snapshot(repo, revision, list(settings), shown=False)
    return _snapshot(repo, revision, list(weights), shown=True) if weights else folder


def _wanted_files(repo: str, revision: str | None) -> tuple[dict[str, int], dict[str, int]]:
    """The settings, and the weights, each with its size. Safetensors are preferred."""
    files = Throttle().call(partial(_info, repo, revision, files_metadata=True)).siblings
    sizes = {file.rfilename: file.size or 0 for file in files if "/" not in file.rfilename}
    settings, safe, pickled = (
        {name: size for name, size in sizes.items() if any(fnmatch(name, p) for p in patterns)}
        for patterns in (SETTINGS, SAFETENSORS, PICKLES)
    )
    return settings, safe or pickled


def _snapshot(repo: str, revision: str | None, patterns: list[str], *, shown: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import tqdm

    bar = tqdm if shown else _hidden(tqdm)
    request = partial(
        snapshot_download, repo, revision=revision, allow_patterns=patterns, tqdm_class=bar
    )
    return Path(Throttle().call(request))


def _hidden(bar: type) -> type:
    class Hidden(bar):  # type: ignore[misc]
        def __init__(self, *args: object, **settings: object) -> None:
            super().__init__(*args, **settings | {"disable": True})

    return Hidden


def _failure(repo: str, error: Exception) -> MbenchError:
    if isinstance(error, ThrottledError):
        return ThrottledError(str(error))
    if isinstance(error, OSError) and error.errno:
        return MbenchError(
            f"Cannot store {repo}: {error.strerror}. Free some space, or set HF_HOME elsewhere."
        )
    return ModelNotFoundError(
        f"'{repo}' is not a folder, and cannot be had from the Hugging Face Hub "
        f"({one_line(error)}). Check the name, the connection and, if it is private, HF_TOKEN. "
        + RESUMES
    )
