"""From a metric's scores by fold and neuroid to one figure a layer, over subjects and halves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import xarray as xr

from mbench.core.assemblies import essential_coords, target_weights
from mbench.core.errors import MbenchError
from mbench.core.protocols import Protocol
from mbench.stats.estimates import MIN_UNITS, Jackknife

EMBEDDINGS = "0"

MAX_TARGETS_LISTED = 12
NOT_BY_FOLD = ("influence", "interaction", "partition", "held_out", "training_error")


@dataclass(frozen=True)
class Summary:
    details: xr.Dataset
    layers: dict[str, float]
    scored: list[str]
    r2: float | None
    estimate: Jackknife | None
    picks: list[str]  # the layer that each fold chose from its training rows
    picked_score: float | None
    partition: dict[str, float] | None
    notes: list[str]

    @property
    def score(self) -> float:
        return fmean(self.layers[layer] for layer in self.scored)

    @property
    def predicts_nothing(self) -> bool:
        return not self.details["score"].fillna(0).any()

    @classmethod
    def of(
        cls,
        outcome: xr.Dataset,
        protocol: Protocol,
        *,
        layers_asked_for: bool,
        n_tested_groups: int = MIN_UNITS,
    ) -> "Summary":
        outcome = checked(outcome)
        layers = by_layer(outcome["score"], protocol)
        scored = headline_layers(list(layers), asked_for=layers_asked_for)
        own, score = outcome.sel(layer=scored), fmean(layers[layer] for layer in scored)
        picks, picked_score, partition, estimate = (
            scored,
            score if len(scored) == 1 else None,
            None,
            None,
        )
        enough = "unit" not in own.dims or min(own.sizes["unit"], n_tested_groups) >= MIN_UNITS
        notes = list(outcome.attrs.get("notes", []))
        if not enough:
            notes.append(f"Intervals, tests and the best layer need at least {MIN_UNITS} groups.")
        if "training_error" in own and enough and len(scored) > 1:
            best = own["training_error"].idxmin("layer")
            picks, picked_score = (
                best.values.tolist(),
                float(own["held_out"].sel(layer=best).mean()),
            )
        if "partition" in own:
            partition = own["partition"].mean("layer").to_pandas().to_dict()
        if "influence" in own and enough:
            terms = [name for name in ("influence", "interaction") if name in own]
            estimate = Jackknife.of(score, own[terms].mean("layer"))
        r2 = fmean(by_layer(own["r2"], protocol).values()) if "r2" in own else None
        details = outcome.drop_vars(
            [*NOT_BY_FOLD, "unit", "partner", "explained_by"], errors="ignore"
        )
        return cls(
            details,
            layers,
            scored,
            r2,
            estimate,
            picks,
            picked_score,
            partition,
            notes,
        )

    @classmethod
    def mean(cls, parts: Sequence["Summary"], dim: str, labels: Sequence[object]) -> "Summary":
        first = parts[0]
        if any(list(part.layers) != list(first.layers) for part in parts):
            raise MbenchError("The two halves of the model have different layers.")

        def mean_of(values: Sequence[Any]) -> float | None:
            return None if None in values else fmean(values)

        estimates = [part.estimate for part in parts if part.estimate]
        partitions = [part.partition for part in parts if part.partition]
        return cls(
            stack([part.details for part in parts], dim, labels),
            {layer: fmean(part.layers[layer] for part in parts) for layer in first.layers},
            first.scored,
            mean_of([part.r2 for part in parts]),
            Jackknife.mean(estimates) if len(estimates) == len(parts) else None,
            [pick for part in parts for pick in part.picks],
            mean_of([part.picked_score for part in parts]),
            first.partition and {key: fmean(p[key] for p in partitions) for key in first.partition},
            [note for part in parts for note in part.notes],
        )

    def best_layer(self) -> dict[str, Any] | None:
        if self.picked_score is None:
            return None
        return {"layer": Counter(self.picks).most_common(1)[0][0], "score": self.picked_score}

    def feature_correlation(self, protocol: Protocol) -> float | None:
        if "feature_correlation" not in self.details:
            return None
        own = self.details["feature_correlation"].sel(layer=self.scored)
        return fmean(by_layer(own.mean(set(own.dims) - {"layer", "neuroid"}), protocol).values())

    def by_target(self) -> dict[str, float]:
        """Each target's score, if they are few."""
        scores = self.details["score"].sel(layer=self.scored)
        if "neuroid_id" not in scores.coords or scores["neuroid_id"].size > MAX_TARGETS_LISTED:
            return {}
        means = scores.mean(set(scores.dims) - {"neuroid"}).values.ravel().tolist()
        return dict(zip(map(str, scores["neuroid_id"].values.ravel()), means, strict=True))

    def variance_partition(self) -> dict[str, float] | None:
        if not (r2 := self.partition):
            return None
        shared = r2["controls"] + r2["model"] - r2["both"]
        return {**r2, "beyond_controls": r2["both"] - r2["controls"], "shared": shared}


def checked(outcome: xr.Dataset) -> xr.Dataset:
    """The part of a metric's outcome that is stored."""
    if "score" not in outcome or not {"layer", "fold"} <= set(outcome["score"].dims):
        raise MbenchError("A metric must return a variable `score` with layer and fold.")
    if not np.isfinite(outcome["score"].values).all():
        raise MbenchError("The metric returned scores that are not finite.")
    outcome = outcome.drop_dims("presentation", errors="ignore")
    return outcome.drop_vars(set(outcome.coords) - {*essential_coords(outcome), *outcome.dims})


def stack(outcomes: Sequence[xr.Dataset], dim: str, labels: Sequence[object]) -> xr.Dataset:
    """Along a new dimension. A figure that one of them lacks is NaN there."""
    if "neuroid_id" not in outcomes[0].coords:
        return xr.concat(outcomes, dim, join="outer").assign_coords({dim: list(labels)})
    by_id = [outcome.swap_dims(neuroid="neuroid_id") for outcome in outcomes]
    about = [outcome["neuroid_id"].to_dataset(name="_").drop_vars("_") for outcome in by_id]
    coords = xr.concat(about, "neuroid_id").drop_duplicates("neuroid_id")
    filled = [outcome.reset_coords(drop=True).reindex_like(coords) for outcome in by_id]
    joined = xr.concat(filled, dim, join="outer").assign_coords(coords.coords)
    return joined.assign_coords({dim: list(labels)}).swap_dims(neuroid_id="neuroid")


def by_layer(figures: xr.DataArray, protocol: Protocol) -> dict[str, float]:
    """Over neuroids as the protocol says, by their weights if that is the mean; then over folds."""
    if "neuroid" in figures.dims and protocol.over_targets == "median":
        figures = figures.median("neuroid")
    elif "neuroid" in figures.dims:
        figures = figures.dot(xr.DataArray(target_weights(figures), dims="neuroid"))
    figures = figures.mean([dim for dim in figures.dims if dim != "layer"])
    return dict(zip(map(str, figures["layer"].values), figures.values.tolist(), strict=True))


def headline_layers(layers: Sequence[str], asked_for: bool) -> list[str]:
    """The layers that the score averages: those asked for, or else all above the embeddings."""
    return [layer for layer in layers if asked_for or layer != EMBEDDINGS] or list(layers)
