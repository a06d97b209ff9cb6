"""The peer: brainscore-language's own benchmark code, given a table in place of its download.

Usage: .peers/bin/python speed/peers/brain_score.py HUB_ID TABLE.csv. For GPT-2's family.
"""

import json
import sys

import pandas as pd
from brainscore_core.supported_data_standards.brainio.assemblies import NeuroidAssembly
from brainscore_language import ArtificialSubject
from brainscore_language.benchmarks.tuckute2024 import benchmark
from brainscore_language.model_helpers.huggingface import HuggingfaceSubject
from transformers import AutoConfig

repo, table = sys.argv[1], pd.read_csv(sys.argv[2])
benchmark.load_dataset = lambda _: NeuroidAssembly(
    table[["lang_LH_netw"]].to_numpy(),
    dims=("presentation", "neuroid"),
    coords={
        "stimulus_id": ("presentation", range(len(table))),
        "stimulus": ("presentation", table["sentence"].to_numpy()),
        "neuroid_id": ("neuroid", [1]),
        "roi": ("neuroid", ["lang_LH_netw"]),
    },
)
# transformers' last hidden state comes after the final norm.
blocks = range(AutoConfig.from_pretrained(repo).num_hidden_layers - 1)
layers = [*(f"transformer.h.{n}" for n in blocks), "transformer.ln_f"]
subject = HuggingfaceSubject(repo, {ArtificialSubject.RecordingTarget.language_system: layers})
print(json.dumps([float(benchmark.Tuckute2024_ridge()(subject))]))
