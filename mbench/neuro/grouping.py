"""Which texts must share a fold, so that slow noise cannot pass for an effect of the text.

Neighbours in time share noise. If most subjects have the same neighbours, that noise outlasts the
averaging, and any feature that drifts with the texts predicts it.
"""

from itertools import count

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from mbench.core.errors import MbenchError
from mbench.core.estimates import FEWEST_UNITS
from mbench.core.protocols import STANDARD

# High-passed noise is alike up to some 15 s apart, and opposed up to 40 s. A short experiment
# takes the widest gap that it can afford.
GAPS_IN_SECONDS = (40, 20, 10)
MOST_LOST_TO_GAPS = 0.45
FILLER_RATIO = 3  # of its showings in a run to those of the usual text
N_FOLDS = STANDARD.n_folds


class Order:
    """Which texts come together in most of their showings."""

    def __init__(self, trials: pd.DataFrame, subject: str | None = None) -> None:
        """With a `subject`, only that one's order counts."""
        self._counted = (trials["subject"] == subject).to_numpy() | (subject is None)
        self.texts, self._runs = (pd.factorize(trials[name])[0] for name in ("stimulus", "run"))
        self._onsets = trials["onset"].to_numpy()
        self._ends = self._onsets + trials["duration"].to_numpy()

    def is_shared(self) -> bool:
        pairs = self._pairs(1, 0)
        return len(pairs[0]) > 0 and self.neighbours(-np.inf)[pairs].mean() >= 0.5

    def has_fixed_lists(self) -> bool:
        """Whether the same three texts often follow each other, as they seldom do by chance."""
        triples = pd.DataFrame(np.transpose([self.texts[:-2], self.texts[1:-1], self.texts[2:]]))
        return bool(triples[self._runs[:-2] == self._runs[2:]].duplicated(keep=False).mean() > 0.4)

    def places(self) -> np.ndarray:
        """For each trial, its text's rank in an order that keeps neighbours together."""
        in_order = reverse_cuthill_mckee(self.neighbours(GAPS_IN_SECONDS[0]), symmetric_mode=True)
        return np.argsort(in_order)[self.texts]

    def neighbours(self, gap: float) -> sparse.csr_array:
        """(text, text): whether one mostly follows the other, directly or within `gap` seconds."""
        showings = np.bincount(self.texts, self._counted)
        counts = sparse.csr_array(size := (len(showings), len(showings)))
        for step in count(1):
            if not len((pairs := self._pairs(step, gap))[0]):
                break
            counts += sparse.csr_array((np.ones(len(pairs[0])), pairs), size)
        both = (counts + counts.T).tocoo()
        most = both.data > np.maximum(showings[both.row], showings[both.col]) / 2
        return sparse.csr_array((most[most], (both.row[most], both.col[most])), size)

    def _pairs(self, step: int, gap: float) -> tuple[np.ndarray, np.ndarray]:
        near = (step == 1) | (self._onsets[step:] < self._ends[:-step] + gap)
        near &= (self._runs[:-step] == self._runs[step:]) & self._counted[step:]
        return self.texts[:-step][near], self.texts[step:][near]


def fillers(trials: pd.DataFrame) -> list[str]:
    """Texts that come again and again within runs, such as a fixation cross or a prompt."""
    showings = trials.groupby(["stimulus", "run"]).size().groupby("stimulus").max()
    return list(showings.index[showings >= FILLER_RATIO * showings.median()])


def assign_groups(trials: pd.DataFrame, how: str) -> tuple[pd.Series, str]:
    """Each trial's group, missing if it falls in a gap; and a sentence that says what was done.

    `trials` has subject, run, onset, duration, stimulus and perhaps passage, in time order by run.
    """
    wholes = trials.get("passage", trials["stimulus"]).fillna(trials["stimulus"])
    if not (has_passages := trials["stimulus"].groupby(wholes).nunique().max() > 1):
        wholes = trials["stimulus"]
    order, runs, whose = Order(trials), _linked(wholes, trials["run"]), ""
    if how == "auto" and not has_passages:
        how = "run" if runs.nunique() >= N_FOLDS else "blocks" if order.is_shared() else how
        if how == "auto" and order.has_fixed_lists():
            raise MbenchError(
                "The subjects have a few fixed orders, and no folds keep neighbours together in "
                "all of them. If every order is a random one, add --group text. If not, import "
                "each order apart with --subjects, or name a --passage."
            )
    if how == "blocks" and not order.is_shared():
        order, whose = (
            Order(trials, first := trials["subject"].iloc[0]),
            f" in {first}'s order, which protect no other",
        )
    places = pd.Series(order.places(), trials.index).groupby(wholes).transform("min")

    if how == "run":
        groups, said = runs, "runs, as each text always lies in the same one"
    elif how == "blocks":
        groups, gaps = _blocks(order, places)
        said = f"contiguous blocks{whose}; {gaps}"
    elif how == "text":
        groups, said = trials["stimulus"], "single texts"
    elif has_passages:
        groups = _in_contiguous_folds(wholes, places) if order.is_shared() else wholes
        said = "passages"
    else:
        groups, said = wholes, "single texts, as the subjects do not share an order"
    if (n_groups := groups.nunique()) < (needed := FEWEST_UNITS if how == "blocks" else N_FOLDS):
        raise MbenchError(
            f"The data make {n_groups} group(s) ({said}), and the folds need {needed}. Import more "
            "runs, or choose another --group; --passage none ignores a column of passages."
        )
    hint = f" An interval needs {FEWEST_UNITS}, which --group blocks gives."
    return groups, f"{n_groups:,} groups: {said}." + hint * (n_groups < FEWEST_UNITS)


def _linked(wholes: pd.Series, runs: pd.Series) -> pd.Series:
    """A number for each set of runs that have texts in common."""
    whole, run = pd.factorize(wholes)[0], pd.factorize(runs)[0]
    size = whole.max() + run.max() + 2
    links = sparse.csr_array((np.ones(len(run)), (run, run.max() + 1 + whole)), (size, size))
    _, sets = connected_components(links, directed=False)
    return pd.Series(sets[run] + 1, runs.index).astype(str)


def _blocks(order: Order, places: pd.Series) -> tuple[pd.Series, str]:
    """One stretch of the experiment for each fold, as two groups so that there is an interval."""
    folds = places * N_FOLDS // (order.texts.max() + 1)
    of_text = folds.groupby(order.texts).min().to_numpy()
    for gap in GAPS_IN_SECONDS:
        pairs = order.neighbours(gap).tocoo()
        lost = np.unique(pairs.row[of_text[pairs.row] > of_text[pairs.col]])
        if len(lost) <= MOST_LOST_TO_GAPS * len(of_text):
            break
    kept = places.mask(np.isin(order.texts, lost))
    later_half = kept.groupby(folds).rank("dense", pct=True) > 0.5
    groups = (1 + folds + N_FOLDS * later_half).astype(str).mask(kept.isna())
    return groups, f"{len(lost):,} texts in the {gap} s gaps are left out"


def _in_contiguous_folds(passages: pd.Series, places: pd.Series) -> pd.Series:
    """Numbered so that dealing them in turn gives each fold one stretch of the experiment."""
    in_order = places.groupby(passages).min().sort_values(kind="stable").index
    ranks = np.argsort(np.arange(len(in_order)) % N_FOLDS, kind="stable")
    return passages.map({n: f"{rank:06d} {n}" for n, rank in zip(in_order, ranks, strict=True)})
