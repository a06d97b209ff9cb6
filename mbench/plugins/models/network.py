"""A transformers module with its tokenizer: all layers' pooled states from one pass."""

import inspect
import statistics
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch

from mbench.core.assemblies import layer_positions
from mbench.core.contracts import Extraction
from mbench.core.errors import MbenchError, listing
from mbench.core.progress import progress
from mbench.plugins.models.batching import batches, pad, pool, tokenise, usable_length
from mbench.plugins.models.hardware import Hardware
from mbench.plugins.models.shortcuts import BLOCKS, hidden_states, prepare_layers


class Network:
    def __init__(self, module: Any, tokenizer: Any) -> None:
        self.module = module.get_encoder() if module.config.is_encoder_decoder else module
        self.whole, self.tokenizer = module, tokenizer
        self.hardware = Hardware(module.device, bf16=False)
        self._token_budget = self.hardware.token_budget
        self.limit = usable_length(self.module, tokenizer)
        self._accepted = set(inspect.signature(self.module.forward).parameters)
        if "input_ids" not in self._accepted:
            raise MbenchError(f"A {type(module).__name__} does not read text.")
        if not set(tokenizer.get_vocab()) - set(tokenizer.all_special_tokens):
            raise MbenchError("The model's tokenizer has no vocabulary. Save it with the model.")
        self.module.eval()
        self.allows_padding = self._ignores_padding()

    def prepared(self, hardware: Hardware) -> Self:
        """Ready for inference on `hardware`."""
        self.hardware = hardware
        self._token_budget = prepare_layers(self.module, hardware)
        self.module.to(hardware.device)
        return self

    def tokenise(self, texts: Sequence[str]) -> tuple[list[list[int]], list[str]]:
        """Token ids, and a note if any text was cut."""
        ids, n_cut = tokenise(self.tokenizer, texts, self.limit)
        if empty := [repr(text) for text, tokens in zip(texts, ids, strict=True) if not tokens]:
            raise MbenchError(f"The tokenizer makes no tokens of {listing(empty)}.")
        if max(map(max, ids)) >= self.module.get_input_embeddings().weight.shape[0]:
            raise MbenchError("The tokenizer has tokens that the model lacks. Use the model's own.")
        note = f"{n_cut:,} of {len(texts):,} texts were cut to the model's {self.limit} tokens."
        return ids, [note] if n_cut else []

    @torch.inference_mode()
    def pooled(self, texts: Sequence[str], how: Extraction) -> tuple[np.ndarray, dict[str, Any]]:
        """Activations (layer, text, feature), with their layers, notes and hardware."""
        ids, notes = self.tokenise(texts)
        lengths = [len(tokens) for tokens in ids]
        values = None
        with progress(f"Reading {len(texts):,} texts", sum(lengths)) as update:
            for rows in batches(lengths, self._token_budget, padding=self.allows_padding):
                states, mask = self.states([ids[row] for row in rows], how.layers)
                layers = layer_positions([str(n) for n in range(len(states))], how.layers)
                _check_widths({layer: states[layer].shape[-1] for layer in layers})
                batch = torch.stack([pool(states[layer], mask, how.pooling) for layer in layers])
                if values is None:
                    values = np.empty((len(layers), len(texts), batch.shape[-1]), np.float32)
                values[:, rows] = batch.cpu().numpy()
                update(advance=sum(lengths[row] for row in rows))
        assert values is not None
        return values, {"layers": layers, "notes": notes, **self.hardware.describe()}

    def states(
        self, ids: Sequence[Sequence[int]], layers: tuple[str, ...] | None = None
    ) -> tuple[Sequence[torch.Tensor], torch.Tensor]:
        inputs = pad(ids, self.tokenizer.pad_token_id or 0, self.hardware.device)
        known = {k: v for k, v in {**inputs, "use_cache": False}.items() if k in self._accepted}

        def run() -> Sequence[torch.Tensor]:
            return self.module(**known, output_hidden_states=True, return_dict=True).hidden_states

        with self.hardware.autocast():
            return hidden_states(self.module, layers, run), inputs["attention_mask"]

    @torch.inference_mode()
    def _ignores_padding(self) -> bool:
        """Some architectures, such as FNet, let padding reach real tokens."""
        if self.module.config.model_type in BLOCKS:
            return True
        (short, long), _ = self.tokenise(["It is.", "It is so, and so it is."])
        alone, padded = (
            pool(s[-1], mask, "mean")[0] for s, mask in map(self.states, ([short], [short, long]))
        )
        return bool((alone - padded).norm() <= 1e-4 * alone.norm())


def _check_widths(widths: dict[int, int]) -> None:
    usual = statistics.mode(widths.values())
    if odd := [layer for layer, width in widths.items() if width != usual]:
        raise MbenchError(
            f"Layer {listing(odd)} has another width than the rest, so it must be scored apart. "
            f"Use --layers {','.join(str(layer) for layer in widths if layer not in odd)}."
        )
