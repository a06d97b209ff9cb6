"""An estimate, made on a CPU, of the GPU memory that training deberta-v2-xlarge takes.

It counts what autograd keeps for one and for two layers of the real width, on a micro-batch of
512-token rows, and extends that to 24 layers. The allocator's overhead is not counted.
"""

import torch
import transformers

from speed.training import CONFIGS

ROWS, TOKENS = 8, 512  # the default budget of 4,096 tokens
SETTINGS = CONFIGS["deberta-v2-xlarge"]


def build(depth: int) -> torch.nn.Module:
    config = transformers.AutoConfig.for_model(**SETTINGS | {"num_hidden_layers": depth})
    return transformers.AutoModel.from_config(config).train()


def kept_bytes(model: torch.nn.Module) -> int:
    weights, kept = {p.untyped_storage().data_ptr() for p in model.parameters()}, {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda t: t), torch.autocast("cpu"):
        model(torch.randint(1000, (ROWS, TOKENS)))
    return sum(size for address, size in kept.items() if address not in weights)


depth, (one, two) = SETTINGS["num_hidden_layers"], (kept_bytes(build(n)) for n in (1, 2))
with torch.device("meta"):
    weights = 4 * sum(p.numel() for p in build(depth).parameters())
layer_inputs = depth * ROWS * TOKENS * SETTINGS["hidden_size"] * 4
print(f"Weights: {weights / 1e9:.1f} GB")
print(f"Full fine-tuning: {(4 * weights + one + (depth - 1) * (two - one)) / 1e9:.0f} GB")
print(f"LoRA with gradient checkpointing: {(1.5 * weights + layer_inputs + two) / 1e9:.0f} GB")
