"""From a checkpoint or a live model to a network that is known to be whole."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from mbench.core.errors import MbenchError, listing, one_line
from mbench.plugins.models.checkpoint import Checkpoint
from mbench.plugins.models.network import Network

UNUSED_PARTS: tuple[str, ...] = ("pooler.", "decoder.")
NO_CODE_OR_NETWORK = {"trust_remote_code": False, "local_files_only": True}


def load_checkpoint(checkpoint: Checkpoint) -> Network:
    with _reading(checkpoint.folder):
        module = _load_module((checkpoint.base or checkpoint).folder)
        if checkpoint.base:
            from mbench.plugins.models.adapters import with_adapter

            module = with_adapter(module, checkpoint.folder)
        return Network(module, _load_tokenizer(checkpoint.tokenizer_folder))


def load_classifier(checkpoint: Checkpoint) -> tuple[Any, Any]:
    if checkpoint.base:
        raise MbenchError("To answer with an adapter's head, merge the adapter and save the model.")
    with _reading(checkpoint.folder):
        model = _load_module(checkpoint.folder, with_head=True)
        return model, _load_tokenizer(checkpoint.folder)


def initialise(checkpoint: Checkpoint, seed: int) -> Network:
    """The checkpoint's architecture and tokenizer, with weights as pre-training would start."""
    folder = (checkpoint.base or checkpoint).folder
    with _reading(folder), torch.random.fork_rng(devices=[]):
        config = transformers.AutoConfig.from_pretrained(folder, **NO_CODE_OR_NETWORK)
        torch.default_generator.manual_seed(seed)
        module = _bare_class(config).from_config(
            config, dtype=torch.float32, trust_remote_code=False
        )
        return Network(module, _load_tokenizer(checkpoint.tokenizer_folder))


def copy_live(model: Any, tokenizer: Any) -> Network:
    """A copy, so that the user's model keeps its device, precision and training mode."""
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise MbenchError(f"Expected a transformers tokenizer, not a {type(tokenizer).__name__}.")
    model = copy.deepcopy(model).float()
    if hasattr(model, "get_base_model"):
        if model.active_peft_config.is_prompt_learning:
            raise MbenchError("Prompt-tuning adapters are not supported; LoRA adapters are.")
        model = model.merge_and_unload()
    return Network(model.base_model, copy.deepcopy(tokenizer))


def _load_tokenizer(folder: Path) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **NO_CODE_OR_NETWORK)
    guessed = not (folder / "tokenizer_config.json").is_file()
    if guessed and "The" in tokenizer.get_vocab() and tokenizer.tokenize("The") == ["the"]:
        raise MbenchError(
            f"{folder} has a cased vocabulary but no tokenizer_config.json, so texts would be "
            'lower-cased. Add that file; at the least, {"do_lower_case": false}.'
        )
    return tokenizer


def _bare_class(config: Any) -> Any:
    has_encoder_class = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    return transformers.AutoModelForTextEncoding if has_encoder_class else transformers.AutoModel


def _load_module(folder: Path, *, with_head: bool = False) -> Any:
    config = transformers.AutoConfig.from_pretrained(folder, **NO_CODE_OR_NETWORK)
    unused = UNUSED_PARTS if config.is_encoder_decoder else UNUSED_PARTS[:1]
    auto = _bare_class(config)
    if with_head:
        auto, unused = transformers.AutoModelForSequenceClassification, ()
    module, report = auto.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        weights_only=True,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        **NO_CODE_OR_NETWORK,
    )
    wrong = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    if missing := sorted(key for key in wrong if not key.startswith(unused)):
        raise MbenchError(
            f"{folder} lacks these weights, or has them in another shape, so they would be "
            f"random: {listing(missing, 8)}. Save the model again with save_pretrained."
        )
    return module


@contextmanager
def quiet() -> Iterator[None]:
    """Our own checks and progress bars replace the library's."""
    logs = transformers.logging
    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(verbosity)
        if bars:
            logs.enable_progress_bar()


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        with quiet():
            yield
    except (MbenchError, MemoryError):
        raise
    except Exception as error:
        raise MbenchError(
            f"Cannot load the model in {folder} ({one_line(error)}). If a file is damaged, copy "
            "or download it again. Code that comes with a checkpoint is never run."
        ) from error
