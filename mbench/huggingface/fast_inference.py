"""Faster inference with the same results, for the architectures on which that is tested."""

import platform
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import Any

import torch
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from mbench.huggingface.hardware import Hardware
from mbench.huggingface.weights import block_matrices

# Where each keeps its blocks. One that is added must mask padding, which is then not probed,
# and must use its linear layers only by calling them.
BLOCKS = {
    **dict.fromkeys(["bert", "deberta-v2", "roberta", "xlm-roberta"], "encoder.layer"),
    "distilbert": "transformer.layer",
    "gpt2": "h",
}
PACKED_TOKENS = 512  # with no weights to rearrange, a batch that fits the cache is the fastest


class PackedLinear(torch.nn.Module):
    """A linear layer whose weights lie as oneDNN reads them, as torch.compile would arrange.

    Otherwise they are rearranged for every batch; and in float32 torch would use MKL, which is
    slow on AMD's processors.
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, hardware: Hardware) -> None:
        super().__init__()
        self._dtype = hardware.dtype
        plain = weight.detach().to(self._dtype).contiguous()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(plain, PACKED_TOKENS)
        self._bias = None if bias is None else bias.detach().to(self._dtype)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        inputs = inputs.to(self._dtype)
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, "none", [], "")


class OneDnnProducts(torch.overrides.TorchFunctionMode):
    """oneDNN in place of MKL for float32 linear layers that are not packed."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.nn.functional.linear and len(args) == 3:
            inputs, weight, bias = args
        elif function is torch.addmm and len(args) == 3 and args[0].ndim == 1:  # Conv1D
            bias, inputs, weight = args[0], args[1], args[2].T
        else:
            return function(*args, **kwargs or {})
        if kwargs or not (inputs.numel() and inputs.dtype == weight.dtype == torch.float32):
            return function(*args, **kwargs or {})
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def fast_float32(hardware: Hardware) -> AbstractContextManager[Any]:
    applies = _can_pack(hardware) and not torch.is_grad_enabled()
    return OneDnnProducts() if applies else nullcontext()


def prepare_layers(module: Any, hardware: Hardware) -> int:
    """Do once what would else be done for every batch; return the best tokens a batch."""
    # An adapter reads the weights of its layer, and accelerate's hooks fetch them.
    is_wrapped = any(hasattr(p, "base_layer") or hasattr(p, "_hf_hook") for p in module.modules())
    packs = module.config.model_type in BLOCKS and not is_wrapped and _can_pack(hardware)
    for name, part in list(module.named_modules()):
        if part._forward_hooks or part._forward_pre_hooks:  # a replacement would lose them
            continue
        if type(part) is NewGELUActivation:  # the same function in one step, not eight
            module.set_submodule(name, torch.nn.GELU("tanh"))
        if packs and type(part) in {torch.nn.Linear, Conv1D}:
            weight = part.weight.T if type(part) is Conv1D else part.weight
            module.set_submodule(name, PackedLinear(weight, part.bias, hardware))
            del part.weight  # so that both forms of all weights are never held at once
    if hardware.bf16:
        for weight in block_matrices(module):
            weight.data = weight.data.bfloat16()
    return PACKED_TOKENS if packs else hardware.token_budget


def hidden_states(
    module: Any, layers: tuple[str, ...] | None, run: Callable[[], Sequence[torch.Tensor]]
) -> Sequence[torch.Tensor]:
    """Those that `run` gives, but no block above the deepest of `layers` is run."""
    kind = module.config.model_type
    blocks = module.get_submodule(BLOCKS[kind]) if kind in BLOCKS else []
    if not layers or not set(layers) <= set(map(str, range(len(blocks)))):
        return run()
    states, deepest = [], max(map(int, layers))

    def keep(_: object, arguments: tuple[torch.Tensor, ...]) -> None:
        states.append(arguments[0])  # layer n is what enters block n
        if len(states) > deepest:
            raise _DeepEnoughError

    with ExitStack() as hooks, suppress(_DeepEnoughError):
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(keep))
        run()
    return states


class _DeepEnoughError(Exception):
    pass


def _can_pack(hardware: Hardware) -> bool:
    operations = torch.ops.mkldnn
    return (
        hardware.device.type == "cpu"
        and platform.machine().lower() in {"x86_64", "amd64"}
        and all(
            hasattr(operations, name) for name in ("_reorder_linear_weight", "_linear_pointwise")
        )
        and (not hardware.bf16 or operations._is_mkldnn_bf16_supported())
    )
