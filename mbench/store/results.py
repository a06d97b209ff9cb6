"""The result store. Nothing in it is ever overwritten or deleted."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from mbench.core.errors import NETCDF_FAULTS
from mbench.core.result import Score
from mbench.store.files import atomic_file, file_name, write_netcdf
from mbench.store.paths import home_dir

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

KEY_CHARACTERS = 32
log = logging.getLogger(__name__)


def save(
    score: Score, details: xr.Dataset, predictions: pd.DataFrame | None, key: str | None
) -> Score:
    """Store a result. Its JSON file is written last, and marks it as complete."""
    stem = f"{(key or 'unkeyed')[:KEY_CHARACTERS]}-{time.time_ns()}-{os.urandom(3).hex()}"
    path = _folder(score.model) / f"{stem}.json"
    try:
        write_netcdf(details, path.with_suffix(".nc"))
        if predictions is not None:
            with atomic_file(path.with_suffix(".parquet")) as file:
                predictions.to_parquet(file, compression="zstd")
        with atomic_file(path) as file:
            file.write(f"{score.to_json()}\n".encode())
    finally:
        for part in (path.with_suffix(".nc"), path.with_suffix(".parquet")):
            if part.exists() and not path.exists():
                part.unlink()
    return read(path)


def find(model: str, key: str) -> Score | None:
    """The newest sound result with this key."""
    paths = sorted(_folder(model).glob(f"{key[:KEY_CHARACTERS]}-*.json"), reverse=True)
    return next(filter(None, map(_sound, paths)), None)


def stored_results() -> Iterator[Score]:
    for path in (home_dir() / "results").glob("*/*.json"):
        if result := _sound(path):
            yield result


def _sound(path: Path) -> Score | None:
    try:
        return read(path)
    except OSError, ValidationError:
        log.warning("The stored result %s is damaged, so it is not used.", path)
        return None


def read(path: Path) -> Score:
    details = path.with_suffix(".nc").resolve(strict=True)
    return Score.model_validate_json(path.read_bytes()).with_details(details)


def jackknife_terms(result: Score) -> tuple[Any, Any, Any] | None:
    """A stored result's units, influence and interaction, without the cost of all its details."""
    from netCDF4 import Dataset

    if result.details_file:
        with suppress(*NETCDF_FAULTS), Dataset(result.details_file) as stored:
            stored.set_auto_mask(False)
            pairs = stored["interaction"][:] if "interaction" in stored.variables else None
            return stored["unit"][:], stored["influence"][:], pairs
    return None


def _folder(model: str) -> Path:
    return home_dir() / "results" / file_name(model)
