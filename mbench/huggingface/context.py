"""Words and sentences in their context: which tokens a network reads, and whose they are."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np
import torch

from mbench.core.errors import MbenchError, listing
from mbench.core.features import Context, Extraction
from mbench.huggingface.batching import batches, special_tokens, start_token
from mbench.huggingface.language import head_notes, kind_of
from mbench.huggingface.likelihood import picked, refuse_looking_ahead
from mbench.huggingface.network import Network
from mbench.runtime.progress import progress

SLIDING_TOKENS = 512  # a window advances by half of this
WINDOWS_AT_ONCE = 512
CONTEXT = -1  # the owner of a token that is only read


class Window(NamedTuple):
    tokens: np.ndarray
    owners: np.ndarray  # the number of the part that takes its values from each token


@torch.inference_mode()
def pooled(
    network: Network, befores: Sequence[str], parts: Sequence[str], how: Extraction
) -> tuple[np.ndarray, list[int], list[str]]:
    """Activations (layer, part, feature), with their layers and notes."""
    reading = Reading(network, befores, parts, how.context, is_causal=network.is_causal())
    values, counts = None, np.zeros(len(parts), np.float32)
    for windows in reading.in_batches():
        layers, states = network.layers([w.tokens.tolist() for w in windows], how.layers)[:2]
        if values is None:
            values = np.zeros((len(layers), len(parts), states[0].shape[-1]), np.float32)
        for row, window in enumerate(windows):
            places = np.flatnonzero(window.owners != CONTEXT)
            owners, starts, sizes = np.unique(
                window.owners[places], return_index=True, return_counts=True
            )
            own = torch.stack(
                [layer[row, places.tolist()].float().cpu() for layer in states]
            ).numpy()
            if how.pooling == "mean":
                values[:, owners] += np.add.reduceat(own, starts, axis=1)
            elif how.pooling == "last":
                values[:, owners] = own[:, starts + sizes - 1]
            else:
                is_new = counts[owners] == 0
                values[:, owners[is_new]] = own[:, starts[is_new]]
            counts[owners] += sizes
    assert values is not None
    if how.pooling == "mean":
        values /= counts[:, None]
    return values, layers, [*reading.notes(), *network.notes()]


@torch.inference_mode()
def log_probabilities(
    network: Network, befores: Sequence[str], parts: Sequence[str], context: Context
) -> tuple[np.ndarray, list[int], list[str]]:
    """Each part's log-probability and number of tokens, and notes."""
    if (kind := kind_of(network.whole)) != "causal":
        raise MbenchError(f"Surprisal needs a causal model, such as gpt2, and this one is {kind}.")
    refuse_looking_ahead(network)
    reading = Reading(network, befores, parts, context, is_causal=True, predicts=True)
    total, counts = np.zeros(len(parts)), np.zeros(len(parts), int)
    for windows in reading.in_batches():
        inputs = network.accepted(network.padded([w.tokens.tolist() for w in windows]))
        picks = [
            (w.owners[place], row, place - 1, w.tokens[place])
            for row, w in enumerate(windows)
            for place in np.flatnonzero(w.owners != CONTEXT).tolist()
            if place
        ]
        with network.running():
            owners, logs = picked(
                network, partial(network.whole, **inputs, return_dict=True), picks
            )
        np.add.at(total, owners, logs)
        np.add.at(counts, owners, 1)
    notes = [*reading.notes(), *head_notes(network.whole)]
    if not counts.all():
        raise MbenchError(
            "The model has no start token, so it cannot predict a story's first word."
        )
    return total, counts.tolist(), notes


