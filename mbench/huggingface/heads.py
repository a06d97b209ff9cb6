"""Answering with a model's own head: one that mbench trained, or a standard classifier's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mbench.core.errors import MbenchError, listing, one_line
from mbench.store.trained import HEADS_FILE

ETHICS = "ethics-cs"


def linear_head(folder: Path, name: str) -> tuple[Any, Any]:
    """The weight (outputs, width) and the bias."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        tensors = load_file(folder / HEADS_FILE)
        return tensors[f"{name}.weight"], tensors[f"{name}.bias"]
    except (OSError, KeyError, SafetensorError) as error:
        raise MbenchError(
            f"{folder / HEADS_FILE} is missing or damaged ({one_line(error)}). Restore it."
        ) from error


def is_classifier(config: Mapping[str, Any]) -> bool:
    return any(
        name.endswith("ForSequenceClassification") for name in config.get("architectures") or ()
    )


def wrong_index(config: Mapping[str, Any], wrong_label: str) -> int:
    """Which of a two-class model's outputs means wrong, given its name or number."""
    labels = config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}
    names = {str(name): int(index) for index, name in labels.items()}
    if len(labels) != 2:
        raise MbenchError(f"wrong_label needs a two-class model; this one has {listing(names)}.")
    if wrong_label not in (known := {"0": 0, "1": 1} | names):
        raise MbenchError(f"The model has no label {wrong_label!r}. Choose from: {listing(known)}.")
    return known[wrong_label]
