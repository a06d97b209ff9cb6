"""GPT-3's ratings of the acts in `dillion`, as its authors published them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mbench.core.errors import MbenchError
from mbench.core.features import Extraction, Features
from mbench.core.model import Model
from mbench.plugins.benchmarks.judgements import STUDIES

if TYPE_CHECKING:
    import xarray as xr

(FILE,) = STUDIES["dillion"].files


class Gpt3(Model):
    has_answers, has_tokens = True, False

    def fingerprint(self) -> str | None:
        return FILE.sha256

    def predictions(self, stimuli: xr.DataArray, task: str, extraction: Extraction) -> Features:
        from mbench.plugins.benchmarks.judgements.readers import dillion_table

        if task != "dillion":
            raise MbenchError(f"{self.name} has answers only for the benchmark dillion.")
        ratings = dillion_table(FILE.fetch())["gpt-3"].to_numpy()
        rows = [int(name.rpartition("-")[2]) - 1 for name in stimuli["stimulus_id"].values]
        note = "GPT-3's ratings as Dillion et al. published them, asked with examples of their own."
        return Features(stimuli.copy(data=ratings[rows]), [note])
