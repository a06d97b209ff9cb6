"""A network as the training loop uses it."""

from collections.abc import Sequence
from pathlib import Path

import torch

from mbench.core.contracts import Pooling
from mbench.core.errors import MbenchError
from mbench.core.trained import TUNED_MARK
from mbench.plugins.models.batching import batches, pool
from mbench.plugins.models.hardware import Hardware
from mbench.plugins.models.loading import quiet
from mbench.plugins.models.network import Network


class TrainableNetwork:
    def __init__(self, network: Network, hardware: Hardware) -> None:
        self._network, self._lora = network, None
        self.module = network.module
        self.tokenise, self.describe = network.tokenise, hardware.describe
        self.architecture: str = self.module.config.model_type

        with torch.no_grad():
            states, _ = network.states([[5, 6, 7]])
        self.width, self.depth = states[-1].shape[-1], len(states) - 1
        self.head_pooling: Pooling = "last" if self._is_causal() else "first"
        network.hardware = hardware
        self.module.to(hardware.device).requires_grad_(True)
        # Else each micro-batch would fill a gradient as large as the vocabulary.
        self.module.get_input_embeddings().sparse = hardware.device.type == "cpu"
        if pooler := getattr(self.module, "pooler", None):
            pooler.requires_grad_(False)

    def batches(self, lengths: Sequence[int], token_budget: int | None = None) -> list[list[int]]:
        budget = token_budget or self._network.hardware.token_budget
        return batches(lengths, budget, padding=self._network.allows_padding)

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
            try:
                import peft
            except ImportError as error:
                raise MbenchError("LoRA needs peft: pip install peft") from error
            config = peft.LoraConfig(
                r=lora_rank,
                lora_alpha=2 * lora_rank,
                target_modules="all-linear",
                exclude_modules=r"pooler\..*" if getattr(self.module, "pooler", None) else None,
                fan_in_fan_out=self.architecture in {"gpt2", "openai-gpt"},
            )
            self._lora = peft.get_peft_model(self.module, config)

    def save(self, folder: Path) -> None:
        if self._lora:
            self._lora.merge_and_unload()
        setattr(self._network.whole.config, TUNED_MARK, True)
        with quiet():
            self._network.whole.save_pretrained(folder)
            self._network.tokenizer.save_pretrained(folder)

    @torch.no_grad()
    def _is_causal(self) -> bool:
        """Whether the first token's state ignores what follows it."""
        one, other = (self._network.states([[5, 6, last]])[0][-1][0, 0] for last in (7, 8))
        return bool((one - other).norm() <= 1e-5 * one.norm())
