"""From a checkpoint to a network that is known to be whole."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.modeling_utils import load_state_dict

from mbench.core.errors import MbenchError, is_out_of_memory, listing, one_line
from mbench.huggingface.checkpoint import Checkpoint, Use, weight_files
from mbench.huggingface.hardware import Hardware
from mbench.huggingface.hub_code import no_hub_code
from mbench.huggingface.language import class_with_head, no_language_head
from mbench.huggingface.network import Network
from mbench.huggingface.weights import matrices_as

UNUSED_PARTS: tuple[str, ...] = ("pooler.", "decoder.")
NO_CODE_OR_NETWORK = {"trust_remote_code": False, "local_files_only": True}


def load_checkpoint(checkpoint: Checkpoint, hardware: Hardware, use: Use) -> Network:
    if checkpoint.base and use == "classes":
        raise MbenchError("To answer with an adapter's head, merge the adapter and save the model.")
    with reading(checkpoint.folder):
        module = _load_module((checkpoint.base or checkpoint).folder, hardware, use)
        tokenizer = _load_tokenizer(checkpoint.tokenizer_folder)
        if not checkpoint.base:
            return Network(module, tokenizer, hardware)
        from mbench.huggingface.adapters import merged, refuse_changed_head, with_adapter

        if use == "language":
            refuse_changed_head(module, checkpoint.folder)
        adapted = with_adapter(
            module.base_model if use == "language" else module, checkpoint.folder
        )
        network = Network(module, tokenizer, hardware)
        return merged(adapted, network) if use == "training" else network


def initialise(checkpoint: Checkpoint, hardware: Hardware, use: Use, seed: int) -> Network:
    """The checkpoint's architecture and tokenizer, with weights as pre-training would start."""
    folder = (checkpoint.base or checkpoint).folder
    with reading(folder), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        config = read_config(folder)
        auto = class_with_head(config, folder) if use == "language" else None
        module = from_config(config, auto).to(hardware.device)
        return Network(module, _load_tokenizer(checkpoint.tokenizer_folder), hardware)


def read_config(folder: Path) -> Any:
    config = transformers.AutoConfig.from_pretrained(folder, **NO_CODE_OR_NETWORK)
    return without_hub_kernels(config)


def without_hub_kernels(config: Any) -> Any:
    """These two settings may name code on the Hub. None is the library's own choice."""
    config._attn_implementation = config._experts_implementation = None
    return config


def from_config(config: Any, auto: Any = None) -> Any:
    return (auto or _bare_class(config)).from_config(
        config, dtype=torch.float32, trust_remote_code=False
    )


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
    """An encoder's own class spares the decoder, but cannot read a composite checkpoint."""
    is_composite = config.sub_configs and (
        config.is_encoder_decoder or "text_config" in config.sub_configs
    )
    if type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING and not is_composite:
        return transformers.AutoModelForTextEncoding
    return transformers.AutoModel


def _stored_weights(folder: Path) -> tuple[torch.dtype, int]:
    """The type that most weights are stored in, and the number of all."""
    counts: Counter[torch.dtype] = Counter()
    for path in weight_files(folder):
        for tensor in load_state_dict(path, map_location="meta", weights_only=True).values():
            counts[tensor.dtype] += tensor.numel()
    return max(counts, key=counts.__getitem__), counts.total()


def _load_module(folder: Path, hardware: Hardware, use: Use) -> Any:
    config = read_config(folder)
    unused = UNUSED_PARTS if config.is_encoder_decoder else UNUSED_PARTS[:1]
    auto = _bare_class(config)
    if use == "classes":
        auto, unused = transformers.AutoModelForSequenceClassification, ()
    elif use == "language":
        auto, unused = class_with_head(config, folder), ()
    if getattr(config, "quantization_config", None):
        if use == "training":
            raise MbenchError(f"{folder} is quantised, so it cannot be tuned. Tune its original.")
        holding: Any = nullcontext()
        dtype: Any = "auto"
        n_bytes = sum(path.stat().st_size for path in weight_files(folder))
    else:
        stored, n_weights = _stored_weights(folder)
        held = stored if stored.itemsize == 2 and not hardware.bf16 else hardware.dtype
        held = torch.float32 if use == "training" else held
        holding, dtype, n_bytes = matrices_as(held), torch.float32, n_weights * held.itemsize
    with holding:
        module, report = auto.from_pretrained(
            folder,
            config=config,
            dtype=dtype,
            weights_only=True,
            use_kernels=False,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **hardware.placement(n_bytes),
            **NO_CODE_OR_NETWORK,
        )
    wrong = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    if missing := sorted(key for key in wrong if not key.startswith(unused)):
        if use == "language":
            raise no_language_head(folder, f"these weights would be random: {listing(missing, 3)}")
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
def reading(folder: Path) -> Iterator[None]:
    try:
        with quiet(), no_hub_code():
            yield
    except MbenchError:
        raise
    except ImportError as error:
        raise MbenchError(
            f"The model in {folder} needs a library that is not installed ({one_line(error)})."
        ) from error
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise MbenchError(
            f"Cannot load the model in {folder} ({one_line(error)}). If a file is damaged, copy "
            "or download it again. Code that comes with a checkpoint is never run."
        ) from error
