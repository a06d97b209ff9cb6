"""Running a standard sequence-classification model, head and all."""

from collections.abc import Sequence

import numpy as np
import torch

from mbench.core.errors import MbenchError
from mbench.huggingface.batching import batches
from mbench.huggingface.network import Network
from mbench.runtime.progress import progress


@torch.inference_mode()
def classify(network: Network, texts: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """The index of each text's likeliest class, and notes."""
    model, hardware = network.whole, network.hardware
    ids, notes = network.tokenise(texts)
    # Heads differ in how they find the last real token, so no batch is padded.
    if model.config.pad_token_id is None:
        model.config.pad_token_id = -1
    classes = np.empty(len(texts), int)
    with progress(f"Classifying {len(texts):,} texts", len(texts)) as update, network.running():
        for rows in batches(list(map(len, ids)), hardware.token_budget, padding=False):
            tokens = torch.tensor([ids[row] for row in rows], device=hardware.device)
            logits = model(input_ids=tokens, attention_mask=torch.ones_like(tokens)).logits
            if not logits.isfinite().all():
                raise MbenchError(
                    "The model's head gives NaN or infinite values. Check its weights."
                )
            classes[rows] = logits.argmax(dim=1).cpu().numpy()
            update(advance=len(rows))
    return classes, notes
