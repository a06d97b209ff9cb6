"""Estimating memory and time from a configuration, by running one block with made-up weights."""

import logging
import time
from contextlib import suppress
from typing import Any, NamedTuple

import psutil
import torch
from accelerate import init_empty_weights
from torch.nn import Module, Parameter

from mbench.core.errors import MbenchError, is_out_of_memory, one_line
from mbench.core.needs import Cost, Workload
from mbench.huggingface.batching import batches
from mbench.huggingface.hardware import Hardware
from mbench.huggingface.hub_code import no_hub_code
from mbench.huggingface.loading import from_config, quiet
from mbench.huggingface.network import text_body
from mbench.huggingface.trainable import with_lora
from mbench.huggingface.weights import block_matrices, blocks

CHARACTERS_A_TOKEN = 4.2
FILE_BYTES_A_SECOND = 3e8  # to hash and load weights, or to save and check them
SLACK, ACTIVATION_SLACK = 1.1, 1.5  # the allocator's waste, which grows where sizes vary

log = logging.getLogger(__name__)


class Trial(NamedTuple):
    """One block on one micro-batch."""

    forward_seconds: float
    backward_seconds: float
    input_bytes: int
    saved_bytes: int  # kept for the backward pass


def estimate(config: Any, hardware: Hardware, work: Workload) -> Cost | None:
    """None for an architecture whose blocks cannot be run apart."""
    gpus = [hardware.device] if hardware.device.type == "cuda" else []
    stored = config.dtype  # building the network overwrites it
    try:
        with quiet(), no_hub_code(), torch.random.fork_rng(gpus):
            with init_empty_weights(include_buffers=False):
                module = text_body(from_config(config))
            if work.trains:
                return _training(module, hardware, work)
            return _reading(module, hardware, work, stored)
    except MbenchError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            free = hardware.free_memory()
            return Cost(str(hardware.device), free + 1, free, None)
        log.debug("No estimate for %s: %s", config.model_type, one_line(error))
        return None


