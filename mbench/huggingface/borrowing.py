"""A network on a live model's weights, which leaves that model as it was."""

import copy
from typing import Any

import torch
import transformers
from torch.nn import Parameter

from mbench.core.errors import MbenchError
from mbench.huggingface.adapters import check_supported, merged
from mbench.huggingface.checkpoint import Use
from mbench.huggingface.hardware import Hardware
from mbench.huggingface.hub_code import no_hub_code
from mbench.huggingface.network import Network, rewrites_weights


def own_device(model: Any, asked: str) -> str:
    """A model that is spread out stays where it is; so does one on a GPU, unless asked to move."""
    if devices := _execution_devices(model):
        return str(next((one for one in devices if one.type != "cpu"), "cpu"))
    stays = _is_quantised(model) or (asked == "auto" and model.device.type != "cpu")
    return str(model.device) if stays else asked


def borrow(model: Any, tokenizer: Any, hardware: Hardware, use: Use) -> Network:
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise MbenchError(f"Expected a transformers tokenizer, not a {type(tokenizer).__name__}.")
    if not _is_spread(model) and any(weight.is_meta for weight in model.parameters()):
        raise MbenchError("Some of the model's weights are on the meta device, and have no values.")
    if use == "training" and (_is_spread(model) or _is_quantised(model)):
        raise MbenchError(
            "A live model that is quantised, offloaded or spread over devices cannot be tuned. "
            "Give its name or folder instead."
        )
    if has_adapter := hasattr(model, "get_base_model"):
        check_supported(model.active_peft_config)
    elif use == "training" and any(hasattr(part, "base_layer") for part in model.modules()):
        raise MbenchError(
            "The model has adapter layers, but is not a PeftModel, so they cannot be merged for "
            "tuning. Pass the PeftModel, or the folder that save_pretrained writes."
        )

    shares = use != "training" and not rewrites_weights(model)
    twin = copy.deepcopy(model, _shared_weights(model) if shares else {})
    whole = twin.get_base_model() if has_adapter else twin
    for part in whole.modules():  # else a change of mode would fetch kernels from the Hub
        if isinstance(part, transformers.PreTrainedModel):
            part._kernels_device, part.use_kernels = hardware.device, False
    if not (_is_spread(model) or _is_quantised(model)):
        whole.to(hardware.device, torch.float32 if use == "training" else None)
    with no_hub_code():
        body = whole if use in {"classes", "language"} else whole.base_model
        body.is_quantized = _is_quantised(model)
        network = Network(body, copy.deepcopy(tokenizer), hardware, borrowed=shares)
        return merged(twin, network) if has_adapter and use == "training" else network


def _shared_weights(model: Any) -> dict[int, Any]:
    """A memo for deepcopy, under which the copy has tensors of its own on the same memory."""
    memo = {id(weight): _alias(weight) for weight in model.parameters()}
    offloaded = (getattr(hook, "weights_map", None) for hook in _hooks(model))
    return memo | {id(weights): weights for weights in offloaded if weights is not None}


def _alias(weight: torch.Tensor) -> torch.Tensor:
    """bitsandbytes keeps scales as attributes of a weight, and moves them in its first pass."""
    if not issubclass(type(weight), Parameter):  # it may wrap other tensors, as torchao's do
        return Parameter(weight.detach(), requires_grad=False)
    alias = torch.Tensor._make_subclass(type(weight), weight.data)
    vars(alias).update({name: copy.copy(value) for name, value in vars(weight).items()})
    return alias


def _hooks(model: Any) -> list[Any]:
    """Those by which accelerate moves inputs and weights between devices."""
    hooks = [part._hf_hook for part in model.modules() if hasattr(part, "_hf_hook")]
    return [one for hook in hooks for one in getattr(hook, "hooks", [hook])]


def _execution_devices(model: Any) -> list[torch.device]:
    places = (getattr(hook, "execution_device", None) for hook in _hooks(model))
    return [torch.device(place) for place in places if place is not None]


def _is_spread(model: Any) -> bool:
    return bool(_execution_devices(model))


def _is_quantised(model: Any) -> bool:
    has_own_types = any(type(weight) is not Parameter for weight in model.parameters())
    return has_own_types or bool(getattr(model, "is_quantized", False))
