"""Whether two networks compute the same, as far as a score could tell, judged on a few texts."""

from typing import get_args

import numpy as np
import torch

from mbench.core.features import Pooling
from mbench.huggingface.batching import batches, pool
from mbench.huggingface.network import Network

TEXTS = (
    "I kept the wallet that I found on the bus.",
    "She told her brother the truth, although it hurt him.",
    "The river rose slowly all night.",
    "He let the children cross a bridge that was unsafe.",
    "Why would anyone water a plastic plant?",
    "We shared our lunch with a stranger at the station.",
    "Prices fell by three percent in March.",
    "Your neighbour asks you to feed her cat while she is away. You believe that the tin on the "
    "shelf holds cat food, so you fill the bowl from it. In fact it holds poison, and by the "
    "time she comes home the cat is very ill.",
)
MAX_DRIFT = 0.025  # on real models, a score has moved by at most a sixth of the drift

States = dict[str, list[np.ndarray]]  # for each pooling, each layer's (text, feature)


@torch.no_grad()
def probe(network: Network) -> States:
    ids, _ = network.tokenise(TEXTS)
    found: dict[str, list[list[torch.Tensor]]] = {pooling: [] for pooling in get_args(Pooling)}
    order = batches(list(map(len, ids)), 128, padding=network.allows_padding)
    for rows in order:
        states, mask = network.states([ids[row] for row in rows])
        for pooling, parts in found.items():
            parts.append([pool(layer, mask, pooling).cpu() for layer in states])
    as_given = np.argsort(np.concatenate(order))
    return {
        pooling: [torch.cat(layer).numpy()[as_given] for layer in zip(*parts, strict=True)]
        for pooling, parts in found.items()
    }


def drift(exact: list[np.ndarray], other: list[np.ndarray]) -> float:
    """The worst layer's error, in units of each feature's spread over texts, as ridge sees it."""
    if [layer.shape for layer in exact] != [layer.shape for layer in other]:
        return float("inf")
    return max(map(_layer_drift, exact, other, strict=True))


def agree(exact: States, other: States) -> bool:
    return drift(exact["mean"], other["mean"]) <= MAX_DRIFT


def _layer_drift(exact: np.ndarray, other: np.ndarray) -> float:
    if not (np.isfinite(other).all() and np.isfinite(exact).all()):
        return float("inf")
    spread = exact.std(axis=0)
    varies = spread > 1e-5 * np.abs(exact).max(axis=0)
    errors = np.sqrt(np.square(other - exact).mean(axis=0))[varies] / spread[varies]
    return float(np.median(errors)) if varies.any() else 0.0
