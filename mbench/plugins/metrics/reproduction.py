"""Ridge as published protocols do it: on rows rather than groups, with unscaled features."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from mbench.core.assemblies import DIMS, essential_coords
from mbench.core.limits import MAX_PREDICTIONS_HELD
from mbench.core.outcome import Outcome
from mbench.core.protocols import Protocol, Split
from mbench.ridge.agreement import Correlation, r_squared
from mbench.ridge.leave_one_out import predict_splits
from mbench.ridge.solver import tells_apart
from mbench.runtime.parallel import run_on_cores
from mbench.runtime.progress import progress


def reproduce(
    source: xr.DataArray, target: xr.DataArray, splits: Sequence[Split], protocol: Protocol
) -> Outcome:
    responses, n_rows = target.values, len(target)
    for_r2 = splits
    if protocol.r2_train_share:
        for_r2 = [Split(*np.split(np.arange(n_rows), [int(protocol.r2_train_share * n_rows)]))]

    def fit(features: np.ndarray) -> tuple[list, list, np.ndarray | None]:
        every = splits if for_r2 is splits else [*splits, *for_r2]
        predicted = predict_splits(
            features, responses, every, protocol.penalties, shared_penalty=protocol.shared_penalty
        )
        scores, r2 = [], []
        for split, own in zip(splits, predicted, strict=False):
            observed = responses[split.test].astype(float)
            across_targets = protocol.correlate_across == "targets"
            scores.append(
                Correlation(own.T, observed.T).r.mean()
                if across_targets
                else Correlation(own * tells_apart(*(features[r] for r in split)), observed).r
            )
        for split, own in zip(for_r2, predicted[-len(for_r2) :], strict=True):
            mean = responses[split.train].mean(axis=0, dtype=float)
            r2.append(r_squared(own - mean, responses[split.test] - mean))
        is_small = len(source) * responses.size <= MAX_PREDICTIONS_HELD
        return scores, r2, np.concatenate(predicted[: len(splits)]) if is_small else None

    layers = [(features,) for features in source.values]
    with progress("Fitting ridge") as update:
        results = run_on_cores(fit, layers, 40 * (source[0].size + responses.size), update=update)
    score, r2, predictions = map(np.array, zip(*results, strict=True))
    dims = "layer", "fold", "neuroid"
    coords = {
        **essential_coords(target["neuroid_id"]),
        "layer": source["layer"].values,
        "fold": range(len(splits)),
    }
    found = xr.Dataset({"score": (dims[: score.ndim], score), "r2": (dims, r2)}, coords)
    kept = xr.DataArray(predictions, dims=DIMS) if predictions.ndim == len(DIMS) else None
    return Outcome(found["score"], r2=found["r2"], predictions=kept)
