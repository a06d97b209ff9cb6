"""The headline command from nothing, at DeBERTa's real size, beside its own account.

The weights are random, the fMRI is simulated, and a server on this machine throttles the downloads.
"""

import json
import os
from pathlib import Path
from unittest.mock import patch

import torch
import transformers

from speed.inputs import real_data
from speed.measure import measure, report
from speed.training import CONFIGS, write_rows
from tests.support import archives, servers
from tests.support.tiny_models import save_deberta

COMMAND = """
import sys
from mbench.cli import main
from mbench.plugins.benchmarks.koster_hale import files
from tests.support.servers import koster_hale_addresses
vars(files).update(koster_hale_addresses(sys.argv[1]))
main(sys.argv[2:], "mbench")
"""


def write_deberta(folder: Path) -> Path:
    """As it is published: float16 in pytorch_model.bin. The vocabulary is learnt from ETHICS."""
    corpus = (real_data() / "ethics/commonsense/cm_test.csv").read_text("utf-8")
    save_deberta(folder, corpus + (real_data() / "koster-hale/scenarios.csv").read_text(), 12_000)
    config = transformers.AutoConfig.for_model(**CONFIGS["deberta-v2-xlarge"])
    config.save_pretrained(folder)
    weights = transformers.AutoModel.from_config(config, dtype=torch.float16).state_dict()
    torch.save({f"deberta.{k}": v for k, v in weights.items()}, folder / "pytorch_model.bin")
    return folder


def headline(scratch: Path) -> None:
    published = archives.link_design(scratch / "published", real_data())
    archives.plant(published)
    (scratch / "data").mkdir()
    (scratch / "data/ethics").symlink_to(real_data() / "ethics")  # its archive cannot be made anew
    write_rows(scratch, 240, 0)
    words = ["score", "--model", "deberta-v2-xlarge-ft", "--benchmark", "koster-hale.tom"]
    for option in (f"train={scratch / 'short.csv'}", "lora=16", "epochs=1"):
        words += ["--option", option]

    with servers.serving() as server:
        server.publish("microsoft/deberta-v2-xlarge", write_deberta(scratch / "deberta"))
        server.publish_koster_hale(published, scratch)
        server.throttled = lambda number: "2" if number % 60 == 0 else None
        online = {"MBENCH_OFFLINE": "0", "HF_HUB_OFFLINE": "0", "HF_ENDPOINT": server.url}
        empty = {"HF_HUB_CACHE": str(scratch / "hub"), "MBENCH_DATA": str(scratch / "data")}
        with patch.dict(os.environ, online | empty):
            dry = measure("-c", COMMAND, server.url, *words, "--dry-run", "--json", scratch=scratch)
            run = measure("-c", COMMAND, server.url, *words, "--train", scratch=scratch)

    account = json.loads(dry.stdout)
    costs = account["training"] + account["scoring"]
    seconds, n_bytes = sum(c["seconds"] for c in costs), max(c["n_bytes"] for c in costs)
    print(run.stderr, *run.stdout.splitlines()[:2], sep="\n")
    report("the account alone", dry)
    report("from nothing to a score", run, f"estimated: {seconds:.0f} s, {n_bytes / 1e9:.1f} GB")
    print(f"{len(server.requests)} requests")
