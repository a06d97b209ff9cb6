"""The standard protocol, and those that reproduce published methods."""

from dataclasses import replace
from functools import partial

from mbench.core.plugin import Register, hookimpl
from mbench.core.protocols import Protocol
from mbench.data.splitters import GroupFolds, LastRow, ShuffledRows

STANDARD = Protocol(
    GroupFolds(),
    pooling="mean",
    penalties=tuple(10 ** (step / 2) for step in range(-4, 7)),
    metrics={"responses": "ridge-pearson", "labels": "accuracy"},
    controls={"responses": ("length", "tf-idf")},
    readouts=("head", "probe"),
    unfitted_metrics={"responses": "pearson"},
)
LM_EVAL = replace(
    STANDARD,
    metrics={"labels": "accuracy"},
    unfitted_metrics={},
    readouts=("answer",),
    is_fixed=True,
    default_options={"prompt": "lm-eval"},
)
PAPER = Protocol(
    LastRow(),
    pooling="last",
    penalties=(0.001, 0.01, 0.1, 1),
    metrics={"responses": "ridge-pearson"},
    controls={"responses": ("mean-only",)},
    readouts=("probe",),
    is_fixed=True,
    default_options={"level": "subject", "trials": "published", "sampling": "last"},
    correlate_across="targets",
    r2_train_share=0.8,
)
BRAIN_SCORE = Protocol(
    ShuffledRows(),
    pooling="last",
    penalties=tuple(10.0**step for step in range(-3, 4)),
    metrics={"responses": "ridge-pearson"},
    controls={},
    readouts=("probe",),
    is_fixed=True,
    default_options={"setup": "brain-score"},
    shared_penalty=True,
    over_targets="median",
)


@hookimpl
def mbench_register_protocols(register: Register) -> None:
    register("standard", partial(replace, STANDARD), "Six folds of whole groups, with intervals")
    register("paper", partial(replace, PAPER), "Karpov et al.'s code: each subject's last trial")
    register(
        "brain-score",
        partial(replace, BRAIN_SCORE),
        "Its ridge, on its benchmarks' splits or ten random ones",
    )
    register("lm-eval", partial(replace, LM_EVAL), "Answers to that harness's ETHICS prompts")
