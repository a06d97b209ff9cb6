"""Finding a checkpoint's files, on disk or on the Hugging Face Hub."""

import logging
from contextlib import suppress
from pathlib import Path

from mbench.core.errors import MbenchError, ModelNotFoundError, one_line
from mbench.core.paths import offline
from mbench.plugins.models.checkpoint import (
    SETTINGS,
    Checkpoint,
    adapter_base,
    is_adapter,
    lacking,
)

# Settings come first, so that a folder which has its weights is complete.
DOWNLOAD_STEPS = (
    list(SETTINGS),
    ["model*.safetensors", "adapter_model.safetensors"],
    ["pytorch_model*.bin", "adapter_model.bin"],
)
TIMEOUT_SECONDS = 30
log = logging.getLogger(__name__)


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
    folder = _cached(repo, revision)
    if offline() and folder is None:
        raise ModelNotFoundError(
            f"The model {repo} is not in the Hugging Face cache, and MBENCH_OFFLINE is set. If the "
            f"name is right, run `mbench data fetch --model {repo}` where there is a connection."
        )
    # Other tools share the cache, and may have fetched only some of a repository's files.
    whole = folder is not None and (folder / "tokenizer_config.json").is_file()
    if folder is None or not ((settled and whole) or offline()):
        try:
            newest = _newest_commit(repo, revision)
            if not (folder and whole and folder.name == newest):
                folder = _download(repo, revision)
        except Exception as error:  # the Hub client raises its HTTP library's errors too
            if folder is None:
                raise _failure(repo, error) from error
            log.warning("Using the cached copy of %s, as the Hub cannot be reached.", repo)
    return from_folder(folder, {"repo": repo, "revision": folder.name})


def is_on_hub(repo: str) -> bool:
    if _cached(repo, None):
        return True
    with suppress(Exception):
        return not offline() and bool(_newest_commit(repo, None))
    return False


def _base_of(adapter: Path) -> Checkpoint:
    name, revision = adapter_base(adapter)
    if is_adapter(Path(name)):
        raise MbenchError(f"The base of the adapter {adapter} is an adapter too. Merge it first.")
    try:
        return (
            from_folder(Path(name).absolute()) if Path(name).exists() else from_hub(name, revision)
        )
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


def _newest_commit(repo: str, revision: str | None) -> str | None:
    from huggingface_hub import model_info

    return model_info(repo, revision=revision, timeout=TIMEOUT_SECONDS).sha


def _download(repo: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import tqdm

    for step, patterns in enumerate(DOWNLOAD_STEPS):
        bar = tqdm if step else _hidden(tqdm)
        snapshot = snapshot_download(
            repo, revision=revision, allow_patterns=patterns, ignore_patterns="*/*", tqdm_class=bar
        )
        if not lacking(Path(snapshot)):
            break
    return Path(snapshot)


def _hidden(bar: type) -> type:
    class Hidden(bar):  # type: ignore[misc]
        def __init__(self, *args: object, **settings: object) -> None:
            super().__init__(*args, **settings | {"disable": True})

    return Hidden


def _failure(repo: str, error: Exception) -> MbenchError:
    if isinstance(error, OSError) and error.errno:
        return MbenchError(
            f"Cannot store {repo}: {error.strerror}. Free some space, or set HF_HOME elsewhere."
        )
    return ModelNotFoundError(
        f"'{repo}' is not a folder, and cannot be had from the Hugging Face Hub "
        f"({one_line(error)}). Check the name, the connection and, if it is private, HF_TOKEN."
    )
