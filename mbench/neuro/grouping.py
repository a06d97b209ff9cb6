"""Which texts must share a fold, so that slow noise cannot pass for an effect of the text.

Neighbours in time share noise. If most subjects have the same neighbours, that noise outlasts the
averaging, and any feature that drifts with the texts predicts it.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from mbench.core.errors import MbenchError
from mbench.core.estimates import FEWEST_UNITS
from mbench.core.protocols import STANDARD

GAP_SECONDS = 20
N_FOLDS = STANDARD.n_folds
MOST_LOST_TO_GAPS = 0.3  # beyond this share, there are fewer blocks


def assign_groups(trials: pd.DataFrame, how: str) -> tuple[pd.Series, str]:
    """Each trial's group, missing if it falls in a gap; and a sentence that says what was done.

    `trials` has run, onset, duration, stimulus and perhaps passage, and is in time order by run.
    """
    has_passages = "passage" in trials
    wholes = trials["passage"].fillna(trials["stimulus"]) if has_passages else trials["stimulus"]
    texts = pd.factorize(trials["stimulus"])[0]
    neighbours, shared = _steady_neighbours(trials, texts)
    order = np.argsort(reverse_cuthill_mckee(neighbours, symmetric_mode=True))
    place = pd.Series(order[texts], trials.index).groupby(wholes).transform("min")
    runs = _linked(wholes, trials["run"])
    if how == "auto":
        enough_runs = runs.nunique() >= N_FOLDS and not has_passages
        how = "run" if enough_runs else "blocks" if shared and not has_passages else "text"

    if how == "run":
        groups, said = runs, "runs, as each text always lies in the same one"
    elif how == "blocks":
        groups = _blocks(place, texts, neighbours)
        n_lost = trials["stimulus"][groups.isna()].nunique()
        said = f"contiguous blocks; {n_lost:,} texts in the {GAP_SECONDS} s gaps are left out"
    elif has_passages:
        groups, said = _in_contiguous_folds(wholes, place) if shared else wholes, "passages"
    else:
        groups = wholes
        said = "single texts" + ", as the subjects do not share an order" * (not shared)
    if (n_groups := groups.nunique()) < N_FOLDS:
        raise MbenchError(
            f"The data make {n_groups} group(s) ({said}), and {N_FOLDS} folds need {N_FOLDS}. "
            "Import more runs, or choose another --group or --passage."
        )
    hint = (
        f" An interval needs {FEWEST_UNITS}"
        + ", which --group blocks may give" * (how == "run")
        + "."
    )
    return groups, f"{n_groups:,} groups: {said}." + hint * (n_groups < FEWEST_UNITS)


def _steady_neighbours(trials: pd.DataFrame, texts: np.ndarray) -> tuple[sparse.csr_array, bool]:
    """The texts that are close in most of their showings, and whether the order is a shared one."""
    run, onsets = pd.factorize(trials["run"])[0], trials["onset"].to_numpy()
    reach, showings = onsets + trials["duration"].to_numpy() + GAP_SECONDS, np.bincount(texts)
    size = len(showings), len(showings)

    def steady(counts: sparse.csr_array) -> sparse.csr_array:
        pairs = (counts + counts.T).tocoo()
        most = pairs.data > np.maximum(showings[pairs.row], showings[pairs.col]) / 2
        return sparse.csr_array((most[most], (pairs.row[most], pairs.col[most])), size)

    counts, shared = sparse.csr_array(size), False
    for step in range(1, len(texts)):
        near = (run[:-step] == run[step:]) & ((step == 1) | (onsets[step:] < reach[:-step]))
        if not near.any():
            break
        pairs = texts[:-step][near], texts[step:][near]
        counts += sparse.csr_array((np.ones(near.sum()), pairs), size)
        if step == 1:
            shared = steady(counts)[pairs].mean() >= 0.5
    return steady(counts), shared


def _linked(wholes: pd.Series, runs: pd.Series) -> pd.Series:
    """A number for each set of runs that have texts in common."""
    whole, run = pd.factorize(wholes)[0], pd.factorize(runs)[0]
    size = whole.max() + run.max() + 2
    links = sparse.csr_array((np.ones(len(run)), (run, run.max() + 1 + whole)), (size, size))
    return pd.Series(connected_components(links, directed=False)[1][run] + 1, runs.index).astype(
        str
    )


def _blocks(place: pd.Series, texts: np.ndarray, neighbours: sparse.csr_array) -> pd.Series:
    pairs = neighbours.tocoo()
    for n_blocks in (FEWEST_UNITS, N_FOLDS):
        blocks = place * n_blocks // neighbours.shape[0]
        of_text = blocks.groupby(texts).min().to_numpy()
        in_gap = np.isin(texts, pairs.row[of_text[pairs.row] > of_text[pairs.col]])
        if in_gap.mean() <= MOST_LOST_TO_GAPS:
            break
    return (blocks + 1).astype(str).mask(in_gap)


def _in_contiguous_folds(passages: pd.Series, place: pd.Series) -> pd.Series:
    """Numbered so that dealing them in turn gives each fold one stretch of the experiment."""
    in_order = place.groupby(passages).min().sort_values(kind="stable").index
    ranks = np.argsort(np.arange(len(in_order)) % N_FOLDS, kind="stable")
    return passages.map(
        {name: f"{rank:06d} {name}" for name, rank in zip(in_order, ranks, strict=True)}
    )
