"""Calling a model's `log_probabilities`, and checking what comes back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from mbench.core.errors import MbenchError
from mbench.core.features import Extraction, Features
from mbench.core.model import Model

ROUNDING = 1e-3


def log_probabilities(
    model: Model, contexts: Sequence[str], continuations: Sequence[str], extraction: Extraction
) -> Features:
    found = Features.of(model.log_probabilities(contexts, continuations, extraction))
    given = found.assembly
    assembly = xr.DataArray([*given] if isinstance(given, Iterator) else given).astype(float)
    if assembly.shape != (len(contexts),):
        raise MbenchError(
            f"{model.name} must return one log-probability for each of the {len(contexts):,} "
            f"pairs, but gave the shape {assembly.shape}."
        )
    if np.isnan(assembly.values).any():
        raise MbenchError(f"{model.name} gave NaN as a log-probability.")
    if (assembly.values > ROUNDING).any():
        raise MbenchError(
            f"{model.name} gave {assembly.values.max():g} as a log-probability, which cannot be "
            "above 0. Return natural logs of probabilities, not logits or probabilities."
        )
    return replace(found, assembly=assembly)
