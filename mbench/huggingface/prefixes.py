"""Packing token sequences into rows, so that what they begin with in common is read once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

Tokens = tuple[int, ...]

ROW_TOKENS = 96  # attention costs more in longer rows
# These take a mask of any shape, and know a token's place only by its position id.
TREE_TYPES = {"gpt2", "gpt_neox", "llama", "mistral", "qwen2", "qwen3"}


@dataclass
class Row:
    """A forest of tokens in depth-first order. A token attends to its ancestors and itself."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)  # just after each token's last descendant
    paths: dict[Tokens, list[int]] = field(default_factory=dict)  # each sequence's places

    @property
    def branches(self) -> bool:
        return self.depths[-1] < len(self.depths) - 1


def reads_trees(config: Any) -> bool:
    return (
        config.model_type in TREE_TYPES
        and config._attn_implementation in {"sdpa", "eager"}
        and not getattr(config, "sliding_window", None)
    )


def pack(sequences: Iterable[Tokens], *, trees: bool) -> list[Row]:
    """Without `trees`, a row is one sequence, which also serves those that it begins with."""
    rows: list[Row] = []
    previous: Tokens = ()
    for sequence in sorted(set(sequences)):
        shared = n_shared(previous, sequence)
        has_room = trees and rows and len(rows[-1].tokens) < max(ROW_TOKENS, 3 * shared)
        if not (has_room or 0 < len(previous) == shared):
            shared, previous = 0, ()
            rows.append(Row())
        row, start = rows[-1], len(rows[-1].tokens)
        row.tokens += sequence[shared:]
        row.depths += range(shared, len(sequence))
        row.ends += [0] * (len(sequence) - shared)
        path = [*row.paths.get(previous, [])[:shared], *range(start, len(row.tokens))]
        for place in path:
            row.ends[place] = len(row.tokens)
        row.paths[sequence], previous = path, sequence
    return rows


def n_shared(one: Sequence[int], other: Sequence[int]) -> int:
    """The length of what both begin with."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def tree_inputs(rows: Sequence[Row], dtype: torch.dtype, device: torch.device) -> dict[str, Any]:
    """The mask and positions for these rows, padded on the right."""
    width = max(len(row.tokens) for row in rows)
    ends = [[*row.ends, *range(len(row.ends) + 1, width + 1)] for row in rows]
    depths = [[*row.depths, *[0] * (width - len(row.depths))] for row in rows]
    place = torch.arange(width, device=device)
    sees = (place <= place[:, None]) & (place[:, None] < torch.tensor(ends, device=device)[:, None])
    mask = torch.zeros_like(sees, dtype=dtype).masked_fill_(~sees, torch.finfo(dtype).min)
    return {"attention_mask": mask[:, None], "position_ids": torch.tensor(depths, device=device)}
