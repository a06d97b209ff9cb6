"""What a report is made of, and the stored results as a table to make it from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mbench.core.result import Score
from mbench.reports.export import newest, terms_of, variant_of
from mbench.store.digests import digest

BASE = "none"  # the recipe of a model that was not tuned
EXAMPLE = "<MODEL>"  # in a suggested command
RECIPES = [BASE, "ethics", "fmri", "ethics+fmri", "ethics-then-fmri", "fmri-then-ethics"]
# Okabe and Ito's colours, which stay distinct in colour blindness.
COLOURS = ["#555555", "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"]
COLUMNS = [
    "model",
    "recipe",
    "tuned_sampling",
    "benchmark",
    "protocol",
    "sampling",
    "level",
    "terms",
    "stimuli",
    "simulated",
    "by_head",
    "score",
    "result",
]


@dataclass(frozen=True)
class Item:
    stem: str
    title: str
    caption: str
    rows: list[dict[str, Any]]
    figure: Figure | None = None
    shows_table: bool = True


@dataclass(frozen=True)
class Gap:
    title: str
    way_out: str


def runs_of(results: Sequence[Score]) -> pd.DataFrame:
    """The results that follow the study's method: default pooling, layers, metric and subjects."""
    rows, namesakes = [], defaultdict(set)
    for name, fingerprint in map(_base_of, results):
        namesakes[name].add(fingerprint)
    for result in newest(results, _model_and_terms):
        name, fingerprint = _base_of(result)
        made, options = result.provenance, result.provenance["scoring_options"]
        training = _training_of(result)
        usual = (
            result.metric in {"ridge-pearson", "accuracy"} and options.get("subjects", "NT") == "NT"
        )
        usual = usual and result.readout in {"probe", "head"}
        is_network = len(result.layers) > 1 or result.readout == "head"
        if usual and is_network and not variant_of(result):
            rows.append(
                [
                    name if len(namesakes[name]) == 1 else f"{name} ({fingerprint[:6]})",
                    training.get("recipe", BASE),
                    training.get("options", {}).get("sampling", ""),
                    result.benchmark,
                    result.protocol,
                    options.get("sampling", ""),
                    options.get("level", ""),
                    digest(terms_of(result)),
                    made["stimuli"],
                    result.simulated,
                    result.readout == "head",
                    result.score,
                    result,
                ]
            )
    runs = pd.DataFrame(rows, columns=COLUMNS)
    runs["order"] = runs["recipe"].map(recipe_number)
    return runs.sort_values(["model", "order", "recipe"], kind="stable")


def _training_of(result: Score) -> dict[str, Any]:
    training = result.provenance["model"].get("training")
    return training if isinstance(training, dict) else {}


def _base_of(result: Score) -> tuple[str, str]:
    """The name and fingerprint of the model before tuning."""
    model: Any = result.provenance["model"]
    name = _training_of(result).get("base", result.model)
    return name, model.get("base", model)["fingerprint"] or ""


def _model_and_terms(result: Score) -> str:
    """One model under two names is one run."""
    model = result.provenance["model"]["fingerprint"] or result.model
    return digest(model, variant_of(result), terms_of(result))


def recipe_number(recipe: str) -> int:
    return RECIPES.index(recipe) if recipe in RECIPES else len(RECIPES)


def in_one_sampling(runs: pd.DataFrame) -> pd.DataFrame:
    """Scored and tuned with `last`, as in the paper, if any are; else with the commonest."""
    runs = runs[(runs["tuned_sampling"] == "") | (runs["tuned_sampling"] == runs["sampling"])]
    if runs.empty:
        return runs
    samplings = runs["sampling"]
    return runs[samplings == ("last" if (samplings == "last").any() else samplings.mode()[0])]


def marked(text: str, simulated: object) -> str:
    return f"{text} (simulated)" if simulated else text


def panels(
    n: int, width: float = 3.6, height: float = 2.9, **sharing: bool
) -> tuple[Figure, list[Any]]:
    n_columns = n if n <= 3 else 2 if n == 4 else 3
    n_rows = -(-n // n_columns)
    figure = Figure(figsize=(width * n_columns, height * n_rows), layout="constrained")
    axes = list(figure.subplots(n_rows, n_columns, squeeze=False, **sharing).flat)  # type: ignore[call-overload]
    for spare in axes[n:]:
        spare.remove()
    return figure, axes[:n]


def shared_legend(figure: Figure) -> None:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    wide = figure.get_figwidth() > 5
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=3 if wide else 1, frameon=False
    )