def _reading(module: Any, hardware: Hardware, work: Workload, stored: torch.dtype | None) -> Cost:
    depth, n_weights = len(blocks(module)), module.num_parameters()
    n_matrices = sum(weight.numel() for weight in block_matrices(module))
    is_narrow = hardware.bf16 or stored in {torch.bfloat16, torch.float16}
    weights = 4 * n_weights - (2 * n_matrices if is_narrow else 0)
    cost = _cost(hardware, work, weights + 4 * n_matrices // depth)
    if not cost.fits:
        return cost
    trials = _trials(module.eval().requires_grad_(False), hardware, work)
    seconds = work.n_steps * depth * sum(trial.forward_seconds for trial in trials)
    return cost._replace(seconds=seconds + weights / FILE_BYTES_A_SECOND)


def _training(module: Any, hardware: Hardware, work: Workload) -> Cost:
    if work.lora:
        with_lora(module, work.lora)
    depth, weights = len(blocks(module)), 4 * module.num_parameters()
    trained = 4 * module.num_parameters(only_trainable=True)
    # A gradient and AdamW's two moments; and on the host, the best epoch's weights.
    held = weights + trained * (4 if hardware.device.type == "cpu" else 3)
    if not (cost := _cost(hardware, work, held)).fits:
        return cost

    trials = _trials(module.train(), hardware, work)
    saved, inputs = max(t.saved_bytes for t in trials), max(t.input_bytes for t in trials)
    recomputes = work.gradient_checkpointing and module.supports_gradient_checkpointing
    activations = depth * (inputs if recomputes else saved) + 2 * saved
    # A fifth more forward passes validate.
    passes = sum((1.2 + recomputes) * t.forward_seconds + t.backward_seconds for t in trials)
    step = depth * passes + trained * _optimizer_seconds_a_byte(hardware)
    seconds = work.n_steps * step + 2 * weights / FILE_BYTES_A_SECOND
    return cost._replace(
        n_bytes=cost.n_bytes + int(ACTIVATION_SLACK * activations), seconds=seconds
    )


def _cost(hardware: Hardware, work: Workload, n_bytes: int) -> Cost:
    in_use = psutil.Process().memory_info().rss if hardware.device.type == "cpu" else 0
    free = work.free_bytes or hardware.free_memory()
    return Cost(str(hardware.device), in_use + int(SLACK * n_bytes), free, None)


def _trials(module: Any, hardware: Hardware, work: Workload) -> list[Trial]:
    """One for each micro-batch of a typical step."""
    limit = getattr(module.config, "max_position_embeddings", 0)
    tokens = [round(length / CHARACTERS_A_TOKEN) + 2 for length in work.lengths]
    tokens = [min(n, limit - 2) if limit and limit > 2 else n for n in tokens]
    groups = batches(tokens, work.token_budget or hardware.token_budget)
    shapes = [(len(rows), tokens[rows[0]]) for rows in groups]
    block = _materialise(module, hardware, torch.float32 if work.trains else hardware.dtype)
    trials = {}
    for shape in dict.fromkeys(shapes):
        arguments = _arguments_of(block, module, shape, hardware)
        # The first run of a shape also chooses its kernels.
        trials[shape] = min(_trial(block, arguments, hardware) for _ in range(2))
    return [trials[shape] for shape in shapes]


def _materialise(module: Module, hardware: Hardware, matrix_dtype: torch.dtype) -> Module:
    """Give memory to the first block, which is returned. Other weights share a single number."""
    block = blocks(module)[0]
    own, matrices = set(block.parameters()), block_matrices(module)
    for owner in module.modules():
        for name, weight in list(owner.named_parameters(recurse=False)):
            dtype = matrix_dtype if weight in matrices else torch.float32
            values = torch.full((), 0.01, dtype=dtype, device=hardware.device).expand(weight.shape)
            values = values.contiguous() if weight in own else values
            setattr(owner, name, Parameter(values, weight.requires_grad and weight in own))
    module.to(hardware.device)
    return block


def _arguments_of(
    block: Module, module: Any, shape: tuple[int, int], hardware: Hardware
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    caught = []

    def catch(_: Module, *arguments: Any) -> None:
        caught.append(arguments)
        raise StopIteration

    ids = torch.full(shape, 5, device=hardware.device)
    with (
        block.register_forward_pre_hook(catch, with_kwargs=True),
        hardware.autocast(),
        suppress(StopIteration),
    ):
        module(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)
    return caught[0]


def _trial(block: Module, arguments: tuple[Any, Any], hardware: Hardware) -> Trial:
    (inputs, *positional), keywords = arguments
    inputs = inputs.detach().requires_grad_(block.training)
    weights, saved = {p.untyped_storage().data_ptr() for p in block.parameters()}, {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    start = _now(hardware)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda t: t), hardware.autocast():
        outputs = block(inputs, *positional, **keywords)
    middle = _now(hardware)
    if block.training:
        (outputs[0] if isinstance(outputs, tuple) else outputs).sum().backward()
    n_saved = sum(size for address, size in saved.items() if address not in weights)
    return Trial(middle - start, _now(hardware) - middle, inputs.nbytes, n_saved)


def _optimizer_seconds_a_byte(hardware: Hardware) -> float:
    weight = Parameter(torch.ones(2**23, device=hardware.device))
    weight.grad = torch.ones_like(weight)
    optimizer = torch.optim.AdamW([weight], fused=True)
    optimizer.step()
    start = _now(hardware)
    torch.nn.utils.get_total_norm([weight.grad])
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)
    return (_now(hardware) - start) / weight.nbytes


def _now(hardware: Hardware) -> float:
    if hardware.device.type != "cpu":
        torch.accelerator.synchronize(hardware.device)
    return time.perf_counter()
