"""Rows in time. Neighbours share noise, so folds are contiguous and drift is removed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mbench.core.questions import Reading
from mbench.data.folds import linked
from mbench.data.grouping import Order, are_running_words, fillers, in_gaps, stretches
from mbench.data.splitters import N_FOLDS
from mbench.data.stories.stretches import BLOCK, DRIFT, GAP, remove_cosines
from mbench.data.user_data import names
from mbench.data.user_data.column import Column
from mbench.data.user_data.columns import Columns
from mbench.data.user_data.likeness import Windows
from mbench.data.user_data.options import ROWS, is_none
from mbench.stats.estimates import MIN_UNITS

USUAL_STEP = 2.0  # seconds from row to row, where nothing gives them
MIN_STEP, MAX_STEP = 0.05, 60  # below, the unit is unknown; beyond, it is the millisecond
MIN_SERIES = 10  # rows; a shorter one is a passage, in which drift cannot be told from effect
MIN_IN_A_FOLD = 3
MAX_PARTED = 0.2  # of the rows, lost unasked to groups that are scattered in time
NOT_IN_TIME = Reading("take neighbouring rows as independent", {"time": "none"})


@dataclass(frozen=True)
class Timeline:
    name: str
    trials: pd.DataFrame  # subject, run, onset, duration and stimulus, in time order by run
    gap: float
    fillers: Sequence[object] = ()  # texts that recur, and have no one place

    @property
    def series(self) -> pd.Series:
        return self.trials["run"].sort_index()

    @property
    def is_long(self) -> bool:
        return self.series.value_counts().median() >= MIN_SERIES

    def folds(self, groups: pd.Series, columns: Columns) -> tuple[pd.DataFrame, str]:
        """The `group` and `fold` of each row that is kept, and a sentence on them."""
        trials = self.trials[~self.trials["stimulus"].isin(self.fillers)]
        order, groups = Order(trials), groups[trials.index]
        wholes = pd.Series(linked(groups, order.texts), trials.index)
        places = pd.Series(order.places(), trials.index)
        stories = pd.Series(linked(wholes, trials["run"]), trials.index)
        stories = trials.index.to_series().groupby(stories).transform("min")
        if stories.nunique() >= N_FOLDS and stories.value_counts(normalize=True).max() < 1 / 3:
            folds, how = stretches(stories), "whole runs"
            if stories.nunique() >= MIN_UNITS:
                return pd.DataFrame({"group": stories, "fold": folds}), how
            kept = np.ones(len(trials), bool)
        else:
            folds, kept = _cut(places, wholes)
            if kept.mean() < 1 - MAX_PARTED and not columns.options.time:
                raise columns.ask(
                    "the rows are in time, but texts that belong together lie far apart. Folds can "
                    f"respect both only by leaving out {1 - kept.mean():.0%} of the rows.",
                    [Reading("leave those out", {"time": self.name}), NOT_IN_TIME],
                )
            gaps = sorted({self.gap, max(self.gap / 2, GAP), GAP}, reverse=True)
            kept &= ~in_gaps(order, folds.to_numpy(), gaps)[0]
            how = "contiguous stretches with gaps between them"
        sizes = pd.Series(order.texts[kept]).groupby(folds.values[kept]).nunique()
        if len(sizes) < N_FOLDS or sizes.min() < MIN_IN_A_FOLD:
            cause = "the rows are in time, but too few for contiguous folds with gaps."
            raise columns.ask(cause, [NOT_IN_TIME])
        folds, places = folds[kept], places[kept].groupby(wholes).transform("min")
        span = places.groupby(folds).transform("nunique") * _step(trials)
        n_blocks = (span // max(BLOCK, self.gap)).clip(2, 20)
        block = np.ceil(places.groupby(folds).rank("dense", pct=True) * n_blocks).astype(int)
        return pd.DataFrame({"group": 100 * folds + block, "fold": folds}), how

    def without_drift(self, values: np.ndarray, folds: pd.Series) -> np.ndarray:
        """Less a mean and slow cosines, in each run and fold apart so that none are linked."""
        values = values.astype(np.result_type(values.dtype, np.float32))
        step, trials = _step(self.trials), self.trials.join(folds, how="inner")
        for _, piece in trials.groupby(["run", "fold"]):
            rows, times = piece.index.to_numpy(), piece["onset"].to_numpy()
            order = max(1, int(2 * (np.ptp(times) + step) * DRIFT))
            remove_cosines(values, rows, times, step, order)
        return values


def find_timeline(
    columns: Columns, texts: np.ndarray, windows: Windows | None, values: np.ndarray
) -> Timeline | None:
    """None unless the rows are in time, in an order that the subjects share."""
    asked = columns.options.time
    if is_none(asked):
        return None
    clocks = [column for column in columns.unused if column.is_clock]
    clocks.sort(key=lambda column: not names.ONSET.fullmatch(column.key))
    if asked:
        clocks = [] if asked == ROWS else [columns[columns.named([asked])[0]]]
    timed = ((clock.name, _by_clock(clock, columns, texts)) for clock in clocks)
    name, trials = next(((name, own) for name, own in timed if own is not None), (ROWS, None))
    if trials is None and asked and asked != ROWS:
        cause = f"{asked} does not give each of a subject's rows a time of its own."
        raise columns.ask(cause, [Reading("go by the order of the rows", {"time": ROWS})])
    if trials is not None and (timeline := _if_shared(name, trials, columns, windows)):
        return timeline
    if windows:  # their order is the story's, whoever saw which
        trials = _trials(columns, texts, 0, USUAL_STEP * windows.place[texts])
        trials = trials.assign(run=windows.story[trials["stimulus"]]).sort_values(["run", "onset"])
        return Timeline(ROWS, trials, _gap(trials, windows))
    if trials is not None:
        return None
    if asked:
        subjects = _trials(columns, texts, 0, 0)["subject"].sort_index()
        trials = _by_clock(Column(ROWS, subjects.groupby(subjects).cumcount()), columns, texts)
        return None if trials is None else _if_shared(ROWS, trials, columns, None)
    _refuse_hidden_order(columns, texts, values)
    return None


def _by_clock(clock: Column, columns: Columns, texts: np.ndarray) -> pd.DataFrame | None:
    """The trials by this column. A new run begins where it starts again, or a column says so."""
    times = pd.Series(clock.times)
    if times.isna().mean() > 0.1 or times.nunique() < 3:
        return None
    subjects = _trials(columns, texts, 0, 0)["subject"].sort_index()
    times = times.groupby(subjects).ffill().bfill()
    runs = [c.labels for c in columns.unused if names.RUN.fullmatch(c.key) and c.n_values > 1]
    runs = [run for run in runs if texts.size / run.groupby([subjects, run]).ngroups >= MIN_SERIES]
    steps = times.groupby(subjects).diff()
    if (steps < 0).sum() < (steps > 0).sum() / 2:
        runs.append((steps < 0).groupby(subjects).cumsum())
    elif times.groupby([subjects, *runs, times], dropna=False).ngroups < 0.9 * len(times):
        # The rows are shuffled, so only a column can tell which times belong to one run.
        shared = (c.labels for c in columns.unused if c is not clock and not c.has_fractions)
        apart = [c for c in shared if times.groupby([subjects, c, times]).ngroups == len(times)]
        runs += sorted(apart, key=pd.Series.nunique)[:1]
    series = times.groupby([subjects, *runs], dropna=False).ngroup()
    trials = _trials(columns, texts, series, times)
    if trials.duplicated(["run", "onset"]).mean() > 0.1 or not (step := _step(trials)) > 0:
        return None
    if not clock.is_numeric:  # written as a time of day
        return trials
    is_count = step < MIN_STEP or (step == 1 and not clock.has_fractions)
    factor = USUAL_STEP / step if is_count else 1e-3 if step > MAX_STEP else 1
    return trials.assign(onset=trials["onset"] * factor)


def _trials(columns: Columns, texts: np.ndarray, series: object, times: object) -> pd.DataFrame:
    subjects = columns.role("subject")
    trials = pd.DataFrame({"stimulus": texts, "onset": times, "duration": 0, "run": series})
    trials["subject"] = "" if subjects is None else subjects
    trials["run"] = trials.groupby(["subject", "run"]).ngroup()
    return trials.sort_values(["run", "onset"], kind="stable")


def _if_shared(
    name: str, trials: pd.DataFrame, columns: Columns, windows: Windows | None
) -> Timeline | None:
    order = Order(trials[~trials["stimulus"].isin(recurring := fillers(trials))])
    spelled = columns.filled(columns.roles["text"])[trials.index]
    if not columns.options.time and are_running_words(trials.assign(stimulus=spelled)):
        raise columns.ask(
            "the rows are the single words of a running text. To read them in context, name the "
            "columns with --option story=COLUMN and --option position=COLUMN.",
            [Reading("score the words out of context", {"time": "none"})],
        )
    if order.is_shared():
        return Timeline(name, trials, _gap(trials, windows), recurring)
    if order.has_fixed_lists():
        raise columns.ask(
            "the subjects have a few fixed orders, and no folds keep neighbours together in all of "
            "them. Score each order as a table of its own, unless neighbours share no noise.",
            [NOT_IN_TIME],
        )
    return None


def _refuse_hidden_order(columns: Columns, texts: np.ndarray, values: np.ndarray) -> None:
    """Ask if the responses drift along a column that may count trials or seconds."""
    for column in columns.unused:
        if not column.is_numeric or column.measure & names.JUDGEMENTS:
            continue
        if not (names.ORDER.fullmatch(column.key) or column.may_be_clock):
            continue
        trials = _by_clock(column, columns, texts)
        if trials is None or not Order(trials).is_shared():
            continue
        if _drifts(values, trials, within_runs=not column.may_be_clock):
            raise columns.ask(
                f"the responses of neighbouring rows are alike, in the order of {column.name}. If "
                "that is the order in time, slow noise would pass for an effect of the texts.",
                [Reading("take the rows as in time", {"time": column.name}), NOT_IN_TIME],
                {column.name: "a time?"},
            )


def _drifts(values: np.ndarray, trials: pd.DataFrame, *, within_runs: bool) -> bool:
    """Whether responses correlate with the next one of their run, by three standard errors."""
    runs = trials["run"].to_numpy()
    own = pd.DataFrame(values[trials.index, :100], dtype=float)
    own -= own.groupby(runs if within_runs else trials["subject"].to_numpy()).transform("mean")
    r = own.corrwith(own.groupby(runs).shift()).mean()
    return bool(r > 3 / np.sqrt(len(own)))


def _gap(trials: pd.DataFrame, windows: Windows | None) -> float:
    reach = min(windows.reach, trials["stimulus"].nunique() // 12) if windows else 0
    return max(GAP, (reach + 0.5) * _step(trials))


def _step(trials: pd.DataFrame) -> float:
    steps = trials.groupby("run")["onset"].diff()
    return float(steps[steps > 0].median())


def _cut(places: pd.Series, wholes: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Each trial's fold, and whether it is kept: a scattered group keeps only one fold's rows."""
    spans = places.groupby(wholes)
    is_compact = spans.transform("max") - spans.transform("min") < 2 * spans.transform("nunique")
    at = places.mask(is_compact, spans.transform("mean"))
    folds = (at * N_FOLDS // (places.max() + 1)).astype(int)
    # Ties between folds go by lot, or the early folds would get nearly all.
    lot = np.random.default_rng(0).random((wholes.max() + 1, N_FOLDS))
    np.add.at(lot, (wholes, folds), 1)
    return folds, folds.to_numpy() == lot.argmax(axis=1)[wholes]
