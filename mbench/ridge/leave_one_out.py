"""Ridge on unscaled features, with the penalty chosen by leaving out single rows."""

from collections.abc import Sequence

import numpy as np

from mbench.core.protocols import Split
from mbench.ridge.solver import GroupRidge, best_penalties, centre, decompose
from mbench.runtime.parallel import column_chunks

SHARED_UP_TO_ROWS = 2000  # beyond this, a decomposition for each split is cheaper


def predict_splits(
    features: np.ndarray,
    responses: np.ndarray,
    splits: Sequence[Split],
    penalties: Sequence[float],
    *,
    shared_penalty: bool,
) -> list[np.ndarray]:
    """For each split, the predictions of its test rows."""
    if len(features) <= SHARED_UP_TO_ROWS:
        return _from_one_decomposition(features, responses, splits, penalties, shared_penalty)
    return [_predict(features, responses, split, penalties, shared_penalty) for split in splits]


def _predict(
    features: np.ndarray,
    responses: np.ndarray,
    split: Split,
    penalties: Sequence[float],
    shared: bool,
) -> np.ndarray:
    components = decompose(*centre(features[split.train], features[split.test]))
    ridge = GroupRidge(components, np.array(penalties), [(len(split.train), 1)])
    columns = column_chunks(responses.shape)
    errors = [ridge.errors(responses[split.train, some].astype(float)) for some in columns]
    choice = best_penalties(np.hstack(errors), shared=shared)
    fits = (ridge.fit(responses[split.train, some].astype(float), choice[some]) for some in columns)
    return np.hstack([fit.predicted for fit in fits])


def _from_one_decomposition(
    features: np.ndarray,
    responses: np.ndarray,
    splits: Sequence[Split],
    penalties: Sequence[float],
    shared: bool,
) -> list[np.ndarray]:
    """With R = I − H over all rows, the test rows S have the residuals R_SS⁻¹ (Ry)_S.

    The training rows' own R is the Schur complement of R_SS.
    """
    best = [np.empty((len(split.test), responses.shape[1])) for split in splits]
    least = np.full((len(splits), responses.shape[1]), np.inf)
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
            wins = best_penalties(np.array([least[n], errors]), shared=shared) == 1
            least[n, wins], best[n][:, wins] = errors[wins], (responses[test] - missed)[:, wins]
    return best
