"""A Hugging Face folder: which of its files matter, and their fingerprint. Needs no torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from mbench.core.errors import MbenchError, listing, one_line
from mbench.store.digests import digest, file_digest
from mbench.store.trained import HEADS_FILE

# In the order in which transformers prefers them.
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
SETTINGS = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.tiktoken", HEADS_FILE)
CHAT_TEMPLATE = "chat_template.jinja"  # no part of the fingerprint, as it shapes answers alone
TOKENIZER = ("tokenizer*", "vocab*", "*.model", "*.spm")

# What a network is loaded for: hidden states, a classification or language head, or fine-tuning.
Use = Literal["states", "classes", "language", "training"]


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    origin: dict[str, str]
    base: Checkpoint | None = None  # what an adapter is applied to

    @property
    def tokenizer_folder(self) -> Path:
        if self.base and not has_tokenizer(self.folder):
            return self.base.tokenizer_folder
        return self.folder

    def chat_template_digest(self) -> str | None:
        path = self.tokenizer_folder / CHAT_TEMPLATE
        return file_digest(path) if path.is_file() else None

    def fingerprint(self) -> str:
        settings = [path for pattern in SETTINGS for path in self.folder.glob(pattern)]
        files = {path.name: file_digest(path) for path in settings + weight_files(self.folder)}
        return digest(files, self.base and self.base.fingerprint())


def is_adapter(folder: Path) -> bool:
    return (folder / "adapter_config.json").is_file()


def has_tokenizer(folder: Path) -> bool:
    return any(path.is_file() for pattern in TOKENIZER for path in folder.glob(pattern))


def weight_files(folder: Path) -> list[Path]:
    names = ADAPTER_WEIGHTS if is_adapter(folder) else WEIGHTS
    found = next((folder / name for name in names if (folder / name).is_file()), None)
    if found is None:
        return []
    if found.suffix != ".json":
        return [found]
    return sorted({folder / shard for shard in read_json(found).get("weight_map", {}).values()})


def lacking(folder: Path) -> str | None:
    """What a folder lacks to be a model, if anything."""
    if not is_adapter(folder) and not (folder / "config.json").is_file():
        return "config.json"
    if not (weights := weight_files(folder)):
        return f"weights ({(ADAPTER_WEIGHTS if is_adapter(folder) else WEIGHTS)[0]})"
    if absent := [path.name for path in weights if not path.is_file()]:
        return listing(absent)
    return None if is_adapter(folder) or has_tokenizer(folder) else "tokenizer files"


def adapter_base(folder: Path) -> tuple[str, str | None]:
    """The name and revision of the model that an adapter was trained on."""
    if any((folder / name).is_file() for name in WEIGHTS):
        raise MbenchError(
            f"{folder} holds both an adapter and full weights, so it is unclear which to score. "
            "Keep them in separate folders."
        )
    config = read_json(folder / "adapter_config.json")
    if not (base := config.get("base_model_name_or_path")):
        raise MbenchError(f"Set base_model_name_or_path in {folder / 'adapter_config.json'}.")
    return str(base), config.get("revision")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise MbenchError(f"{path} is damaged ({one_line(error)}). Copy it again.") from error
