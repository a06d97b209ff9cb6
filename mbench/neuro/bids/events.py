"""A run's trials: when each text was shown."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from mbench.core.errors import MbenchError, listing, suggestion
from mbench.core.questions import AmbiguityError
from mbench.data.columns import PASSAGE_COLUMNS, TEXT_COLUMNS, WORD_COLUMNS, column_key, present
from mbench.data.numbers import is_missing, to_numbers
from mbench.data.tables import named_columns, read_table
from mbench.data.text_column import find_text
from mbench.neuro.bids.runs import Run
from mbench.neuro.bids.settings import Settings

NO_TEXT = "event(s) have no text and are not trials"
REPEATED = "repeated row(s) count once"
INSTANT = "trial(s) have no duration and count as instants"
OUTSIDE = "trial(s) are left out, their response lying outside the run"


class Events:
    """Reads the runs' tables, and counts the rows that a rule applied to."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._counts = settings, dict[str, Counter[str]]()
        self._texts = [settings.text] if settings.text else [*TEXT_COLUMNS, *WORD_COLUMNS[:1]]
        self._stimuli = settings.stimuli and self._table(settings.stimuli, self._texts)
        self._types: set[str] = set()

    def words_of(self, run: Run) -> pd.DataFrame:
        """The events as they are: word, onset and duration."""
        table, text, path = self._with_texts(run)
        timing = named_columns(table, ["onset", "duration"], path)
        times = to_numbers(timing, path, self._settings.decimal)
        words = pd.DataFrame(times, table.index, ["onset", "duration"]).assign(word=table[text])
        _refuse_milliseconds(words["onset"], run, path)
        return words

    def of(self, run: Run) -> pd.DataFrame:
        """In time order: onset, duration, stimulus, any passage, and whether it is a `trial`."""
        table, text, path = self._with_texts(run)
        table = self._without(table, is_missing(table[text]), NO_TEXT, run)
        self._refuse_mixed_types(table, text, path)
        timing = named_columns(table, ["onset", "duration"], path)
        onsets, durations = to_numbers(timing, path, self._settings.decimal).T
        if (wrong := ~np.isfinite(onsets) | (durations < 0) | np.isinf(durations)).any():
            raise MbenchError(
                f"{path}, line {table.index[wrong.argmax()]}: a trial needs an onset, and a "
                "duration of 0 or more, in seconds."
            )
        trials = pd.DataFrame(
            {"onset": onsets, "duration": np.nan_to_num(durations), "stimulus": table[text]},
            table.index,
        ).assign(**self._passage(table, path))
        trials = self._without(trials, trials.duplicated(), REPEATED, run)
        if (clash := trials["onset"].duplicated(keep=False)).any():
            raise MbenchError(
                f"{path}, lines {listing(trials.index[clash])}: different trials have one onset. "
                "Correct them, or choose among the events with --trial-types."
            )
        self._count(INSTANT, run, trials["duration"] == 0)
        start = trials["onset"] + self._settings.lag
        fits = (start >= run.times[0] - 1e-6) & (start + trials["duration"] <= run.times[-1] + 1e-6)
        self._count(OUTSIDE, run, ~fits)
        _refuse_milliseconds(trials["onset"], run, path)
        return trials.assign(trial=fits).sort_values("onset")

    def notes(self) -> list[str]:
        asked = self._settings.trial_types or ()
        if name := next((n for n in asked if n.casefold() not in self._types), ""):
            raise MbenchError(f"No event has the type {name!r}. {suggestion(name, self._types)}")
        return [
            f"{runs.total():,} {rule}: in {listing(runs, 3)}."
            for rule, runs in self._counts.items()
        ]

    def _with_texts(self, run: Run) -> tuple[pd.DataFrame, str, Path]:
        """The run's events of the wanted types, the column of their texts, and their file."""
        if (path := run.events) is None:
            raise MbenchError(
                f"{run.name} has no events table in the BIDS folder. Add it, or choose --subjects."
            )
        table = self._of_wanted_types(self._table(path, ["onset"]), path)
        if self._stimuli is not None:
            table = self._joined(table, self._stimuli, path)
        return table, self._text_column(table, path), path

    def _table(self, path: Path, key_columns: list[str]) -> pd.DataFrame:
        hint = "Name the text column with --text." if key_columns is self._texts else ""
        table = read_table(path, key_columns, self._settings.encoding, hint)
        table = table.rename(columns=column_key).drop(columns="", errors="ignore")
        if table.columns.has_duplicates:
            twice = listing(table.columns[table.columns.duplicated()])
            raise MbenchError(f"{path} has several columns named {twice}. Rename them.")
        return table

    def _of_wanted_types(self, table: pd.DataFrame, path: Path) -> pd.DataFrame:
        if not self._settings.trial_types:
            return table
        types = named_columns(table, ["trial_type"], path)["trial_type"].str.casefold()
        self._types.update(types)
        return table[types.isin([name.casefold() for name in self._settings.trial_types])]

    def _refuse_mixed_types(self, table: pd.DataFrame, text: str, path: Path) -> None:
        """A response or a probe that carries its sentence is no second reading of it."""
        if self._settings.trial_types or "trial_type" not in table:
            return
        if (table.groupby(text)["trial_type"].nunique() > 1).mean() > 0.5:
            raise MbenchError(
                f"{path} has each text under several types of event: "
                f"{listing(table['trial_type'].unique())}. Name the trials' with --trial-types."
            )

    def _joined(self, table: pd.DataFrame, stimuli: pd.DataFrame, path: Path) -> pd.DataFrame:
        origin, shared = self._settings.stimuli, [name for name in stimuli if name in table]
        keys = [
            column_key(name) for name in self._settings.on or set(shared) - {"onset", "duration"}
        ]
        if not keys or not set(keys) <= set(shared):
            raise MbenchError(
                f"{origin} and {path} need a column in common to join on; they share "
                f"{listing(shared) or 'none'}. Name it with --on."
            )
        stimuli, keys = stimuli.drop_duplicates(), sorted(keys)
        # pandas writes 71 as 71.0 in a column that has gaps.
        index, wanted = (
            pd.MultiIndex.from_frame(one[keys].replace(r"^(\d+)[.,]0$", r"\1", regex=True))
            for one in (stimuli, table)
        )
        if index.has_duplicates:
            raise MbenchError(
                f"{origin}, line {stimuli.index[index.duplicated()][0]}: its {' and '.join(keys)} "
                "came before. Each text needs its own; --on takes several columns."
            )
        rows = index.get_indexer(wanted)
        if (unknown := (rows < 0) & ~np.any([is_missing(table[k]) for k in keys], axis=0)).any():
            raise MbenchError(
                f"{path}, line {table.index[unknown][0]}: {origin} has no row with "
                f"{' and '.join(keys)} {listing(map(repr, wanted[unknown][0]))}. Add it, or choose "
                "among the events with --trial-types."
            )
        own = stimuli.drop(columns=[*keys, "onset", "duration"], errors="ignore")
        found = own.reset_index(drop=True).reindex(rows, fill_value="").set_axis(table.index)
        # The table's text stands in for any column of the events that has a text's name.
        return table.drop(columns=[*own, *map(column_key, self._texts)], errors="ignore").join(
            found
        )

    def _text_column(self, table: pd.DataFrame, path: Path) -> str:
        is_wanted = self._settings.sampling == "continuous" or not present(table, TEXT_COLUMNS)
        if is_wanted and not self._settings.text and "word" in table:
            return "word"
        try:
            text, *more = find_text(table, self._settings.text, path, refuse_codes=True)
        except AmbiguityError as error:
            error.cause += " Name the text with --text, or join a table of texts with --stimuli."
            raise
        if more:
            raise MbenchError(f"{path}: name one column as the text, with --text.")
        return text

    def _passage(self, table: pd.DataFrame, path: Path) -> dict[str, pd.Series]:
        asked = self._settings.passage
        found = present(table, [asked] if asked else ["group", *PASSAGE_COLUMNS])
        if (asked or "").lower() == "none" or not (asked or found):
            return {}
        if not found:
            raise MbenchError(f"{path} has no column {asked!r}. {suggestion(asked or '', table)}")
        # A text outside any passage stands alone.
        return {"passage": table[found[0]].mask(is_missing(table[found[0]]))}

    def _without(
        self, table: pd.DataFrame, rows: pd.Series | np.ndarray, rule: str, run: Run
    ) -> pd.DataFrame:
        self._count(rule, run, rows)
        return table[~rows]

    def _count(self, rule: str, run: Run, rows: pd.Series | np.ndarray) -> None:
        if rows.any():
            self._counts.setdefault(rule, Counter())[run.name] = int(rows.sum())


def _refuse_milliseconds(onsets: pd.Series, run: Run, path: Path) -> None:
    end = run.times[-1]
    if len(onsets) > 2 and onsets.max() > 50 * end > 0 and (onsets > end).mean() > 0.5:
        raise MbenchError(
            f"{path} has onsets up to {onsets.max():g}, but the run lasts {end:g} s. Give them in "
            "seconds from the first volume."
        )
