"""What a model, a benchmark and a metric must do. Only assemblies pass between them."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import pluggy
from pydantic import BaseModel, Field, field_validator

from mbench.core.errors import MbenchError
from mbench.core.needs import Cost, Download, TextLengths, Workload
from mbench.core.options import parse_options
from mbench.data.leakage import Seen
from mbench.data.sources import Source, source_digests

if TYPE_CHECKING:
    import xarray as xr

    from mbench.core.protocols import Protocol, Split
    from mbench.core.training import Trainable
    from mbench.stats.estimates import Sampled
    from mbench.store.trained import TrainingRecord

hookimpl = pluggy.HookimplMarker("mbench")

TargetKind = Literal["responses", "labels"]
Level = Literal["group", "subject"]
Pooling = Literal["mean", "first", "last"]
Precision = Literal["auto", "fp32", "bf16"]


class NoOptions(BaseModel):
    pass


class Plugin:
    """Cheap to create: data and weights are read only when they are needed."""

    name: str = ""
    Options: type[BaseModel] = NoOptions

    @cached_property
    def options(self) -> Any:
        return parse_options(self.Options, {})

    def configured(self, given: Mapping[str, Any]) -> Self:
        """A copy with those of the `given` options that this plugin declares."""
        plugin = copy.copy(self)
        earlier = self.options.model_dump() if "options" in vars(self) else {}
        plugin.options = parse_options(self.Options, earlier | dict(given))
        return plugin


class Extraction(BaseModel, frozen=True):
    """How activations are to be taken.

    `layers` is None for all, and "last" names the last one. `fresh` rules out cached values.
    """

    pooling: Pooling = "mean"
    layers: tuple[str, ...] | None = None
    precision: Precision = "auto"
    device: str = "auto"
    fresh: bool = Field(default=False, exclude=True)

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


class Model(Plugin, ABC):
    has_tokens: bool = True  # False if pooling and layers mean nothing to it
    needs_all_texts: bool = False  # if its features depend on which texts come together

    @abstractmethod
    def activations(self, stimuli: xr.DataArray, extraction: Extraction) -> xr.DataArray:
        """An assembly of (layer, presentation, neuroid) with the ids of `stimuli`.

        It may hold more layers than were asked for. Its attributes `notes` (sentences for the
        user), `precision` and `device` go into the result.
        """

    def fingerprint(self) -> str | None:
        """A digest of whatever determines the activations. Without one, nothing is reused."""
        return None

    def provenance(self) -> dict[str, Any]:
        return {}

    def missing(self) -> Sequence[Download]:
        """What must be downloaded before the model can run. This downloads no weights."""
        return ()

    def cost(self, work: Workload) -> Cost | None:
        """An estimate of the memory and time of `work`, if there is one. It needs no weights."""
        return None

    def release(self) -> None:
        """Free the memory that the weights take. They may be needed again."""

    def answers(self, task: str) -> bool:
        """Whether the model has a head of its own for a benchmark's `task`."""
        return False

    def predictions(self, stimuli: xr.DataArray, task: str, extraction: Extraction) -> xr.DataArray:
        """That head's label for each of `stimuli`, with attributes as for activations."""
        raise NotImplementedError

    def trainable(self, device: str, precision: Precision) -> Trainable:
        """A new copy of the network, for fine-tuning."""
        raise MbenchError(f"The model {self.name} cannot be trained.")

    def exists(self) -> bool:
        """False for a name that only looks like a model's. This downloads no weights."""
        return True

    def canonical_name(self) -> str:
        """The name that means this model from any working directory."""
        return self.name

    def trainings(self) -> list[TrainingRecord]:
        """The records of the fine-tuning that made this model."""
        return []

    def seen(self) -> Seen:
        """What the model or its parents were tuned on. It is never scored on that."""
        return Seen()

    def halves(self) -> Sequence[Model]:
        """The models to score: this one, and its twin if it was cross-fitted."""
        return [self]


