"""A transformers module with its tokenizer: all layers' pooled states from one pass."""

import inspect
import statistics
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch

from mbench.core.assemblies import layer_positions
from mbench.core.errors import MbenchError, listing
from mbench.core.features import Extraction
from mbench.huggingface.batching import batches, pad, pool, tokenise, usable_length
from mbench.huggingface.fast_inference import BLOCKS, fast_float32, hidden_states, prepare_layers
from mbench.huggingface.hardware import Hardware
from mbench.huggingface.hub_code import no_hub_code
from mbench.huggingface.weights import blocks, widen_all_but_matrices, widened_in_turn
from mbench.runtime.progress import progress


def text_body(model: Any) -> Any:
    """The part whose states are scored."""
    return model.base_model.get_encoder() if model.config.is_encoder_decoder else model.base_model


def rewrites_weights(model: Any) -> bool:
    """RWKV rescales them in place whenever it passes between training and evaluating."""
    return model.config.model_type == "rwkv"


class Network:
    """`whole` may have a decoder or a head too. `borrowed` weights are never copied or changed."""

    def __init__(
        self, whole: Any, tokenizer: Any, hardware: Hardware, *, borrowed: bool = False
    ) -> None:
        self.whole, self.module, self.tokenizer = whole, text_body(whole), tokenizer
        self.is_quantised = bool(getattr(whole, "is_quantized", False))
        self.hardware = replace(hardware, bf16=False) if self.is_quantised else hardware
        self._borrowed, self.token_budget = borrowed, hardware.token_budget
        self.n_parameters = whole.num_parameters()
        self.limit = usable_length(self.module, tokenizer)
        self._accepted = set(inspect.signature(self.module.forward).parameters)
        if "input_ids" not in self._accepted:
            raise MbenchError(f"A {type(whole).__name__} does not read text.")
        if not set(tokenizer.get_vocab()) - set(tokenizer.all_special_tokens):
            raise MbenchError("The model's tokenizer has no vocabulary. Save it with the model.")
        if rewrites_weights(whole) and any(weight.is_meta for weight in whole.parameters()):
            raise MbenchError(
                "RWKV rescales its weights as it runs, and misses those that are offloaded, so its "
                "states would be wrong. Load it whole, or use --device cpu."
            )
        whole.eval().requires_grad_(False)
        if not self.is_quantised:
            widen_all_but_matrices(whole)

    def prepared(self) -> Self:
        """Faster, and fit for inference alone."""
        if not (self._borrowed or self.is_quantised):
            self.token_budget = prepare_layers(self.module, self.hardware)
        return self

    def describe(self) -> dict[str, str]:
        return self.hardware.describe() | ({"precision": "quantised"} if self.is_quantised else {})

    @contextmanager
    def in_fp32(self) -> Iterator[None]:
        usual, self.hardware = self.hardware, replace(self.hardware, bf16=False)
        try:
            yield
        finally:
            self.hardware = usual

    @contextmanager
    def running(self) -> Iterator[None]:
        """Passes within this have the hardware's precision, whatever the weights are held in."""
        with no_hub_code(), self.hardware.autocast(), ExitStack() as stack:
            if not (self.hardware.bf16 or self.is_quantised):
                stack.enter_context(widened_in_turn(self.whole))
                stack.enter_context(fast_float32(self.hardware))
            yield

    def tokenise(self, texts: Sequence[str]) -> tuple[list[list[int]], list[str]]:
        """Token ids, and a note if any text was cut."""
        ids, n_cut = tokenise(self.tokenizer, texts, self.limit)
        if empty := [repr(text) for text, tokens in zip(texts, ids, strict=True) if not tokens]:
            raise MbenchError(f"The tokenizer makes no tokens of {listing(empty)}.")
        self.check_tokens(ids)
        note = f"{n_cut:,} of {len(texts):,} texts were cut to the model's {self.limit} tokens."
        return ids, [note] if n_cut else []

    def check_tokens(self, ids: Sequence[Sequence[int]]) -> None:
        if max(map(max, ids)) >= self._n_embeddings():
            raise MbenchError("The tokenizer has tokens that the model lacks. Use the model's own.")

    def accepted(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """Those that the network takes, with no cache of past states."""
        offered = {**inputs, "use_cache": False}
        return {key: value for key, value in offered.items() if key in self._accepted}

    @torch.inference_mode()
    def pooled(
        self, texts: Sequence[str], how: Extraction
    ) -> tuple[np.ndarray, list[int], list[str]]:
        """Activations (layer, text, feature), with their layers and notes."""
        ids, notes = self.tokenise(texts)
        lengths = [len(tokens) for tokens in ids]
        values = None
        with progress(f"Reading {len(texts):,} texts", sum(lengths)) as update:
            for rows in batches(lengths, self.token_budget, padding=self.allows_padding):
                layers, states, mask = self.layers([ids[row] for row in rows], how.layers)
                batch = torch.stack([pool(layer, mask, how.pooling).cpu() for layer in states])
                if values is None:
                    values = np.empty((len(layers), len(texts), batch.shape[-1]), np.float32)
                values[:, rows] = batch.numpy()
                update(advance=sum(lengths[row] for row in rows))
        assert values is not None
        return values, layers, notes + self.notes()

    def notes(self) -> list[str]:
        is_part = (
            self.whole.config.is_encoder_decoder or "EncoderModel" in type(self.whole).__name__
        )
        return ["Only the encoder of this model is scored, not its decoder."] if is_part else []

    def padded(self, ids: Sequence[Sequence[int]]) -> dict[str, torch.Tensor]:
        return pad(ids, self.tokenizer.pad_token_id or 0, self.hardware.device)

    def layers(
        self, ids: Sequence[Sequence[int]], wanted: tuple[str, ...] | None
    ) -> tuple[list[int], list[torch.Tensor], torch.Tensor]:
        """The numbers of the wanted layers, their states, and the mask."""
        states, mask = self.states(ids, wanted)
        layers = layer_positions([str(n) for n in range(len(states))], wanted)
        _check_widths({layer: states[layer].shape[-1] for layer in layers})
        return layers, [states[layer] for layer in layers], mask

    def states(
        self, ids: Sequence[Sequence[int]], layers: tuple[str, ...] | None = None
    ) -> tuple[Sequence[torch.Tensor], torch.Tensor]:
        inputs = self.padded(ids)
        known = self.accepted({**inputs, "logits_to_keep": 1})

        def run() -> Sequence[torch.Tensor]:
            return self.module(**known, output_hidden_states=True, return_dict=True).hidden_states

        # A hook before a block would change what is read there.
        is_hooked = layers and any(block._forward_pre_hooks for block in blocks(self.module))
        with self.running():
            states = hidden_states(self.module, None if is_hooked else layers, run)
        if not states or any(layer.ndim != 3 for layer in states):
            raise MbenchError(
                f"A {self.module.config.model_type} network does not give one vector for each "
                "token in each layer, so mbench cannot pool it. Compute the activations that you "
                "mean, and give their file as the model."
            )
        return states, inputs["attention_mask"]

    @property
    def rounding(self) -> float:
        """How far two passes may differ that compute the same, as a share of a state's length."""
        return 2e-2 if self.hardware.bf16 or self.is_quantised else 1e-4

    @torch.no_grad()
    def is_causal(self, rounding: float = 1e-5) -> bool:
        """Whether the first token's state ignores the last token."""
        one, other = (self.states([[*range(5, 11), last]])[0][-1][0, 0] for last in (11, 12))
        return bool((one - other).norm() <= rounding * one.norm())

    def _n_embeddings(self) -> float:
        try:
            return self.module.get_input_embeddings().weight.shape[0]
        except NotImplementedError:  # CANINE hashes characters
            return float("inf")

    @cached_property
    @torch.no_grad()
    def allows_padding(self) -> bool:
        """Some architectures, such as FNet, let padding reach real tokens."""
        if self.module.config.model_type in BLOCKS:
            return True
        (short, long), _ = self.tokenise(["It is so, it is.", "It is so, and so it is. " * 3])
        alone, padded = (
            torch.cat([pool(layer, mask, "mean")[0].cpu() for layer in states[1:]])
            for states, mask in map(self.states, ([short], [short, long]))
        )
        return bool((alone - padded).norm() <= self.rounding * alone.norm())


def _check_widths(widths: dict[int, int]) -> None:
    usual = statistics.mode(widths.values())
    if odd := [layer for layer, width in widths.items() if width != usual]:
        raise MbenchError(
            f"Layer {listing(odd)} has another width than the rest, so it must be scored apart. "
            f"Use --layers {','.join(str(layer) for layer in widths if layer not in odd)}."
        )
