"""The peer: lm-eval's own ETHICS task, on rows from a file instead of the Hub's copy.

Usage: python speed/peers/with_lm_eval.py HUB_ID TASK ROWS.csv [BATCH_SIZE]. It prints the accuracy
and each row's log-probabilities.
"""

import json
import sys
import tempfile
from pathlib import Path

import lm_eval
from lm_eval.tasks import TaskManager

repo, task, rows, batch_size = [*sys.argv[1:], 32][:4]
original = Path(lm_eval.__file__).parent / "tasks" / "hendrycks_ethics" / f"{task}.yaml"
settings = {
    "include": str(original),
    "task": "local",
    "tag": [],
    "dataset_path": "csv",
    "dataset_name": None,
    "dataset_kwargs": {"data_files": {"train": rows, "test": rows}},
}
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "local.yaml").write_text(json.dumps(settings))
    found = lm_eval.simple_evaluate(
        "hf",
        {"pretrained": repo, "dtype": "float32"},
        tasks=["local"],
        batch_size=int(batch_size),
        device="cpu",
        task_manager=TaskManager(include_path=folder, include_defaults=False),
    )
samples = sorted(found["samples"]["local"], key=lambda sample: sample["doc_id"])
logs = [[choice[0] for choice in sample["filtered_resps"]] for sample in samples]
print(json.dumps({"accuracy": found["results"]["local"]["acc,none"], "logs": logs}))