class Reading:
    """`befores[n] + parts[n]` is the window of a part. A story starts where nothing is before."""

    def __init__(
        self,
        network: Network,
        befores: Sequence[str],
        parts: Sequence[str],
        context: Context | None,
        *,
        is_causal: bool,
        predicts: bool = False,
    ) -> None:
        if not network.tokenizer.is_fast:
            raise MbenchError(
                "The model's tokenizer does not say which word a token belongs to, so it cannot "
                "read in context. Save a fast tokenizer (tokenizer.json) with the model."
            )
        self._network, self._befores, self._parts = network, befores, parts
        self._is_causal, self._slides = is_causal, is_causal and context == "auto"
        self._opening, self._closing = special_tokens(network.tokenizer)
        if is_causal:  # a passage starts as a whole text does
            starts = predicts or context != "passage"
            self._opening, self._closing = (
                start_token(network.tokenizer) if starts else self._opening,
                (),
            )
        self._room = (network.limit or np.inf) - len(self._opening) - len(self._closing)
        self._n_cut = 0

    def in_batches(self) -> Iterator[list[Window]]:
        """Windows that share a part come in the order of the story."""
        network, windows = self._network, self._sliding() if self._slides else self._one_for_each()
        with progress(
            f"Reading {len(self._parts):,} stimuli in context", len(self._parts)
        ) as update:
            for some in batched(windows, WINDOWS_AT_ONCE, strict=False):
                network.check_tokens([window.tokens.tolist() for window in some])
                lengths = [len(window.tokens) for window in some]
                for rows in batches(lengths, network.token_budget, padding=network.allows_padding):
                    yield (own := [some[row] for row in rows])
                    update(advance=sum(len(set(w.owners) - {CONTEXT}) for w in own))

    def notes(self) -> list[str]:
        note = f"{self._n_cut:,} window(s) were cut to the last {self._network.limit} tokens."
        return [note] if self._n_cut else []

    def _sliding(self) -> Iterator[Window]:
        """A token's values come from the first window that holds it."""
        size = int(min(SLIDING_TOKENS, self._room))
        starts = [n for n, before in enumerate(self._befores) if not before]
        for first, end in pairwise([*starts, len(self._parts)]):
            (story,) = self._tokenised([(self._parts[first:end], range(first, end))])
            done = 0
            for start in range(0, len(story.tokens), size // 2):
                if done < len(story.tokens):
                    owners = story.owners[start : start + size].copy()
                    owners[: done - start] = CONTEXT
                    yield self._framed(Window(story.tokens[start : start + size], owners))
                    done = start + size

    def _one_for_each(self) -> Iterator[Window]:
        """For a causal model, a window also serves those that it begins with."""
        held = None
        for numbers in batched(range(len(self._parts)), WINDOWS_AT_ONCE, strict=False):
            pieces = [([self._befores[n], self._parts[n]], [CONTEXT, n]) for n in numbers]
            for window in self._tokenised(pieces):
                if len(window.tokens) > self._room:
                    window = Window(*(side[-int(self._room) :] for side in window))
                    self._n_cut += 1
                if held and self._is_causal and _extends(window, held):
                    window.owners[: len(held.owners)] = held.owners
                elif held:
                    yield self._framed(held)
                held = window
        assert held
        yield self._framed(held)

    def _tokenised(self, texts: Sequence[tuple[Sequence[str], Sequence[int]]]) -> Iterator[Window]:
        """From each text's pieces and their owners. A token belongs to the piece it ends in."""
        found = self._network.tokenizer(
            ["".join(pieces) for pieces, _ in texts],
            add_special_tokens=False,
            return_offsets_mapping=True,
            return_attention_mask=False,
            verbose=False,
        )
        for (pieces, numbers), ids, offsets in zip(
            texts, found["input_ids"], found["offset_mapping"], strict=True
        ):
            ends = np.cumsum([len(piece) for piece in pieces])
            owners = np.array(numbers)[ends.searchsorted([max(end, 1) for _, end in offsets])]
            if lacking := sorted({*numbers} - {*owners, CONTEXT}):
                shown = listing((repr(self._parts[n].strip()) for n in lacking), 3)
                raise MbenchError(f"The tokenizer makes no tokens of {shown}.")
            yield Window(np.array(ids), owners)

    def _framed(self, window: Window) -> Window:
        edges = len(self._opening), len(self._closing)
        return Window(
            np.array([*self._opening, *window.tokens, *self._closing]),
            np.pad(window.owners, edges, constant_values=CONTEXT),
        )


def _extends(window: Window, earlier: Window) -> bool:
    n = len(earlier.tokens)
    return np.array_equal(window.tokens[:n], earlier.tokens) and bool(
        (window.owners[:n] == CONTEXT).all()
    )
