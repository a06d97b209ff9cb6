"""Activations or answers that were computed elsewhere, standing in for their model."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from mbench.core.errors import MbenchError
from mbench.core.features import Extraction, Features
from mbench.core.model import Model
from mbench.data.formats import NETCDF, TABLES
from mbench.store.digests import file_digest

if TYPE_CHECKING:
    import xarray as xr

SUFFIXES = (*NETCDF, *TABLES, ".npz", ".npy")


class Precomputed(Model):
    class Options(BaseModel):
        answers: str | None = Field(None, description="The column that holds the answers")
        extremes: Literal["keep"] | None = Field(None, description="Answers that look like codes")

    has_answers = True

    def __init__(self, data: Path | xr.DataArray) -> None:
        self._data, self.name = data, "live:DataArray"

    def canonical_name(self) -> str:
        return str(self._data.resolve()) if isinstance(self._data, Path) else self.name

    @cached_property
    def _digest(self) -> str | None:
        return file_digest(self._data) if isinstance(self._data, Path) else None

    def fingerprint(self) -> str | None:
        return self._digest

    def cache_key(self) -> None:
        return None

    def activations(self, stimuli: xr.DataArray, extraction: Extraction) -> Features:
        from mbench.core.assemblies import make_activations
        from mbench.plugins.models.activation_files import read_activations, rows_for

        stored = read_activations(self._data)
        own = stimuli.assign_coords(stimulus=stimuli["part"]) if extraction.context else stimuli
        rows, key = rows_for(stored, own, self._unchanged_name(), "activations")
        note = f"Precomputed activations, matched by {key}. What their model saw is unknown."
        assembly = make_activations(stored.values[:, rows], stimuli, stored["layer"].values)
        return Features(assembly, [note, *str(stored.attrs.get("mbench_notes", "")).splitlines()])

    def predictions(self, stimuli: xr.DataArray, task: str, extraction: Extraction) -> Features:
        from mbench.plugins.models.activation_files import rows_for
        from mbench.plugins.models.answer_files import read_answers, refuse_codes

        codes, answers, origin = read_answers(self._data, self.options.answers)
        rows, key = rows_for(codes, stimuli, self._unchanged_name(), "answers")
        note = f"Answers from {origin}, matched by {key}. How they were asked for is unknown."
        given = answers[codes.values[0, rows, 0]]
        if not self.options.extremes:
            refuse_codes(given, self.name)
        return Features(stimuli.copy(data=given), [note])

    def _unchanged_name(self) -> str:
        if isinstance(self._data, Path) and file_digest(self._data) != self._digest:
            raise MbenchError(f"{self.name} changed meanwhile. Run this again.")
        return self.name
