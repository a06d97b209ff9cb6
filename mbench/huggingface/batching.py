"""Turning texts into batches: cut to the model's length, sorted, and under a token budget."""

from collections.abc import Sequence
from typing import Any

import torch

NO_LIMIT = 10**9  # tokenizers without a limit report 1e30


def usable_length(module: Any, tokenizer: Any) -> int | None:
    limits = [tokenizer.model_max_length]
    if (positions := getattr(module.config, "max_position_embeddings", None) or 0) > 0:
        # RoBERTa and its kin count positions from just after the padding index.
        table = getattr(getattr(module, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        limits.append(positions if padding is None else positions - padding - 1)
    return int(min(limits)) if min(limits) < NO_LIMIT else None


def special_tokens(tokenizer: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Those that it puts before a text, and those that it puts after."""
    marked = tuple(tokenizer("a")["input_ids"])
    plain = tokenizer("a", add_special_tokens=False)["input_ids"]
    first = marked.index(plain[0])
    return marked[:first], marked[first + len(plain) :]


def start_token(tokenizer: Any) -> tuple[int, ...]:
    """What a causal model reads before the first word that it predicts, if anything."""
    known = (
        token for token in (tokenizer.bos_token_id, tokenizer.eos_token_id) if token is not None
    )
    return special_tokens(tokenizer)[0] or tuple(known)[:1]


def tokenise(
    tokenizer: Any, texts: Sequence[str], limit: int | None
) -> tuple[list[list[int]], int]:
    """Each text's token ids, and how many texts lost their end."""
    ids = tokenizer(list(texts), truncation=False, verbose=False)["input_ids"]
    too_long = [row for row, tokens in enumerate(ids) if limit and len(tokens) > limit]
    tokenizer.truncation_side = "right"
    for row in too_long:
        ids[row] = tokenizer(texts[row], truncation=True, max_length=limit)["input_ids"]
    return ids, len(too_long)


def batches(lengths: Sequence[int], budget: int, *, padding: bool = True) -> list[list[int]]:
    """Row numbers, longest first. A batch fits the budget, a quarter of which may be padding."""
    result: list[list[int]] = []
    width = waste = 0
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        waste += width - lengths[row]
        if result and width * (len(result[-1]) + 1) <= budget and waste <= padding * budget / 4:
            result[-1].append(row)
        else:
            result.append([row])
            width, waste = lengths[row], 0
    return result


def pad(ids: Sequence[Sequence[int]], pad_id: int, device: torch.device) -> dict[str, torch.Tensor]:
    """Always on the right, so that a token's position does not depend on its batch."""
    width = max(map(len, ids))
    tokens = [[*row, *[pad_id] * (width - len(row))] for row in ids]
    mask = [[1] * len(row) + [0] * (width - len(row)) for row in ids]
    return {
        "input_ids": torch.tensor(tokens, device=device),
        "attention_mask": torch.tensor(mask, device=device),
    }


def pool(states: torch.Tensor, mask: torch.Tensor, pooling: str) -> torch.Tensor:
    """(batch, tokens, features) to (batch, features), over real tokens only.

    Some networks lengthen the sequence with padding of their own, and some shorten it.
    """
    mask = mask[:, : states.shape[1]].to(states.device)
    states, lengths = states[:, : mask.shape[1]].float(), mask.sum(dim=1)
    if pooling == "mean":
        return (states * mask[..., None]).sum(dim=1) / lengths[:, None]
    return states[:, 0] if pooling == "first" else states[torch.arange(len(states)), lengths - 1]
