"""A table as a benchmark: of responses, or of labels if that is what it holds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from mbench.core.contracts import Benchmark, Dataset, TargetKind
from mbench.core.digests import code_digest, digest, file_digest, remembered
from mbench.core.errors import MbenchError
from mbench.plugins.benchmarks.own_data.options import TableOptions

if TYPE_CHECKING:
    import pandas as pd

    from mbench.plugins.benchmarks.own_data.columns import Columns

ROWS_THAT_TELL = 1000


class Table(Benchmark):
    Options = TableOptions

    def __init__(self, data: Path | pd.DataFrame) -> None:
        self._data = data

    def configured(self, given: Mapping[str, Any]) -> Self:
        table = super().configured(given)
        table.kind = table._find_kind()
        if table.kind == "labels":
            table.default_metric = "accuracy"
        else:  # the option is then meant for another benchmark in the run
            table.options.train = None
        return table

    def sources(self) -> list[Path] | None:
        if not isinstance(self._data, Path):
            return None
        return [self._data, self._train] if self._train else [self._data]

    def load(self) -> Dataset:
        from mbench.plugins.benchmarks.own_data.labels import from_labels
        from mbench.plugins.benchmarks.own_data.responses import from_responses

        columns = self._columns(self._data)
        if columns.kind != self.kind:
            raise MbenchError(
                f"The first rows of {columns.origin} hold {self.kind}, unlike the rest. "
                "Say which is meant, with --option label=COLUMN or targets=A,B."
            )
        if self.kind == "responses":
            return replace(from_responses(columns), level=self.options.level)
        return from_labels(columns, self._columns(self._train) if self._train else None)

    @property
    def _train(self) -> Path | None:
        return self.options.train.expanduser() if self.options.train and self.with_train else None

    def _find_kind(self) -> TargetKind:
        """Remembered, so that a stored result needs no reading of the table."""

        def kind() -> TargetKind:
            return self._columns(self._data, ROWS_THAT_TELL).kind

        if not isinstance(self._data, Path) or not (code := code_digest(__name__)):
            return kind()
        key = digest(file_digest(self._data), self._data.suffix, self.options.model_dump(), code)
        return cast(TargetKind, remembered(key, "responses|labels", kind))

    def _columns(self, data: Path | pd.DataFrame, first_rows: int | None = None) -> Columns:
        from mbench.core.tables import read_table
        from mbench.plugins.benchmarks.own_data.columns import Columns

        if isinstance(data, Path):
            hint, options = "Name the text column with --option text=COLUMN.", self.options
            table = read_table(data, options.text_columns, options.encoding, hint, first_rows)
            return Columns(table, options, data)
        named_levels = [name for name in data.index.names if name and name not in data.columns]
        table = data.reset_index(named_levels).dropna(how="all").rename(columns=str)
        return Columns(table.reset_index(drop=True)[:first_rows], self.options, "The DataFrame")
