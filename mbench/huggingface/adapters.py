"""LoRA adapters: applying one to the bare network, whichever its head, and merging it."""

import copy
from pathlib import Path
from typing import Any

import torch

from mbench.core.errors import MbenchError, listing
from mbench.huggingface.network import Network
from mbench.huggingface.probes import agree, probe
from mbench.huggingface.weights import blocks

PEFT_PREFIX = "base_model.model."


def with_adapter(module: Any, folder: Path) -> Any:
    """Add the adapter's layers to `module`, unmerged, and return peft's wrapper of it."""
    peft = _peft(folder)
    from peft.utils.other import get_pattern_key

    config = peft.PeftConfig.from_pretrained(str(folder))
    if config.peft_type != "LORA":
        raise MbenchError(f"{folder} is not a LoRA adapter. Merge it and save the full model.")
    check_supported(config)
    if any(weight.is_meta for weight in module.parameters()):  # peft would load nothing there
        raise MbenchError(
            f"The base of the adapter {folder} does not fit on the GPUs, and an adapter cannot be "
            "put on offloaded layers. Merge it and save the model, or use --device cpu."
        )

    def bare(name: str) -> str:
        return name.removeprefix(PEFT_PREFIX).removeprefix(f"{module.base_model_prefix}.")

    # Heads, and parts that the bare network lacks, play no role in its activations.
    parts = {name for name, _ in module.named_children()} - {"pooler"}
    stored = peft.load_peft_weights(str(folder), device="cpu")
    weights = {bare(k): value for k, value in stored.items() if bare(k).split(".")[0] in parts}
    layers = {k.partition(".lora_")[0] for k in stored if ".lora_" in k and bare(k) in weights}
    adapted = {bare(layer): layer.removeprefix(PEFT_PREFIX) for layer in layers}
    if not adapted:
        raise MbenchError(f"No weight of the adapter {folder} fits its base model.")

    # Experts are adapted as parameters, and their layers go by the names of those.
    config.target_parameters = [bare(name) for name in config.target_parameters or ()] or None
    owners = tuple(name.rpartition(".")[0] for name in config.target_parameters or ())
    adapted = {
        k: v for k, v in adapted.items() if not k.replace(".base_layer", "").endswith(owners)
    }

    def by_bare_name(patterns: dict[str, int], usual: int) -> dict[str, int]:
        keys = {name: get_pattern_key(patterns, original) for name, original in adapted.items()}
        of_layers = {f"^{name}": patterns.get(key, usual) for name, key in keys.items()}
        return of_layers | {bare(key): value for key, value in patterns.items() if owners}

    _add_tokens(module, weights, config)
    config.target_modules = set(adapted)
    config.task_type = config.modules_to_save = config.layers_to_transform = None
    config.base_model_name_or_path = None
    config.rank_pattern = by_bare_name(config.rank_pattern, config.r)
    config.alpha_pattern = by_bare_name(config.alpha_pattern, config.lora_alpha)
    wrapped = peft.get_peft_model(module, config)
    report = peft.set_peft_model_state_dict(
        wrapped, {PEFT_PREFIX + k: v for k, v in weights.items()}
    )
    if wrong := [*report.unexpected_keys, *(k for k in report.missing_keys if ".lora_" in k)]:
        raise MbenchError(f"The adapter {folder} does not fit its base model: {listing(wrong)}.")
    return wrapped


def refuse_changed_head(model: Any, folder: Path) -> None:
    """An adapter is applied to the bare network, which would leave such a head as it was."""
    ends = {model.get_input_embeddings(), model.get_output_embeddings()}
    names = {name.rpartition(".")[2] for name, part in model.named_modules() if part in ends}
    if model.base_model is not model:
        names |= {name for name, part in model.named_children() if part is not model.base_model}
    stored = _peft(folder).load_peft_weights(str(folder), device="cpu")
    if any(names & set(key.split(".")) for key in stored):
        raise MbenchError(
            f"The adapter {folder} changes the language head or the embeddings. To ask it, merge "
            "it and save the model, or pass the live PeftModel."
        )


def _peft(folder: Path) -> Any:
    try:
        import peft
    except ImportError as error:
        raise MbenchError(f"{folder} is an adapter, which needs: pip install peft") from error
    return peft


def check_supported(config: Any) -> None:
    """These kinds act through peft's wrapper, and not through the network's own layers."""
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise MbenchError(
            "Prompt-tuning and activated LoRA adapters are not supported; plain LoRA adapters are."
        )


def merged(wrapped: Any, network: Network) -> Network:
    """`network`, which `wrapped` wraps, with the adapter in its weights and the same states."""
    with network.in_fp32():
        unmerged = probe(network)
    used = set()
    for owner in (part for block in blocks(network.whole) for part in block.modules()):
        for name, weight in list(owner.named_parameters(recurse=False)):
            if weight in used:  # a replicated layer shares its weights, but not its adapter
                setattr(owner, name, copy.deepcopy(weight))
            used.add(weight)
    wrapped.merge_and_unload()
    with network.in_fp32():
        is_same = agree(unmerged, probe(network))
    if not is_same:
        raise MbenchError(
            "Merging the adapter into its base changes what the model computes, so it cannot be "
            "tuned further. It can be scored as it is."
        )
    return network


def _add_tokens(module: Any, weights: dict[str, Any], config: Any) -> None:
    """An adapter that was trained with more tokens holds the whole embedding, or their rows."""
    if not isinstance(table := module.get_input_embeddings(), torch.nn.Embedding):
        return
    name = next(name for name, part in module.named_modules() if part is table)
    inner = ("", "base_layer.", "token_adapter.base_layer.")
    whole = [weights[key] for part in inner if (key := f"{name}.{part}weight") in weights]
    rows = config.trainable_token_indices or ()
    if isinstance(rows, dict):
        last = name.rpartition(".")[2]
        rows = next((own for layer, own in rows.items() if layer.endswith(last)), ())
    n_tokens = len(whole[0]) if whole else table.num_embeddings
    while n_tokens in rows:
        n_tokens += 1
    if n_tokens != table.num_embeddings:
        module.resize_token_embeddings(n_tokens, mean_resizing=False)
