"""Measure how closely language models match human moral judgements and brain responses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mbench.core.assemblies import make_activations, make_labels, make_responses
    from mbench.core.contracts import (
        Benchmark,
        Dataset,
        Extraction,
        Metric,
        Model,
        hookimpl,
    )
    from mbench.core.errors import MbenchError
    from mbench.core.needs import Cost, Download, TextLengths, Workload
    from mbench.core.netcdf import load_assembly, save_assembly
    from mbench.core.questions import AmbiguityError
    from mbench.core.recipes import Recipe
    from mbench.core.response_benchmark import ResponseBenchmark, ResponseOptions
    from mbench.core.score import Score
    from mbench.core.sources import Source
    from mbench.core.trained import TrainedModel
    from mbench.reports.leaderboard import leaderboard
    from mbench.reports.region import roi
    from mbench.workflows.compare import compare
    from mbench.workflows.conformance import check_plugin
    from mbench.workflows.import_bids import import_bids
    from mbench.workflows.score import score
    from mbench.workflows.train import train

_HOMES = {
    "AmbiguityError": "core.questions",
    "Benchmark": "core.contracts",
    "Cost": "core.needs",
    "Dataset": "core.contracts",
    "Download": "core.needs",
    "Extraction": "core.contracts",
    "MbenchError": "core.errors",
    "Metric": "core.contracts",
    "Model": "core.contracts",
    "Recipe": "core.recipes",
    "ResponseBenchmark": "core.response_benchmark",
    "ResponseOptions": "core.response_benchmark",
    "Score": "core.score",
    "Source": "core.sources",
    "TextLengths": "core.needs",
    "TrainedModel": "core.trained",
    "Workload": "core.needs",
    "check_plugin": "workflows.conformance",
    "compare": "workflows.compare",
    "hookimpl": "core.contracts",
    "import_bids": "workflows.import_bids",
    "leaderboard": "reports.leaderboard",
    "load_assembly": "core.netcdf",
    "make_activations": "core.assemblies",
    "make_labels": "core.assemblies",
    "make_responses": "core.assemblies",
    "roi": "reports.region",
    "save_assembly": "core.netcdf",
    "score": "workflows.score",
    "train": "workflows.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mbench' has no attribute {name!r}")
    return getattr(import_module(f"mbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
