"""Which weights may be held in 16 bits, and computing with them in float32 all the same.

The matrices of a network's blocks are nearly all of its memory. Everything else is float32.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.nn import Module, ModuleList, Parameter
from transformers.pytorch_utils import Conv1D


def blocks(module: Module) -> list[Module]:
    """The members of the outermost lists of modules: a transformer's layers."""
    found = []
    for child in module.children():
        is_block = isinstance(module, ModuleList) and not isinstance(child, ModuleList)
        found += [child] if is_block else blocks(child)
    return found


def is_matrix(owner: Module, weight: torch.Tensor) -> bool:
    if isinstance(owner, torch.nn.Linear | Conv1D):
        return weight.ndim == 2
    return "Experts" in type(owner).__name__ and weight.ndim == 3


def matrices(module: Module) -> list[tuple[Module, str]]:
    """Each as its owner and its name there."""
    return [
        (owner, name)
        for owner in module.modules()
        for name, weight in owner.named_parameters(recurse=False)
        if is_matrix(owner, weight)
    ]


def block_matrices(module: Module) -> set[Parameter]:
    return {getattr(owner, name) for block in blocks(module) for owner, name in matrices(block)}


@contextmanager
def matrices_as(dtype: torch.dtype) -> Iterator[None]:
    """from_pretrained builds a network without weights, then reads each in the type found there."""

    def narrow(owner: Module, _: str, weight: Parameter) -> None:
        if weight.is_meta and is_matrix(owner, weight):
            weight.data = weight.data.to(dtype)

    with torch.nn.modules.module.register_module_parameter_registration_hook(narrow):
        yield


def widen_all_but_matrices(module: Module) -> None:
    narrow = {weight for weight in block_matrices(module) if weight.element_size() == 2}
    for tensor in (*module.parameters(), *module.buffers()):
        if tensor.is_floating_point() and tensor not in narrow:
            tensor.data = tensor.data.float()


@contextmanager
def widened_in_turn(module: Module) -> Iterator[None]:
    """Each block has float32 matrices while it runs, so that they never all exist at once."""
    held: list[tuple[Module, str, Parameter]] = []

    def widen(block: Module, _: Any) -> None:
        for owner, name in matrices(block):
            if (weight := getattr(owner, name)).dtype != torch.float32:
                held.append((owner, name, weight))
                setattr(owner, name, Parameter(weight.float(), requires_grad=False))

    def restore(*_: Any) -> None:
        while held:
            setattr(*held.pop())

    with ExitStack() as hooks:
        hooks.callback(restore)
        for block in blocks(module):
            hooks.enter_context(block.register_forward_pre_hook(widen))
            hooks.enter_context(block.register_forward_hook(restore))
        yield
