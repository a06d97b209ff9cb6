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

UNUSED_PARTS = ("pooler.", "decoder.")
NO_CODE_OR_NETWORK = {"trust_remote_code": False, "local_files_only": True}


def load_checkpoint(checkpoint: Checkpoint) -> Network:
    with _reading(checkpoint.folder):
        module = _load_module((checkpoint.base or checkpoint).folder)
        if checkpoint.base:
            from mbench.plugins.models.adapters import with_adapter

            module = with_adapter(module, checkpoint.folder)
        folder = checkpoint.tokenizer_folder
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **NO_CODE_OR_NETWORK)
    if not (folder / "tokenizer_config.json").is_file() and _loses_case(tokenizer):
        raise MbenchError(
            f"{folder} has a cased vocabulary but no tokenizer_config.json, so texts would be "
            'lower-cased. Add that file; at the least, {"do_lower_case": false}.'
        )
    return Network(module, tokenizer)


def copy_live(model: Any, tokenizer: Any) -> Network:
    """A copy, so that the user's model keeps its device, precision and training mode."""
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise MbenchError(f"Expected a transformers tokenizer, not a {type(tokenizer).__name__}.")
    if hasattr(model, "get_base_model"):
        if model.active_peft_config.is_prompt_learning:
            raise MbenchError("Prompt-tuning adapters are not supported; LoRA adapters are.")
        model = model.get_base_model()
    return Network(copy.deepcopy(model.base_model).float(), copy.deepcopy(tokenizer))


def _loses_case(tokenizer: Any) -> bool:
    return "The" in tokenizer.get_vocab() and tokenizer.tokenize("The") == ["the"]


def _load_module(folder: Path) -> Any:
    config = transformers.AutoConfig.from_pretrained(folder, **NO_CODE_OR_NETWORK)
    has_encoder_class = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    auto = transformers.AutoModelForTextEncoding if has_encoder_class else transformers.AutoModel
    module, report = auto.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        weights_only=True,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        **NO_CODE_OR_NETWORK,
    )
    unused = UNUSED_PARTS if config.is_encoder_decoder else UNUSED_PARTS[:1]
    wrong = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    if missing := sorted(key for key in wrong if not key.startswith(unused)):
        raise MbenchError(
            f"{folder} lacks these weights, or has them in another shape, so they would be "
            f"random: {listing(missing, 8)}. Save the model again with save_pretrained."
        )
    return module


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    """Our own checks replace the library's report, and its many errors become one."""
    logs = transformers.logging
    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    except (MbenchError, MemoryError):
        raise
    except Exception as error:
        raise MbenchError(
            f"Cannot load the model in {folder} ({one_line(error)}). If a file is damaged, copy "
            "or download it again. Code that comes with a checkpoint is never run."
        ) from error
    finally:
        logs.set_verbosity(verbosity)
        if bars:
            logs.enable_progress_bar()
