"""Subjects' offsets, where subjects saw different texts.

The model is response = stimulus + offset + noise, with all three random. The usual estimate of the
offsets (BLUP) evens the subjects out more than chance would: a fold in which a subject is high then
predicts the others to be low, and noise scores far below 0. So the offsets are taken off only until
the stimulus means are uncorrelated, as in the quasi-demeaning of a random-effects regression.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from mbench.runtime.parallel import column_chunks

MIN_REPEATS = 10  # of responses beyond each subject's first; fewer say nothing about offsets
PRIOR_DF = 4  # with few shared texts, the noise is taken to be all that varies within a subject
TINY = 1e-6  # of a target's variance
# Decorrelating takes an inverse square root, and (1 + x)^(-1/2) is a weighted mean of
# 1 / (1 + share × x). So it is a mean of BLUPs that each weigh the stimulus means by a share.
_NODES = np.arange(-3.75, 8, 1.25)
SHARES, SHARE_WEIGHTS = 1 / (1 + np.exp(2 * _NODES)), 1 / np.cosh(_NODES)


def without_offsets(trials: xr.DataArray, name: str) -> xr.DataArray:
    """Less an offset for each value of the coordinate `name`; the same array if none is needed."""
    stimuli, subjects = (
        pd.factorize(trials[key].values, use_na_sentinel=False)[0] for key in ("stimulus_id", name)
    )
    n_subjects = subjects.max() + 1
    cells, cell_of = np.unique(stimuli * n_subjects + subjects, return_inverse=True)
    if len(cells) == (stimuli.max() + 1) * n_subjects and np.isfinite(trials.values).all():
        return trials

    offsets = np.zeros((n_subjects, trials.shape[1]), np.result_type(trials.dtype, np.float32))
    for chunk in column_chunks(trials.shape):
        means = pd.DataFrame(trials.values[:, chunk], dtype=float).groupby(cell_of).mean().values
        patterns = pd.Series(map(bytes, np.packbits(np.isfinite(means).T, axis=1)))
        for columns in patterns.groupby(patterns).indices.values():
            there = np.isfinite(means[:, columns[0]])
            own_stimuli, own_subjects = np.divmod(cells[there], n_subjects)
            present, own_subjects = np.unique(own_subjects, return_inverse=True)
            design = Design(pd.factorize(own_stimuli)[0], own_subjects)
            if design.needs_offsets():
                found = design.offsets(means[np.ix_(there, columns)])
                offsets[np.ix_(present, chunk.start + columns)] = found
    return trials.copy(data=trials.values - offsets[subjects]) if offsets.any() else trials


@dataclass(frozen=True)
class Design:
    """Who saw what: the stimulus and the subject of each response, numbered from 0."""

    stimuli: np.ndarray
    subjects: np.ndarray

    def needs_offsets(self) -> bool:
        n = len(self.stimuli)
        return n > 0 and self._saw.shape[1] + MIN_REPEATS <= n < np.prod(self._saw.shape)

    def offsets(self, responses: np.ndarray) -> np.ndarray:
        """From (responses, targets) to (subjects, targets)."""
        scale = responses.std(axis=0)
        responses = responses / np.where(scale > 0, scale, 1)
        means = _summing(self.stimuli) @ responses / self._raters
        # Differences between subjects on one stimulus owe nothing to the stimulus.
        differences = responses - means[self.stimuli]
        contrasts = _summing(self.subjects) @ differences
        of_subjects, of_stimuli, noise = self._variances(responses, differences, contrasts)

        ridge = noise / of_subjects.clip(TINY)
        weights = noise / (of_stimuli * self._raters + noise)
        levels = self._saw.T @ (weights * (means - means.mean(axis=0)))
        each = [self._solve(contrasts + s * levels, s * weights, ridge) for s in SHARES]
        return np.average(each, axis=0, weights=SHARE_WEIGHTS) * scale * (of_subjects > TINY)

    def _variances(
        self, responses: np.ndarray, differences: np.ndarray, contrasts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of subjects, stimuli and noise, by equating sums of squares to their expectations."""
        from scipy.sparse.csgraph import connected_components

        n, (n_stimuli, n_subjects) = len(responses), self._saw.shape
        centred = responses - responses.mean(axis=0)
        between = (np.square(_summing(self.subjects) @ centred) / self._loads).sum(axis=0)
        within = ((np.square(centred).sum(axis=0) - between) / (n - n_subjects)).clip(TINY)

        explained = (contrasts * self._solve(contrasts, 0, TINY)).sum(axis=0)
        links = sparse.block_array([[None, self._saw], [self._saw.T, None]])
        df = n - n_stimuli - n_subjects + connected_components(links)[0]
        residual = np.square(differences).sum(axis=0) - explained
        noise = ((residual + PRIOR_DF * within) / (df + PRIOR_DF)).clip(TINY, within)

        by_chance = (n_subjects - np.square(self._raters).sum() / n) * (within - noise)
        by_chance += (n_subjects - 1) * noise
        of_subjects = (between - by_chance) / (n - np.square(self._loads).sum() / n)
        return of_subjects, within - noise, noise

    def _solve(
        self, totals: np.ndarray, weights: np.ndarray | float, ridge: np.ndarray | float
    ) -> np.ndarray:
        """The normal equations of the offsets, with the stimulus effects absorbed."""
        from scipy.sparse.linalg import LinearOperator, cg

        absorbed = (1 - weights) / self._raters

        def times(offsets: np.ndarray) -> np.ndarray:
            offsets = offsets.reshape(totals.shape)
            shared = self._saw.T @ (absorbed * (self._saw @ offsets))
            return ((self._loads + ridge) * offsets - shared).ravel()

        diagonal = np.broadcast_to(self._loads + ridge, totals.shape).ravel()
        system = LinearOperator((totals.size, totals.size), times, dtype=float)
        solution, _ = cg(system, totals.ravel(), rtol=1e-7, M=sparse.diags_array(1 / diagonal))
        return solution.reshape(totals.shape)

    @cached_property
    def _saw(self) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(self.stimuli)), (self.stimuli, self.subjects)))

    @cached_property
    def _raters(self) -> np.ndarray:
        return np.bincount(self.stimuli)[:, None].astype(float)

    @cached_property
    def _loads(self) -> np.ndarray:
        return np.bincount(self.subjects)[:, None].astype(float)


def _summing(labels: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