@dataclass(frozen=True)
class Dataset:
    """A benchmark's data.

    Without a `train` split, `target` is cross-validated: in its own folds if it has the coordinate
    `fold`, and else with its groups dealt to folds.
    """

    target: xr.DataArray
    train: xr.DataArray | None = None
    level: Level = "group"
    simulated: bool = False
    notes: Sequence[str] = ()
    offsets: Sequence[str] = ("subject",)  # coordinates whose own levels are no part of the effect
    inferred: Mapping[str, str] = field(default_factory=dict)  # options that the data decided


class Benchmark(Plugin, ABC):
    kind: TargetKind = "responses"
    default_metric: str = "ridge-pearson"
    version: int = 1
    citation: str = ""
    family: str | None = None  # shared by benchmarks that have the same groups, or the same labels
    control_region: str | None = None  # the benchmark on which tuning should change nothing
    with_train: bool = True  # False when a head answers, and no training split need be read

    def controls(self) -> Sequence[str]:
        """The names of the models that every score is held against."""
        return ("length", "tf-idf") if self.kind == "responses" else ()

    def canonical_name(self) -> str:
        """The name that means this benchmark from any working directory."""
        path = Path(self.name).expanduser()
        return str(path.resolve()) if path.is_file() else self.name

    @property
    def task(self) -> str:
        """The name of the head that is trained for this benchmark."""
        return self.family if self.family and self.kind == "labels" else self.name

    @abstractmethod
    def load(self) -> Dataset: ...

    def sources(self) -> Sequence[Source | Path] | None:
        """Every file outside the plugin's package that `load` reads. If None, nothing is reused."""
        return None

    def text_lengths(self) -> TextLengths | None:
        """For estimates of time. Override it to answer before the data are downloaded."""
        sources = self.sources()
        if sources is None or any(isinstance(s, Source) and not s.locate() for s in sources):
            return None  # loading might download
        dataset = self.load()
        splits = (split for split in (dataset.target, dataset.train) if split is not None)
        return TextLengths(*([*map(len, set(s["stimulus"].values.flat))] for s in splits))

    def digests(self) -> dict[str, str] | None:
        """The digest of each source file, fetching those that are missing."""
        sources = self.sources()
        return None if sources is None else source_digests(sources)


class Metric(Plugin, ABC):
    needs: TargetKind = "responses"
    meaning: str = ""  # a sentence on what its scores show, printed with each
    default_layers: tuple[str, ...] | None = None
    min_test_stimuli: int = 1
    min_features: int = 1  # a control with fewer is not used
    bounds: tuple[float, float] = (-float("inf"), float("inf"))
    has_ceiling: bool = False  # whether the subjects' split-half ceiling bounds this metric
    takes_predictions: bool = False  # if so, `source` may be a head's (layer, presentation) labels

    def usable(
        self, target: xr.DataArray, splits: Sequence[Split]
    ) -> tuple[xr.DataArray, list[str]]:
        """The part of `target` that can be scored, with notes on the rest.

        It may leave out targets or stimuli. This runs before the model loads, so it is also the
        place to refuse a target.
        """
        return target, []

    @abstractmethod
    def evaluate(
        self,
        source: xr.DataArray,
        target: xr.DataArray,
        splits: Sequence[Split],
        protocol: Protocol,
    ) -> xr.Dataset:
        """A variable `score` of (layer, fold) or (layer, fold, neuroid), and any others.

        The rows of `source` and `target` are already aligned by id. The attribute `notes` goes
        into the result.
        """

    def evaluate_with_controls(
        self,
        source: xr.DataArray,
        controls: Sequence[xr.DataArray],
        target: xr.DataArray,
        splits: Sequence[Split],
        protocol: Protocol,
    ) -> list[xr.Dataset]:
        """The source's outcome, then each control's."""
        return [self.evaluate(one, target, splits, protocol) for one in (source, *controls)]

    def chance(
        self, target: xr.DataArray, splits: Sequence[Split], protocol: Protocol
    ) -> xr.Dataset | None:
        """The outcome of guessing, if that is not a score of 0."""
        return None

    def interval(self, sampled: Sampled) -> tuple[float, float]:
        low, high = sampled.interval()
        return max(low, self.bounds[0]), min(high, self.bounds[1])
