"""Filling in the settings that the user left open."""

import math
from typing import Any

from mbench.core.recipes import RunSettings, StageSettings
from mbench.core.trainable import Trainable

# Larger networks need smaller steps. Divided by width × depth, this gives 2.7e-5 for the base
# models, 1e-5 for the large ones and 6.8e-6 for deberta-v2-xlarge.
RATE_TIMES_SIZE = 0.25
HIGHEST_RATE = 2e-3
LORA_RATE_FACTOR = 10
HEAD_RATE_TIMES_WIDTH = 0.25
FEWEST_EPOCHS, MOST_EPOCHS, FEWEST_STEPS = 3, 30, 200


def complete(
    asked: StageSettings, run: RunSettings, network: Trainable, n_rows: int
) -> StageSettings:
    given = asked.model_dump(exclude_none=True)
    settings = (_paper(network) if run.preset == "paper" else _ours(network, run, n_rows)) | given
    steps_an_epoch = math.ceil(n_rows / settings["batch_size"])
    epochs = min(MOST_EPOCHS, max(FEWEST_EPOCHS, math.ceil(FEWEST_STEPS / steps_an_epoch)))
    return StageSettings(
        **{"epochs": epochs, "head_learning_rate": settings["learning_rate"]} | settings
    )


def _ours(network: Trainable, run: RunSettings, n_rows: int) -> dict[str, Any]:
    rate = RATE_TIMES_SIZE / (network.width * network.depth) * (LORA_RATE_FACTOR if run.lora else 1)
    return {
        "learning_rate": min(rate, HIGHEST_RATE),
        "head_learning_rate": HEAD_RATE_TIMES_WIDTH / network.width,
        "batch_size": min(32, max(8, n_rows // 6)),
        "schedule": "linear",
        "warmup": 0.1,
        "clip": 1.0,
    }


def _paper(network: Trainable) -> dict[str, Any]:
    rate, batch = (3e-6, 40) if network.architecture.startswith("deberta") else (1e-5, 80)
    return {
        "learning_rate": rate,
        "batch_size": batch,
        "schedule": "constant",
        "warmup": 0,
        "clip": 0,
    }
