"""Each tested stimulus with its conditions, fold, and observed and predicted values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import as_strings, presentations_of
from mbench.core.errors import MbenchError
from mbench.core.limits import within_limit
from mbench.core.outcome import Outcome
from mbench.data.splitting import SplitTarget
from mbench.scoring.jobs import Job
from mbench.scoring.summary import Summary

MAX_ROWS_UNASKED = 250_000
FIRST = ["stimulus_id", "stimulus"]
OWN = {"model", "benchmark", "simulated", "layer", "target", "observed", "predicted"}


@dataclass(frozen=True)
class Predicted:
    """The test rows of each split in turn."""

    split: SplitTarget
    rows: np.ndarray
    values: np.ndarray  # (row) or (row, target)
    columns: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, outcome: Outcome, summary: Summary, split: SplitTarget) -> Self | None:
        """Each fold's are from the layer that it chose, or else from the last one scored."""
        if outcome.predictions is None:
            return None
        folds = np.repeat(range(len(split.splits)), [len(own.test) for own in split.splits])
        if outcome.predictions.shape[:2] != (len(summary.layers), len(folds)):
            raise MbenchError("A metric's predictions must have each layer and each test row.")
        has_picks = summary.picked_score is not None and len(summary.scored) > 1
        layers = np.array(summary.picks if has_picks else summary.scored[-1:] * len(folds))[folds]
        places = pd.Index(summary.layers).get_indexer(layers)
        rows = np.concatenate([own.test for own in split.splits])
        values = outcome.predictions.values[places, np.arange(len(rows))]
        return cls(split, rows, values, {"fold": folds, "layer": layers})

    @property
    def size(self) -> int:
        return len(self.rows) * self.split.target.sizes.get("neuroid", 1)

    def assembly(self) -> xr.DataArray:
        """One value a stimulus, as a metric that takes predictions is given them."""
        along = {
            "stimulus_id": self.split.target["stimulus_id"].values[self.rows],
            "fold": self.columns["fold"],
        }
        coords = {name: ("presentation", values) for name, values in along.items()}
        return xr.DataArray(self.values, coords, "presentation").expand_dims(layer=["predicted"])

    def table(self) -> pd.DataFrame:
        tested = self.split.target.isel(presentation=self.rows)
        about = presentations_of(tested).drop(columns="unit")
        about = about.rename(columns=lambda name: f"{name} (column)" if name in OWN else str(name))
        for name in about.select_dtypes(object, exclude=str):
            about[name] = as_strings(about[name])
        about = about[[*FIRST, *about.columns.drop(FIRST)]].assign(**self.columns)
        if "neuroid" not in tested.dims:
            return about.assign(observed=tested.values, predicted=self.values)
        predicted = np.broadcast_to(self.values.reshape(len(tested), -1), tested.shape)
        ids = tested["neuroid_id"].values
        if len(ids) > 1:  # each text would be held once for each target
            about = about.astype(dict.fromkeys(about.select_dtypes(str), "category"))
        return about.take(np.arange(len(about)).repeat(len(ids))).assign(
            target=pd.Categorical.from_codes(np.tile(range(len(ids)), len(about)), ids),
            observed=tested.values.ravel(),
            predicted=predicted.ravel(),
        )


def table_of(predicted: Sequence[Predicted], job: Job) -> pd.DataFrame | None:
    """None if there are none, or very many that were not asked for."""
    n_rows = sum(part.size for part in predicted)
    if job.needs_predictions and not n_rows:
        raise MbenchError(
            f"{job.metric.name} kept no predictions. Either it makes none, or they are too many: "
            "then score fewer --layers or targets."
        )
    if not (job.needs_predictions or 0 < n_rows <= MAX_ROWS_UNASKED):
        return None
    within_limit("rows", n_rows, "The table of predictions", "Score fewer targets.")
    table = pd.concat([part.table() for part in predicted], ignore_index=True)
    return table if job.is_fitted else table.drop(columns="layer")
