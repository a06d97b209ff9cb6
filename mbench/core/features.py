"""What is asked of a model, and what comes back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, PositiveInt, field_validator

if TYPE_CHECKING:
    import xarray as xr

Pooling = Literal["mean", "first", "last"]
Precision = Literal["auto", "fp32", "bf16"]
Context = Literal["auto", "passage", "none"] | PositiveInt


class Extraction(BaseModel, frozen=True):
    """How activations are to be taken.

    Attributes:
        pooling: From a text's tokens to one vector: "mean", "first" or "last".
        layers: The names of the layers wanted, or None for all. "last" names the last one.
        precision: "auto", "fp32" or "bf16".
        device: "auto", or a torch device such as "cpu" or "cuda:1".
        context: None for texts that stand alone. Else each text is a window that ends in a word or
            sentence, and this is "auto", "passage" or the number of words that the user asked for.
    """

    pooling: Pooling = "mean"
    layers: tuple[str, ...] | None = None
    precision: Precision = "auto"
    device: str = "auto"
    context: Context | None = None

    @field_validator("layers", mode="before")
    @classmethod
    def _layer_names(cls, layers: Any) -> Any:
        if layers is None:
            return None
        items = layers.split(",") if isinstance(layers, str) else layers
        names = {str(item).strip() for item in (items if hasattr(items, "__iter__") else [items])}
        if not names or "" in names:
            raise ValueError("name one or more layers, such as 4,8")
        return tuple(sorted(names))


@dataclass(frozen=True)
class Features:
    """What was read from a model, with what the result should say about it.

    Attributes:
        assembly: Activations (layer, presentation, neuroid), or predictions (presentation).
        notes: Sentences for the user, such as how many texts were cut.
        precision: The precision that was really used, such as "bf16".
        device: The device that was really used.
        n_parameters: The size of the network that ran.
    """

    assembly: xr.DataArray
    notes: Sequence[str] = ()
    precision: str | None = None
    device: str | None = None
    n_parameters: int | None = None

    @classmethod
    def of(cls, returned: Any) -> Features:
        """From what a model returned, which may be the assembly alone."""
        return returned if isinstance(returned, Features) else cls(returned)
