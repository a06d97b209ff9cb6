"""The default precision against fp32, on real models: python -m calibration.precision"""

from typing import get_args

import mbench
from mbench.core.features import Pooling

MODELS = [
    *("bert-base-cased", "roberta-base", "distilbert/distilbert-base-uncased"),
    *("openai-community/gpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    *("google/flan-t5-small", "facebook/bart-large-mnli"),
]

for model in MODELS:
    cells = []
    for pooling in get_args(Pooling):
        default, exact = (
            mbench.score(model, "koster-hale.behavior", pooling=pooling, precision=precision)
            for precision in ("auto", "fp32")
        )
        cells.append(f"{default.provenance['precision']}, {float(default) - float(exact):+z.4f}")
    print("|", model, "|", " | ".join(cells), "|", flush=True)
