"""The built-in metrics."""

from collections.abc import Callable
from typing import Any

from mbench.core.contracts import hookimpl
from mbench.plugins.metrics.accuracy import Accuracy
from mbench.plugins.metrics.ridge_pearson import RidgePearson


@hookimpl
def mbench_register_metrics(register: Callable[..., Any]) -> None:
    register("accuracy", Accuracy, description="Share of labels that a logistic probe gets right")
    register(
        "ridge-pearson",
        RidgePearson,
        description="Correlation between held-out responses and their ridge prediction",
    )
