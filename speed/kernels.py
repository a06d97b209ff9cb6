"""The two computations that take the time: the network's pass, and ridge."""

import json
import time
from pathlib import Path

import numpy as np
import torch

from mbench.core.assemblies import stimuli_of
from mbench.core.contracts import Extraction
from mbench.core.problems import average_subjects
from mbench.core.protocols import STANDARD
from mbench.plugins.models.hardware import choose_hardware
from mbench.registry import default_registry
from speed.inputs import planted_fmri
from speed.measure import PEERS, measure, report

N_LAYERS, N_SUBJECTS, WIDTH = 25, 39, 1024
BY_SUBJECT = """
import sys, mbench
found = mbench.score(sys.argv[1], "koster-hale.all", subjects="all", level="subject")
print(float(found.details["score"].sel(subject="sub-03")[1:].mean()))
"""


def activations(_: Path) -> None:
    """The limit is the time of the linear layers' products alone, with no padding."""
    registry, hardware = default_registry(), choose_hardware("cpu", "auto")
    texts = list(
        stimuli_of(registry.create("benchmark", "koster-hale.behavior").load().target).values
    )
    for name in ("bert-large-cased", "roberta-base"):
        network = registry.create("model", name).load()
        n_tokens = sum(map(len, network.tokenise(texts)[0]))
        dtype = torch.bfloat16 if hardware.bf16 else torch.float32
        weights = [
            part.weight.detach().to(dtype)
            for part in network.module.encoder.modules()
            if isinstance(part, torch.nn.Linear)
        ]
        limit = min(_products(weights, n_tokens, rows) for rows in (1024, 2048))
        network.prepared(hardware)
        start = time.perf_counter()
        network.pooled(texts, Extraction())
        seconds = time.perf_counter() - start
        print(
            f"{name}, {n_tokens:,} tokens in {dtype}: {seconds:.1f} s, against {limit:.1f} s of "
            f"matrix products: {seconds / limit:.2f}×"
        )


def ridge(scratch: Path) -> None:
    """mbench's time is a whole process; himalaya's is one subject's fitting × 39."""
    with planted_fmri(scratch):
        benchmark = default_registry().create("benchmark", "koster-hale.all")
        target = benchmark.configured({"subjects": "all"}).load().target
        stimuli = stimuli_of(target)
        layers = np.random.default_rng(0).standard_normal(
            (N_LAYERS, len(stimuli), WIDTH), "float32"
        )
        layers[..., :50] += 3 * (stimuli["intent"].values == "accidental")[:, None]
        np.savez(scratch / "model.npz", stimulus_id=list(stimuli["stimulus_id"].values), all=layers)
        ours = measure("-c", BY_SUBJECT, scratch / "model.npz", scratch=scratch)
    print(f"Ridge for {N_SUBJECTS} subjects × {N_LAYERS} layers × 1,024 parcels (simulated)")
    report("  mbench", ours, f"first subject {float(ours.stdout):.4f}")

    own = average_subjects(target[target["subject"].values == "sub-03"])
    folds = np.zeros(len(own))
    for number, split in enumerate(STANDARD.splits(own["group"].values)):
        folds[split.test] = number
    rows = np.isin(stimuli["stimulus_id"], own["stimulus_id"])
    np.savez(scratch / "subject.npz", layers=layers[:, rows], responses=own.values, folds=folds)
    for label, inner_folds in {"leave-one-out": len(own), "five inner folds": 5}.items():
        run = measure(
            PEERS / "with_himalaya.py", scratch / "subject.npz", inner_folds, scratch=scratch
        )
        score, seconds = json.loads(run.stdout)
        whole = run._replace(seconds=seconds * N_SUBJECTS)
        report(
            f"  himalaya, {label}",
            whole,
            f"first subject {score:.4f}  {whole.seconds / ours.seconds:.1f}× as long",
        )


def _products(weights: list[torch.Tensor], n_tokens: int, rows: int) -> float:
    inputs = {w.shape[1]: torch.randn(rows, w.shape[1]).to(w.dtype) for w in weights[:6]}
    for _ in range(2):  # the first pass prepares the kernels
        start = time.perf_counter()
        for weight in weights:
            torch.nn.functional.linear(inputs[weight.shape[1]], weight)
    return (time.perf_counter() - start) * n_tokens / rows
