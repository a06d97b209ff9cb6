"""Results' predictions as one CSV file."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mbench.core.errors import MbenchError
from mbench.core.result import Score
from mbench.store.files import as_cell, atomic_file, refuse_to_overwrite

HEADER = b"model,benchmark,simulated,stimulus_id,stimulus,"


class PredictionsFile:
    """It is checked at once, so that a wrong path does not show only after the work."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self._path = Path(path).expanduser() if path else None
        if self._path:
            if self._path.suffix.lower() != ".csv":
                raise MbenchError(f"Predictions are written as CSV, so {path} must end in .csv.")
            refuse_to_overwrite(self._path, lambda held: held.startswith(HEADER))

    def written(self, results: Iterable[Score]) -> Iterator[Score]:
        """Pass the results on, and write the file after the last."""
        done = []
        for result in results:
            done.append(result)
            yield result
        if self._path:
            _write(done, self._path)


def _write(results: list[Score], path: Path) -> None:
    import pandas as pd

    tables = []
    for result in results:
        tables.append(table := result.predictions)
        for place, name in enumerate(["model", "benchmark", "simulated"]):
            table.insert(place, name, getattr(result, name))
    table = pd.concat(tables, ignore_index=True)
    for name in table.select_dtypes([object, str, "category"]):
        table[name] = table[name].map(as_cell, na_action="ignore")
    with atomic_file(path) as file:
        table.rename(columns=as_cell).to_csv(file, index=False)
