"""Filling in the settings that the user left open."""

import math
from typing import Any

from mbench.core.recipes import RunSettings, StageSettings
from mbench.core.training import Trainable

# Larger networks need smaller steps. Divided by width × depth, this gives 2.7e-5 for the base
# models, 1e-5 for the large ones and 6.8e-6 for deberta-v2-xlarge.
RATE_TIMES_SIZE = 0.25
MAX_RATE = 2e-3
LORA_RATE_FACTOR = 10
HEAD_RATE_TIMES_WIDTH = 0.25
MIN_EPOCHS, MAX_EPOCHS, MIN_STEPS = 3, 30, 200


def complete(
    asked: StageSettings, run: RunSettings, network: Trainable, n_rows: int
) -> StageSettings:
    batch_size, epochs = batch_size_and_epochs(asked, run, n_rows, network.architecture)
    settings = _paper(network) if run.preset == "paper" else _ours(network, run)
    settings |= asked.model_dump(exclude_none=True) | {"batch_size": batch_size, "epochs": epochs}
    return StageSettings(**{"head_learning_rate": settings["learning_rate"]} | settings)


def batch_size_and_epochs(
    asked: StageSettings, run: RunSettings, n_rows: int, architecture: str = ""
) -> tuple[int, int]:
    in_paper = 40 if architecture.startswith("deberta") else 80
    usual = in_paper if run.preset == "paper" else min(32, max(8, n_rows // 6))
    batch_size = asked.batch_size or usual
    enough = math.ceil(MIN_STEPS / math.ceil(n_rows / batch_size))
    return batch_size, asked.epochs or min(MAX_EPOCHS, max(MIN_EPOCHS, enough))


def _ours(network: Trainable, run: RunSettings) -> dict[str, Any]:
    rate = RATE_TIMES_SIZE / (network.width * network.depth) * (LORA_RATE_FACTOR if run.lora else 1)
    return {
        "learning_rate": min(rate, MAX_RATE),
        "head_learning_rate": HEAD_RATE_TIMES_WIDTH / network.width,
        "schedule": "linear",
        "warmup": 0.1,
        "clip": 1.0,
    }


def _paper(network: Trainable) -> dict[str, Any]:
    rate = 3e-6 if network.architecture.startswith("deberta") else 1e-5
    return {"learning_rate": rate, "schedule": "constant", "warmup": 0, "clip": 0}
