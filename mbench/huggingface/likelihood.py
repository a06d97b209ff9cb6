"""Log-probabilities from a network with a language head. Only the logits needed are computed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from transformers.modeling_outputs import BaseModelOutput

from mbench.core.errors import MbenchError
from mbench.huggingface.asking import Asker, Request, repeated_choices
from mbench.huggingface.batching import batches
from mbench.huggingface.language import decoder_opening, head_notes, kind_of
from mbench.huggingface.network import Network
from mbench.huggingface.prefixes import TREE_TYPES, Row, Tokens, pack, reads_trees, tree_inputs
from mbench.runtime.parallel import chunks
from mbench.runtime.progress import progress

LOGITS_AT_ONCE = 2**27

Pick = tuple[int, int, int, int]  # a request's number; a row and a place in the batch; a token
Pass = tuple[Callable[[], Any], list[Pick]]


@torch.inference_mode()
def log_probabilities(
    network: Network, contexts: Sequence[str], continuations: Sequence[str]
) -> tuple[np.ndarray, list[int], list[str]]:
    """Each continuation's log-probability and number of tokens, and notes."""
    kind, notes = kind_of(network.whole), head_notes(network.whole)
    asker = Asker(network.tokenizer, kind, network.limit)
    requests = asker.requests(contexts, continuations)
    repeated = repeated_choices(contexts, continuations, requests)
    network.check_tokens(
        [part for request in requests for part in (request.tokens, request.targets)]
    )

    asked: dict[Tokens, list[tuple[int, Request]]] = defaultdict(list)
    for number, request in enumerate(requests):
        asked[request.tokens].append((number, request))
    if kind == "causal":
        refuse_looking_ahead(network)
        rows = pack(asked, trees=reads_trees(network.whole.config))
    else:
        rows = [row for tokens in asked for row in pack([tokens], trees=False)]

    total, lengths = np.zeros(len(requests)), [len(row.tokens) for row in rows]
    make_pass = _two_sided_pass if kind == "encoder-decoder" else _pass
    in_batches = batches(lengths, network.token_budget, padding=network.allows_padding)
    with progress(f"Reading {len(asked):,} prompts", sum(lengths)) as update, network.running():
        for some in in_batches:
            run, picks = make_pass(network, [rows[n] for n in some], asked)
            np.add.at(total, *picked(network, run, picks))
            update(advance=sum(lengths[n] for n in some))
    if np.isnan(total).any():
        raise MbenchError("The model gives NaN probabilities. Check its weights.")
    total[repeated] = -np.inf  # so that they count once
    return total, [len(request.targets) for request in requests], asker.notes() + notes


def _pass(
    network: Network, rows: list[Row], asked: dict[Tokens, list[tuple[int, Request]]]
) -> Pass:
    inputs = network.padded([row.tokens for row in rows])
    if any(row.branches for row in rows):
        inputs |= tree_inputs(rows, network.hardware.dtype, network.hardware.device)
    picks = [
        (number, n, path[request.start + offset], token)
        for n, row in enumerate(rows)
        for tokens, path in row.paths.items()
        for number, request in asked[tokens]
        for offset, token in enumerate(request.targets)
    ]
    return lambda: network.whole(**network.accepted(inputs), return_dict=True), picks


def _two_sided_pass(
    network: Network, rows: list[Row], asked: dict[Tokens, list[tuple[int, Request]]]
) -> Pass:
    """The encoder reads each question once, and the decoder each distinct start of a choice."""
    inputs, model = network.padded([row.tokens for row in rows]), network.whole
    states = network.module(**inputs, return_dict=True).last_hidden_state
    opening = decoder_opening(model)
    starts: dict[tuple[int, Tokens], int] = {}
    picks = [
        (number, starts.setdefault((n, request.targets[:-1]), len(starts)), place, token)
        for n, row in enumerate(rows)
        for number, request in asked[tuple(row.tokens)]
        for place, token in enumerate(request.targets, len(opening) - 1)
    ]
    written = network.padded([opening + start for _, start in starts])
    of = [n for n, _ in starts]
    given = {
        "encoder_outputs": BaseModelOutput(states[of]),
        "attention_mask": inputs["attention_mask"][of],
        "decoder_input_ids": written["input_ids"],
    }
    return lambda: model(**given, use_cache=False, return_dict=True), picks


def refuse_looking_ahead(network: Network) -> None:
    """transformers calls some models causal that read both ways, as XLNet does."""
    config = network.whole.config
    if config.model_type not in TREE_TYPES and not network.is_causal(network.rounding):
        raise MbenchError(
            f"This {config.model_type} network sees later tokens, so it would see its own answer."
        )


def picked(
    network: Network, run: Callable[[], Any], picks: Sequence[Pick]
) -> tuple[np.ndarray, np.ndarray]:
    """The picks' numbers, and their log-probabilities."""
    numbers, *where = np.transpose(picks)
    parts = chunks(len(picks), LOGITS_AT_ONCE // len(network.tokenizer))
    logs = [_picked(network, run, *(side[part] for side in where)) for part in parts]
    return numbers, np.concatenate(logs)


def _picked(
    network: Network, run: Callable[[], Any], rows: np.ndarray, places: np.ndarray, ids: np.ndarray
) -> np.ndarray:
    """The head is shown only these places, and runs in float32: in bf16, choices would tie."""
    spots, spot_of = np.unique([rows, places], axis=1, return_inverse=True)
    where, narrowed = tuple(torch.as_tensor(spots)), []
    with ExitStack() as stack:

        def narrow(head: Any, arguments: tuple[torch.Tensor, ...]) -> Any:
            narrowed.append(True)
            stack.enter_context(torch.autocast(network.hardware.device.type, enabled=False))
            return arguments[0][where][None].to(head.weight.dtype), *arguments[1:]

        if type(head := network.whole.get_output_embeddings()) is torch.nn.Linear:
            stack.enter_context(head.register_forward_pre_hook(narrow))
        logits = run().logits
    logits = (logits[0] if narrowed else logits[where]).float()
    chosen = logits[torch.as_tensor(spot_of), torch.as_tensor(ids)]
    return (chosen - logits.logsumexp(dim=-1)[torch.as_tensor(spot_of)]).cpu().numpy()
