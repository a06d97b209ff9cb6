"""RSA and CKA, each the cosine between two centred matrices over pairs of stimuli.

Pairs within a group are left out. They share noise in the brain and words in the model, which
would pass for agreement.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from mbench.core.assemblies import target_weights
from mbench.core.outcome import Outcome
from mbench.core.protocols import Split
from mbench.runtime.parallel import run_on_cores
from mbench.runtime.progress import progress
from mbench.stats.estimates import membership

ROUNDING = 1e-9
Centring = Callable[[np.ndarray], np.ndarray]


def has_pattern(values: np.ndarray) -> np.ndarray:
    """Which rows vary. The others have no correlation with anything."""
    return np.ptp(values, axis=-1) > 0


def correlations(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Between rows. Their order is the reverse of that of correlation distances."""
    centred = (values - (values @ weights)[:, None]) * np.sqrt(weights)
    length = np.linalg.norm(centred, axis=1, keepdims=True)
    patterns = centred / np.where(length > ROUNDING * np.abs(values).max(), length, np.inf)
    return (patterns @ patterns.T).round(12)  # equal pairs must tie


def inner_products(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = (values - values.mean(axis=0)) * np.sqrt(weights)
    return centred @ centred.T


def ranking(pairs: np.ndarray) -> Centring:
    from scipy.stats import rankdata

    upper = np.triu(pairs)

    def centred_ranks(matrix: np.ndarray) -> np.ndarray:
        ranks = np.zeros_like(matrix)
        ranks[upper] = rankdata(matrix[upper]) - (upper.sum() + 1) / 2
        return ranks + ranks.T

    return centred_ranks


def double_centring(pairs: np.ndarray) -> Centring:
    """Take off each stimulus's own effect. Without groups, this is the unbiased HSIC's centring."""
    inverse = np.linalg.pinv(pairs + np.diag(pairs.sum(axis=1)) * 1.0, ROUNDING, hermitian=True)

    def residuals(matrix: np.ndarray) -> np.ndarray:
        effects = inverse @ (matrix * pairs).sum(axis=1)
        rest = (matrix - effects - effects[:, None]) * pairs
        return rest * (np.linalg.norm(rest) > ROUNDING * np.linalg.norm(matrix))

    return residuals


METHODS = {"rsa": (correlations, ranking), "cka": (inner_products, double_centring)}


def compare_geometries(
    source: xr.DataArray, target: xr.DataArray, splits: Sequence[Split], method: str
) -> Outcome:
    """The score takes all pairs. The splits serve only to choose a layer without peeking."""
    relate, centring = METHODS[method]
    _, groups = np.unique(target["group"].values, return_inverse=True)
    units, by_unit = membership(target["unit"].values)
    subsets = [np.arange(len(groups)), *(rows for split in splits for rows in split)]
    brain = relate(target.values.astype(float), target_weights(target))
    features, even = source.values, np.full(source.sizes["neuroid"], 1 / source.sizes["neuroid"])

    patterned = has_pattern(features)
    # A layer that is flat throughout scores 0, and need not cost the others any stimuli.
    defined = np.asarray(patterned[patterned.any(axis=1)].all(axis=0) | (method != "rsa"))
    note = f"The model has no pattern for {(~defined).sum():,} stimuli, whose pairs are left out."

    interaction = np.empty((len(features), len(units), len(units)))

    def scores_on(rows: np.ndarray) -> list[float]:
        centre = centring(
            (groups[rows, None] != groups[rows]) & defined[rows, None] & defined[rows]
        )
        theirs = _unit(centre(brain[np.ix_(rows, rows)]))

        def compare(layer: int) -> float:
            ours = _unit(centre(relate(features[layer, rows].astype(float), even)))
            r = float(np.vdot(ours, theirs))
            if len(rows) == len(groups):
                interaction[layer] = (
                    by_unit @ (ours * theirs - r * (ours**2 + theirs**2) / 2) @ by_unit.T
                )
            return r

        with progress(method) as update:
            layers = list(np.ndindex(len(features)))
            return run_on_cores(compare, layers, 48 * brain.size, update=update)

    scores = np.transpose([scores_on(rows) for rows in subsets])
    found = xr.Dataset(
        {
            "score": (("layer", "fold"), scores[:, :1]),
            "training_error": (("layer", "split"), -scores[:, 1::2]),
            "held_out": (("layer", "split"), scores[:, 2::2]),
            "influence": (("layer", "unit"), 2 * interaction.sum(axis=1)),
            "interaction": (("layer", "unit", "partner"), interaction),
        },
        {"layer": source["layer"].values, "unit": units, "partner": units},
    )
    return replace(Outcome.of(found), notes=[] if defined.all() else [note])


def _unit(matrix: np.ndarray) -> np.ndarray:
    return matrix / (np.linalg.norm(matrix) or 1)
