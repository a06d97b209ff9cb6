"""Data in running text: how the words' features become those of a target's rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

# A target with this coordinate is running text. Its rows are known by their place in a `story`,
# and no longer by their texts, which may be as common as "the".
PLACE = "row_in_story"
SILENCE = "(no word)"  # the text of a sample in which none was heard


def is_running(rows: xr.DataArray) -> bool:
    return PLACE in rows.coords


def parted(windows: xr.DataArray) -> tuple[list[str], list[str]]:
    """What precedes each window's own `part`, and that part with any space before it."""
    pairs = list(zip(windows.values, windows["part"].values, strict=True))
    befores = [text.removesuffix(part).removesuffix(" ") for text, part in pairs]
    return befores, [text[len(own) :] for (text, _), own in zip(pairs, befores, strict=True)]


@dataclass(frozen=True)
class Design:
    """A row's features, as weighted sums of the features of a dataset's `stimuli`.

    `make_time_series` and `make_word_responses` build one.

    Attributes:
        ids: The `stimulus_id` of each row.
        weights: A SciPy sparse array (row, stimulus) for each delay. Their sums stand side by side.
        drift: In cycles a row. Anything slower is removed from the responses before a fit.
    """

    ids: Sequence[str]
    weights: Sequence[Any]
    drift: float = 0

    def features(self, values: np.ndarray, rows: xr.DataArray) -> np.ndarray:
        """From (layer, stimulus, feature) to (layer, row, delay × feature)."""
        import numpy as np

        weights = self.weights_of(rows)
        found = np.empty((len(values), len(rows), len(weights), values.shape[-1]), np.float32)
        for layer, own in zip(found, values, strict=True):
            for delay, matrix in enumerate(weights):
                layer[:, delay] = matrix @ own
        return found.reshape(*found.shape[:2], -1)

    def weights_of(self, rows: xr.DataArray) -> list[Any]:
        import pandas as pd

        places = pd.Index(self.ids).get_indexer(rows["stimulus_id"].values)
        return [matrix[places] for matrix in self.weights]
