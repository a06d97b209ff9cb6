"""Ridge as published protocols do it: on rows rather than groups, with unscaled features."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from mbench.core.assemblies import essential_coords
from mbench.core.protocols import Protocol, Split
from mbench.ridge.agreement import Correlation, r_squared
from mbench.ridge.solver import centre, decompose, tells_apart
from mbench.runtime.parallel import column_chunks, run_on_cores

SHARED_UP_TO_ROWS = 2000  # beyond this, a decomposition for each split is cheaper
# For one split and penalty: the split's number, its predictions and the leave-one-out errors.
Candidate = tuple[int, np.ndarray, np.ndarray]


def reproduce(
    source: xr.DataArray, target: xr.DataArray, splits: Sequence[Split], protocol: Protocol
) -> xr.Dataset:
    responses, n_rows = target.values, len(target)
    for_r2 = splits
    if protocol.r2_train_share:
        for_r2 = [Split(*np.split(np.arange(n_rows), [int(protocol.r2_train_share * n_rows)]))]

    def fit(features: np.ndarray) -> tuple[list, list]:
        every = splits if for_r2 is splits else [*splits, *for_r2]
        predicted = _predictions(features, responses, every, protocol)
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
        return scores, r2

    layers = [(features,) for features in source.values]
    results = run_on_cores(fit, layers, "Fitting ridge", 40 * source[0].size + 40 * responses.size)
    score, r2 = map(np.array, zip(*results, strict=True))
    dims = "layer", "fold", "neuroid"
    coords = {
        **essential_coords(target["neuroid_id"]),
        "layer": source["layer"].values,
        "fold": range(len(splits)),
    }
    return xr.Dataset({"score": (dims[: score.ndim], score), "r2": (dims, r2)}, coords)


def _predictions(
    features: np.ndarray, responses: np.ndarray, splits: Sequence[Split], protocol: Protocol
) -> list[np.ndarray]:
    """For each split, its test rows under the penalty with the least leave-one-out error."""
    candidates = _sharing if len(features) <= SHARED_UP_TO_ROWS else _split_by_split
    best = [np.empty((len(split.test), responses.shape[1])) for split in splits]
    least = np.full((len(splits), responses.shape[1]), np.inf)
    for n, predicted, errors in candidates(features, responses, splits, protocol.penalties):
        if protocol.shared_penalty:
            errors[:] = errors.sum()
        better = errors < least[n]
        least[n, better], best[n][:, better] = errors[better], predicted[:, better]
    return best


def _split_by_split(
    features: np.ndarray, responses: np.ndarray, splits: Sequence[Split], penalties: Sequence[float]
) -> Iterator[Candidate]:
    for n, (train, test) in enumerate(splits):
        components = decompose(*centre(features[train], features[test]))
        z = components.train
        for gain in components.gains(penalties):
            diagonal, parts = 1 - np.square(z) @ gain, []
            for chunk in column_chunks(responses.shape):
                y = responses[train, chunk].astype(float)
                coefficients = gain[:, None] * (z.T @ y)
                errors = diagonal**-2 @ np.square(y - z @ coefficients)
                parts.append((components.test @ coefficients, errors))
            yield n, *map(np.hstack, zip(*parts, strict=True))  # type: ignore[misc]


def _sharing(
    features: np.ndarray, responses: np.ndarray, splits: Sequence[Split], penalties: Sequence[float]
) -> Iterator[Candidate]:
    """The same from one decomposition of all rows.

    With R = I − H over all rows, the test rows S have the residuals R_SS⁻¹ (Ry)_S, and the training
    rows' own R is the Schur complement of R_SS.
    """
    components = decompose(*centre(features, features[:0]))
    for gain in components.gains(penalties):
        root = components.train * np.sqrt(gain)
        rest = np.eye(len(root)) - root @ root.T
        whole = rest @ centre(responses, responses[:0])[0]
        for n, (train, test) in enumerate(splits):
            inverse, across = np.linalg.inv(rest[np.ix_(test, test)]), rest[np.ix_(train, test)]
            diagonal = rest[train, train] - np.einsum("ns,ns->n", across @ inverse, across)
            missed = inverse @ whole[test]
            errors = diagonal**-2 @ np.square(whole[train] - across @ missed)
            yield n, responses[test] - missed, errors
