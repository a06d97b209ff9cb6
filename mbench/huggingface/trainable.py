"""A network as the training loop uses it."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from mbench.core.errors import MbenchError, one_line
from mbench.core.features import Pooling
from mbench.huggingface.batching import batches, pool
from mbench.huggingface.checkpoint import Checkpoint
from mbench.huggingface.hub_code import no_hub_code
from mbench.huggingface.loading import load_checkpoint, quiet
from mbench.huggingface.network import Network, rewrites_weights
from mbench.huggingface.probes import agree, probe
from mbench.store.trained import TUNED_MARK

# These hand the weights of out_proj to a kernel, which would pass an adapter by.
STATE_SPACE_MODELS = {"falcon_h1", "falcon_mamba", "mamba", "mamba2", "nemotron_h"}


class TrainableNetwork:
    def __init__(self, network: Network) -> None:
        self._network, self._lora = network, None
        self.module, hardware = network.module, network.hardware
        self.tokenise, self.describe = network.tokenise, hardware.describe
        self.architecture: str = self.module.config.model_type
        self._allows_padding = network.allows_padding  # found now, before there is dropout
        self._stop_rescaling()

        with torch.no_grad(), network.in_fp32():
            states, is_causal = network.states([[*range(5, 12)]])[0], network.is_causal()
        self.width, self.depth = states[-1].shape[-1], len(states) - 1
        self.head_pooling: Pooling = "last" if is_causal else "first"

        self.module.requires_grad_(True)
        # Else each micro-batch would fill a gradient as large as the vocabulary.
        with suppress(NotImplementedError):
            self.module.get_input_embeddings().sparse = hardware.device.type == "cpu"
        if pooler := getattr(self.module, "pooler", None):
            pooler.requires_grad_(False)

    def batches(self, lengths: Sequence[int], token_budget: int | None = None) -> list[list[int]]:
        budget = token_budget or self._network.hardware.token_budget
        return batches(lengths, budget, padding=self._allows_padding)

    def embed(self, ids: Sequence[Sequence[int]]) -> torch.Tensor:
        states, mask = self._network.states(ids)
        return pool(states[-1], mask, self.head_pooling)

    def adapt(self, lora_rank: int, *, gradient_checkpointing: bool | None) -> None:
        possible = self.module.supports_gradient_checkpointing
        if gradient_checkpointing and not possible:
            raise MbenchError(f"{self.architecture} has no gradient_checkpointing. Leave it out.")
        if gradient_checkpointing or (gradient_checkpointing is None and lora_rank and possible):
            self.module.activation_checkpointing_enable({"use_reentrant": False})
        if lora_rank:
            self._lora = with_lora(self.module, lora_rank)

    def save(self, folder: Path) -> None:
        """The network gives up its weights, to make room for checking those that were saved."""
        network = self._network
        network.hardware = replace(network.hardware, bf16=False)
        self.module.eval().zero_grad()
        trained = probe(network)
        if self._lora:
            self._lora.merge_and_unload()
        setattr(network.whole.config, TUNED_MARK, True)
        with quiet():
            network.whole.save_pretrained(folder)
            network.tokenizer.save_pretrained(folder)
        network.whole.to("meta")
        saved = load_checkpoint(Checkpoint(folder, {}), network.hardware, "states")
        if not agree(trained, probe(saved)):
            raise MbenchError(
                f"This {self.architecture} network does not compute the same after saving and "
                f"loading, so it is not stored as a model. Its files are in {folder}."
            )

    def _stop_rescaling(self) -> None:
        """It guards only float16, and would reach the checkpoints and the saved weights."""
        if rewrites_weights(self.module):
            self.module.train()._rescale_layers()
            self.module.eval().config.rescale_every = 0


def with_lora(module: Any, rank: int) -> Any:
    """Add adapters to the linear layers of `module`, and return peft's wrapper of it."""
    try:
        import peft
    except ImportError as error:
        raise MbenchError("LoRA needs peft: pip install peft") from error
    kind = module.config.model_type
    config = peft.LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules="all-linear",
        exclude_modules=r"pooler\..*" + (r"|.*\.out_proj" if kind in STATE_SPACE_MODELS else ""),
        fan_in_fan_out=kind in {"gpt2", "openai-gpt"},
    )
    try:
        with no_hub_code(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have passed exclude_modules")
            return peft.get_peft_model(module, config)
    except ValueError as error:
        raise MbenchError(
            f"peft cannot add LoRA to a {kind} network ({one_line(error)})."
        ) from error
