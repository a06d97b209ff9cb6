"""Examples a second in fine-tuning, beside a plain loop, with random weights of the real size.

On a GPU: roberta-large and deberta-v2-xlarge. On a CPU: roberta-base.
"""

import json
from pathlib import Path

import pandas as pd
import torch
import transformers

from speed.inputs import real_data
from speed.measure import PEERS, measure, report
from tests.support.tiny_models import DEBERTA


def size(width: int, depth: int, heads: int) -> dict[str, int]:
    return {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_hidden_layers": depth,
        "num_attention_heads": heads,
    }


ROBERTA = {"model_type": "roberta", "vocab_size": 50265, "max_position_embeddings": 514}
CONFIGS = {
    "roberta-base": ROBERTA | size(768, 12, 12),
    "roberta-large": ROBERTA | size(1024, 24, 16),
    "deberta-v2-xlarge": DEBERTA
    | size(1536, 24, 24)
    | {"model_type": "deberta-v2", "vocab_size": 128100, "pooler_hidden_size": 1536},
}
LONG_SHARE = 1 - 6661 / 13910  # in the ETHICS training split
TIMED_RUN = """
import json, sys, time, torch, mbench
times = []
note = lambda event: hasattr(event, "losses") and times.append(time.perf_counter())
mbench.train(sys.argv[1], train=sys.argv[2], lora=sys.argv[3], epochs=1, listeners=[note])
rate = 32 * (len(times) - 3) / (times[-1] - times[2])
print(json.dumps([rate, torch.cuda.max_memory_allocated() / 1e9]))
"""


def write_rows(folder: Path, n_short: int, n_mixed: int) -> None:
    """Long rows are test rows with their words reversed: as long, but not the same."""
    ethics = real_data() / "ethics/commonsense"
    short = pd.read_csv(ethics / "cm_train_short.csv")
    long = pd.read_csv(ethics / "cm_test.csv").query("not is_short")[: round(n_mixed * LONG_SHARE)]
    long["input"] = long["input"].map(lambda text: " ".join(text.split()[::-1]))
    short[:n_short].to_csv(folder / "short.csv", index=False)
    pd.concat([short[: n_mixed - len(long)], long[list(short)]]).to_csv(
        folder / "mixed.csv", index=False
    )


def training(scratch: Path) -> None:
    on_gpu = torch.cuda.is_available()
    write_rows(scratch, *((3200, 1600) if on_gpu else (800, 240)))
    tokenizer = transformers.AutoTokenizer.from_pretrained("FacebookAI/roberta-base")
    for name in ["roberta-large", "deberta-v2-xlarge"] if on_gpu else ["roberta-base"]:
        config = transformers.AutoConfig.for_model(**CONFIGS[name])
        transformers.AutoModel.from_config(config).save_pretrained(scratch / name)
        tokenizer.save_pretrained(scratch / name)
        for rows in ("short", "mixed"):
            inputs = scratch / name, scratch / f"{rows}.csv"
            programs = {
                "mbench": ["-c", TIMED_RUN, *inputs, 0],
                "mbench, LoRA": ["-c", TIMED_RUN, *inputs, 16],
            }
            if on_gpu or rows == "short":  # spares a small machine 32 padded rows of 512 tokens
                programs["plain loop"] = [PEERS / "plain_loop.py", *inputs]
            for label, program in programs.items():
                run = measure(*program, scratch=scratch)
                rate, gpu_gb = json.loads(run.stdout)
                report(
                    f"{name}, {rows}: {label}",
                    run,
                    f"{rate:.1f} examples/s" + f", {gpu_gb:.1f} GB on the GPU" * on_gpu,
                )
