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
from mbench.core.outcome import BEYOND, SCORE, Outcome
from mbench.core.protocols import Protocol
from mbench.stats.estimates import MIN_UNITS, Jackknife

EMBEDDINGS = "0"

MAX_TARGETS_LISTED = 12


@dataclass(frozen=True)
class Summary:
    details: xr.Dataset
    layers: dict[str, float]
    scored: list[str]
    r2: float | None
    estimate: Jackknife | None
    others: dict[str, tuple[float, Jackknife | None]]  # the metric's further estimates
    picks: list[str]  # the layer that each fold chose from its training rows
    picked_score: float | None
    partition: dict[str, float] | None
    notes: list[str]
    shares: frozenset[str] = frozenset()  # those of `others` that are shares of rows
    is_chance: bool = False  # it stands for guessing, where that does not score 0

    @property
    def score(self) -> float:
        return fmean(self.layers[layer] for layer in self.scored)

    @property
    def predicts_nothing(self) -> bool:
        return not self.details["score"].fillna(0).any()

    @classmethod
    def of(
        cls,
        returned: Outcome | xr.Dataset,
        protocol: Protocol,
        *,
        layers_asked_for: bool,
        n_tested_groups: int = MIN_UNITS,
    ) -> Summary:
        """The score averages the layers that were asked for, or else all above the embeddings."""
        outcome = Outcome.of(returned)
        details, notes = _details(outcome), list(outcome.notes)
        layers = by_layer(details["score"], protocol)
        scored = [name for name in layers if layers_asked_for or name != EMBEDDINGS] or list(layers)
        score = fmean(layers[layer] for layer in scored)

        def over_layers(array: xr.DataArray) -> xr.DataArray:
            return array.isel(layer=[list(layers).index(name) for name in scored]).mean("layer")

        if not all(
            isinstance(getattr(e, "influence", 0), xr.DataArray) for e in outcome.estimates.values()
        ):
            raise MbenchError("Each estimate must be an mbench.Estimate of xarray DataArrays.")
        sizes = [estimate.influence.sizes["unit"] for estimate in outcome.estimates.values()]
        if not (enough := not sizes or min(*sizes, n_tested_groups) >= MIN_UNITS):
            notes.append(f"Intervals, tests and the best layer need at least {MIN_UNITS} groups.")
        estimates: dict[str, tuple[float, Jackknife | None]] = {}
        for name, estimate in outcome.estimates.items():
            if (by_own_layer := estimate.value) is None and name != SCORE:
                raise MbenchError(f"The metric's estimate {name!r} needs a `value`.")
            value = (
                score if name == SCORE or by_own_layer is None else float(over_layers(by_own_layer))
            )
            terms = {name: over_layers(term) for name, term in estimate.terms.items()}
            estimates[name] = value, Jackknife.of(value, terms) if enough else None

        picks, picked_score = scored, score if len(scored) == 1 else None
        if outcome.layer_choice and enough and len(scored) > 1:
            errors, held_out = (
                one.assign_coords(layer=list(layers)) for one in outcome.layer_choice
            )
            best = errors.sel(layer=scored).idxmin("layer")
            picks, picked_score = best.values.tolist(), float(held_out.sel(layer=best).mean())
        r2 = None if outcome.r2 is None else by_layer(details["r2"], protocol)
        partition = outcome.partition
        return cls(
            details,
            layers,
            scored,
            fmean(r2[layer] for layer in scored) if r2 else None,
            estimates.pop(SCORE, (score, None))[1],
            estimates,
            picks,
            picked_score,
            None if partition is None else over_layers(partition).to_pandas().to_dict(),
            notes,
            frozenset(name for name, estimate in outcome.estimates.items() if estimate.is_share),
        )

    @classmethod
    def mean(cls, parts: Sequence[Summary], dim: str, labels: Sequence[object]) -> Summary:
        first = parts[0]
        if any(list(part.layers) != list(first.layers) for part in parts):
            raise MbenchError("The two halves of the model have different layers.")

        def mean_of(values: Sequence[Any]) -> float | None:
            return None if None in values else fmean(values)

        def pooled(estimates: Sequence[Any]) -> Jackknife | None:
            return Jackknife.mean(estimates) if all(estimates) else None

        others = {name: [part.others[name] for part in parts] for name in first.others}
        partitions = [part.partition for part in parts if part.partition]
        return cls(
            stack([part.details for part in parts], dim, labels),
            {layer: fmean(part.layers[layer] for part in parts) for layer in first.layers},
            first.scored,
            mean_of([part.r2 for part in parts]),
            pooled([part.estimate for part in parts]),
            {
                k: (fmean(v for v, _ in own), pooled([e for _, e in own]))
                for k, own in others.items()
            },
            [pick for part in parts for pick in part.picks],
            mean_of([part.picked_score for part in parts]),
            first.partition and {key: fmean(p[key] for p in partitions) for key in first.partition},
            [note for part in parts for note in part.notes],
            first.shares,
            first.is_chance,
        )

    def stored(self) -> xr.Dataset:
        """The details, with what `compare` needs of each estimate."""
        terms = [self.estimate.variables()] if self.estimate else []
        terms += [found.variables(name) for name, (_, found) in self.others.items() if found]
        return xr.merge([self.details, *terms], join="outer", compat="no_conflicts")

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
        return {**r2, BEYOND: r2["both"] - r2["controls"], "shared": shared}


def _details(outcome: Outcome) -> xr.Dataset:
    """The part of an outcome that is stored."""
    if not {"layer", "fold"} <= set(getattr(outcome.scores, "dims", ())):
        raise MbenchError("A metric's scores must be an assembly with `layer` and `fold`.")
    if not np.isfinite(outcome.scores.values).all():
        raise MbenchError("Its scores are not finite, as happens with a constant feature.")
    known = {"r2": outcome.r2, "feature_correlation": outcome.feature_correlation}
    arrays = {"score": outcome.scores, **outcome.details, **known}
    details = xr.Dataset({name: array for name, array in arrays.items() if array is not None})
    details = details.drop_dims("presentation", errors="ignore")
    details = details.assign_coords(layer=list(map(str, details["layer"].values)))
    return details.drop_vars(set(details.coords) - {*essential_coords(details), *details.dims})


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
