"""Usage: python -m speed [PART ...], from the repository root. By default, all but `largest`."""

import os
import sys
import tempfile
from pathlib import Path

from mbench.registry.fetching import fetch_model
from speed import (
    answers,
    commands,
    headline,
    kernels,
    leaderboard,
    reading,
    scale,
    scoring,
    stories,
    training,
)

PARTS = {
    "published": scoring.published,
    "regions": scoring.regions,
    "tables": scoring.tables,
    "lm-eval": answers.answers,
    "answers": answers.other_answers,
    "stories": stories.stories,
    "more-stories": stories.other_stories,
    "reading": reading.reading,
    "activations": kernels.activations,
    "ridge": kernels.ridge,
    "commands": commands.commands,
    "leaderboard": leaderboard.leaderboard,
    "training": training.training,
    "headline": headline.headline,
    "import": scale.imports,
    "large": scale.large,
    "largest": scale.largest,
}
MODELS = [
    *("bert-base-cased", "bert-large-cased", "roberta-base", "openai-community/gpt2"),
    *("distilbert/distilgpt2", "distilbert/distilbert-base-uncased"),
]

names = sys.argv[1:] or list(PARTS)[:-1]
if not set(names) <= set(PARTS):
    sys.exit(f"The parts are: {', '.join(PARTS)}.")
for model in MODELS:
    fetch_model(model, {})
os.environ |= {"MBENCH_OFFLINE": "1", "HF_HUB_OFFLINE": "1"}  # no one's time includes the network
for name in names:
    with tempfile.TemporaryDirectory() as folder:
        PARTS[name](Path(folder))
