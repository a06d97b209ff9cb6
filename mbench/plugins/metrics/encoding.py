"""Cross-validated ridge from every layer to every target."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from mbench.core.assemblies import essential_coords
from mbench.core.parallel import run_on_cores
from mbench.core.protocols import Protocol, Split
from mbench.plugins.metrics.agreement import pearson, r_squared
from mbench.plugins.metrics.ridge import GroupRidge, decompose, rows_by_group_size, standardise

TARGETS_AT_ONCE = 512


def cross_validate(
    source: xr.DataArray, target: xr.DataArray, splits: Sequence[Split], protocol: Protocol
) -> xr.Dataset:
    features, responses = source.values, target.values
    penalties = features.shape[-1] * np.array(protocol.penalties_per_feature)
    blocks = [rows_by_group_size(target["group"].values[split.train]) for split in splits]
    score, r2 = np.empty((2, len(features), len(splits), responses.shape[1]))
    predictions = np.full((len(features), *responses.shape), np.nan, dtype=np.float32)

    def fit(layer: int, fold: int) -> None:
        train, test = splits[fold]
        components = decompose(*standardise(features[layer, train], features[layer, test]))
        ridge = GroupRidge(components, penalties, blocks[fold])
        for start in range(0, responses.shape[1], TARGETS_AT_ONCE):
            chunk = slice(start, start + TARGETS_AT_ONCE)
            mean = responses[train, chunk].mean(axis=0, dtype=np.float64)
            predicted, _ = ridge.fit_predict(responses[train, chunk] - mean)
            observed = responses[test, chunk] - mean
            score[layer, fold, chunk] = pearson(predicted, observed)
            r2[layer, fold, chunk] = r_squared(predicted, observed)
            predictions[layer, test, chunk] = predicted + mean

    fits = list(np.ndindex(len(features), len(splits)))
    run_on_cores(fit, fits, "Fitting ridge", bytes_each=8 * 8 * features[0].size)
    by_fold = ("layer", "fold", "neuroid")
    return xr.Dataset(
        {
            "score": (by_fold, score),
            "r2": (by_fold, r2),
            "prediction": (("layer", "presentation", "neuroid"), predictions),
        },
        {**essential_coords(target), "layer": source["layer"].values, "fold": range(len(splits))},
    )
