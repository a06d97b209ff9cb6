"""Ridge as published protocols do it, on rows rather than groups."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from mbench.core.assemblies import essential_coords
from mbench.core.parallel import run_on_cores
from mbench.core.protocols import Protocol, Split
from mbench.plugins.metrics.agreement import pearson, r_squared
from mbench.plugins.metrics.ridge import GroupRidge, centre, decompose, standardise


def reproduce(
    source: xr.DataArray, target: xr.DataArray, splits: Sequence[Split], protocol: Protocol
) -> xr.Dataset:
    features, responses = source.values, target.values.astype(float)
    rows, across_targets = np.arange(len(responses)), protocol.correlate_across == "targets"

    def fit(layer: int, fold: int) -> tuple[np.ndarray, np.ndarray]:
        split = splits[fold]
        predicted, observed = (
            _predict(features[layer], responses, split, protocol),
            responses[split.test],
        )
        score = (
            pearson(predicted.T, observed.T).mean()
            if across_targets
            else pearson(predicted, observed)
        )
        if protocol.r2_train_share:
            split = Split(*np.split(rows, [int(protocol.r2_train_share * len(rows))]))
            predicted, observed = (
                _predict(features[layer], responses, split, protocol),
                responses[split.test],
            )
        mean = responses[split.train].mean(axis=0)
        return score, r_squared(predicted - mean, observed - mean)

    shape = len(features), len(splits)
    results = run_on_cores(
        fit, list(np.ndindex(shape)), "Fitting ridge", 64 * (features[0].size + responses.size)
    )
    score, r2 = (
        np.reshape(part, (*shape, *np.shape(part[0]))) for part in zip(*results, strict=True)
    )
    dims = "layer", "fold", "neuroid"
    coords = {
        **essential_coords(target),
        "layer": source["layer"].values,
        "fold": range(len(splits)),
    }
    return xr.Dataset({"score": (dims[: score.ndim], score), "r2": (dims, r2)}, coords)


def _predict(
    features: np.ndarray, responses: np.ndarray, split: Split, protocol: Protocol
) -> np.ndarray:
    prepare, scale = (standardise, features.shape[1]) if protocol.standardise else (centre, 1)
    components = decompose(*prepare(features[split.train], features[split.test]))
    one_row_each = [np.arange(len(split.train))[:, None]]
    ridge = GroupRidge(components, scale * np.array(protocol.penalties), one_row_each)
    mean = responses[split.train].mean(axis=0)
    known = responses[split.train] - mean
    shared = int(ridge.errors(known).sum(axis=1).argmin()) if protocol.shared_penalty else None
    return ridge.fit(known, shared).predicted + mean
