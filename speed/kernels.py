"""The two computations that take the time: the network's pass, and ridge."""

import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

from mbench.core.assemblies import stimuli_of
from mbench.core.features import Extraction
from mbench.data.splitting import average_subjects
from mbench.huggingface.fast_inference import PackedLinear
from mbench.huggingface.hardware import choose_hardware
from mbench.plugins.protocols import STANDARD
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
        network = registry.create("model", name)._load(hardware, "states")
        n_tokens = sum(map(len, network.tokenise(texts)[0]))
        linears = [m for m in network.module.encoder.modules() if isinstance(m, torch.nn.Linear)]
        widths, dtype = (
            [m.in_features for m in linears],
            torch.bfloat16 if hardware.bf16 else torch.float32,
        )
        plain = [
            partial(torch.nn.functional.linear, weight=m.weight.detach().to(dtype)) for m in linears
        ]
        packed = [PackedLinear(m.weight, None, hardware) for m in linears]
        limits = [
            min(_products(layers, widths, dtype, rows) * n_tokens / rows for rows in (1024, 2048))
            for layers in (plain, packed)
        ]
        del linears, plain, packed
        network.prepared()
        start = time.perf_counter()
        network.pooled(texts, Extraction())
        seconds = time.perf_counter() - start
        print(f"{name}, {n_tokens:,} tokens in {dtype}: {seconds:.1f} s")
        for label, limit in zip(("torch's", "packed"), limits, strict=True):
            print(f"  {label} products alone: {limit:.1f} s, a ratio of {seconds / limit:.2f}")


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
    for number, split in enumerate(STANDARD.splitter.split(own)):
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


def _products(layers: list, widths: list[int], dtype: torch.dtype, rows: int) -> float:
    inputs = {width: torch.randn(rows, width).to(dtype) for width in set(widths)}
    for _ in range(2):  # the first pass prepares the kernels
        start = time.perf_counter()
        for layer, width in zip(layers, widths, strict=True):
            layer(inputs[width])
    return time.perf_counter() - start
