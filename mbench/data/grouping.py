"""Which texts must share a fold, so that slow noise cannot pass for an effect of the text.

Neighbours in time share noise. If most subjects have the same neighbours, that noise outlasts the
averaging, and any feature that drifts with the texts predicts it.
"""

from collections.abc import Sequence
from itertools import count

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from mbench.core.errors import MbenchError
from mbench.data.folds import linked, same_texts
from mbench.data.splitters import N_FOLDS
from mbench.data.texts import word_count
from mbench.stats.estimates import MIN_UNITS

# High-passed noise is alike up to some 15 s apart, and opposed up to 40 s. A short experiment
# takes the widest gap that it can afford.
GAPS_IN_SECONDS = (40, 20, 10)
MAX_LOST_TO_GAPS = 0.45
FILLER_RATIO = 3  # of its showings in a run to those of the usual text
MAX_SECONDS_A_WORD = 1.2  # from one to the next, in speech or reading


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


def are_running_words(trials: pd.DataFrame) -> bool:
    """Whether the trials are the words of a story: they follow quickly, or common ones recur."""
    texts = trials["stimulus"].drop_duplicates()
    is_word = [word_count(text) == 1 or (len(text) <= 4 and " " not in text) for text in texts]
    quick = trials.groupby("run")["onset"].diff().median() <= MAX_SECONDS_A_WORD
    return bool(np.mean(is_word) > 0.8 and (quick or len(fillers(trials)) > 3))


def assign_groups(trials: pd.DataFrame, how: str) -> tuple[pd.DataFrame, str]:
    """Each trial's `group`, and its `fold` if those are contiguous; and a sentence on them.

    `trials` has subject, run, onset, duration, stimulus and perhaps passage, in time order by run.
    Trials that fall in a gap between folds are left out.
    """
    wholes = trials.get("passage", trials["stimulus"]).fillna(trials["stimulus"])
    if not (has_passages := trials["stimulus"].groupby(wholes).nunique().max() > 1):
        wholes = trials["stimulus"]
    runs = pd.Series(linked(trials["run"], wholes) + 1, trials.index).astype(str)
    order, whose = Order(trials), ""
    is_shared = order.is_shared()
    if how == "auto" and not has_passages:
        how = "run" if runs.nunique() >= N_FOLDS else "blocks" if is_shared else how
        if how == "auto" and order.has_fixed_lists():
            raise MbenchError(
                "The subjects have a few fixed orders, and no folds keep neighbours together in "
                "all of them. If every order is a random one, add --group text. If not, import "
                "each order apart with --subjects, or name a --passage."
            )
    if how == "blocks" and not is_shared:
        order = Order(trials, first := trials["subject"].iloc[0])
        whose = f" in {first}'s order, which protect no other"
    joined = linked(wholes, same_texts(trials["stimulus"]))
    places = pd.Series(order.places(), trials.index).groupby(joined).transform("min")

    if how == "run":
        found, said = runs.to_frame("group"), "runs, as each text always lies in the same one"
    elif how == "blocks":
        found, gaps = _blocks(order, places)
        said = f"contiguous blocks{whose}; {gaps}"
    elif how == "text":
        found, said = trials["stimulus"].to_frame("group"), "single texts"
    elif has_passages and is_shared:
        found = wholes.to_frame("group").assign(fold=stretches(places))
        said = "passages, in contiguous folds"
    else:
        found = wholes.to_frame("group")
        said = "passages" if has_passages else "single texts, as the subjects do not share an order"
    n_groups, needed = found["group"].nunique(), MIN_UNITS if how == "blocks" else N_FOLDS
    if n_groups < needed:
        raise MbenchError(
            f"The data make {n_groups} group(s) ({said}), and the folds need {needed}. Import more "
            "runs, or choose another --group; --passage none ignores a column of passages."
        )
    hint = f" An interval needs {MIN_UNITS}, which --group blocks gives."
    return found, f"{n_groups:,} groups: {said}." + (hint if n_groups < MIN_UNITS else "")


def in_gaps(
    order: Order, folds: np.ndarray, gaps: Sequence[float] = GAPS_IN_SECONDS
) -> tuple[np.ndarray, float]:
    """Which trials lie close to an earlier fold, by the first of `gaps` that can be afforded."""
    of_text = pd.Series(folds).groupby(order.texts).min().to_numpy()
    for gap in gaps:
        pairs = order.neighbours(gap).tocoo()
        lost = np.unique(pairs.row[of_text[pairs.row] > of_text[pairs.col]])
        if len(lost) <= MAX_LOST_TO_GAPS * len(of_text):
            break
    return np.isin(order.texts, lost), gap


def _blocks(order: Order, places: pd.Series) -> tuple[pd.DataFrame, str]:
    """One stretch of the experiment for each fold, as two groups so that there is an interval."""
    folds = places * N_FOLDS // (order.texts.max() + 1)
    lost, gap = in_gaps(order, folds.to_numpy())
    later_half = places[~lost].groupby(folds).rank("dense", pct=True) > 0.5
    found = pd.DataFrame({"group": 1 + 2 * folds[~lost] + later_half, "fold": folds[~lost]})
    return found, f"{len(set(order.texts[lost])):,} texts in the {gap} s gaps are left out"


def stretches(places: pd.Series) -> pd.Series:
    """A fold for each place, so that each fold has a stretch of equally many."""
    in_order = np.unique(places)
    folds = np.sort(np.arange(len(in_order)) % N_FOLDS)
    return places.map(dict(zip(in_order, folds, strict=True)))
