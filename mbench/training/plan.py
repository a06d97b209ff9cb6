"""A training run, fully specified. Making one needs no torch."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from mbench.core.contracts import Benchmark, Model, Precision
from mbench.core.recipes import Recipe, ResourceSettings, RunSettings, StageSettings
from mbench.store.digests import digest, file_digest
from mbench.store.paths import home_dir
from mbench.store.trained import TrainedModel, TunedName, find_model


class PlannedStage(NamedTuple):
    benchmarks: Sequence[tuple[Benchmark, float]]
    settings: StageSettings


@dataclass(frozen=True)
class TrainingPlan:
    base: Model
    recipe: Recipe
    stages: Sequence[PlannedStage]
    settings: RunSettings
    resources: ResourceSettings
    precision: Precision = "auto"
    device: str = "auto"
    name: str | None = None
    tagged: bool = False  # leave the plain name to another run

    @property
    def working_precision(self) -> Precision:
        is_paper = (self.settings.preset, self.precision) == ("paper", "auto")
        return "fp32" if is_paper else self.precision

    @property
    def option_sets(self) -> Iterator[BaseModel]:
        """Every set of options that shapes the result."""
        yield from (self.base.options, self.recipe.options, self.settings)
        for stage in self.stages:
            yield stage.settings
            yield from (benchmark.options for benchmark, _ in stage.benchmarks)

    @cached_property
    def options(self) -> dict[str, Any]:
        return {k: v for options in self.option_sets for k, v in _portable(options).items()}

    @property
    def chosen(self) -> dict[str, Any]:
        changed = (options.model_dump(exclude_defaults=True) for options in self.option_sets)
        return {k: v.name if isinstance(v, Path) else v for own in changed for k, v in own.items()}

    @cached_property
    def stage_records(self) -> list[list[dict[str, Any]]]:
        """For each stage, its benchmarks. This fetches their files."""
        return [
            [
                {
                    "name": benchmark.name,
                    "version": benchmark.version,
                    "weight": weight,
                    "options": _portable(benchmark.options),
                    "data": benchmark.digests(),
                }
                for benchmark, weight in stage.benchmarks
            ]
            for stage in self.stages
        ]

    @cached_property
    def has_fingerprints(self) -> bool:
        """Whether the model and all the data have fingerprints."""
        data = [part["data"] for stage in self.stage_records for part in stage]
        return None not in [*data, self.base.fingerprint()]

    @cached_property
    def identity(self) -> str:
        """Equal for runs that give the same model."""
        if not self.has_fingerprints:
            return uuid.uuid4().hex
        settings = [_portable(options) for options in self.option_sets]
        inputs = self.base.fingerprint(), self.stage_records
        return digest(inputs, settings, self.precision, self.plain_name)

    def stored(self) -> TrainedModel | None:
        """The model that this very plan has given before."""
        found = filter(None, map(find_model, [self.plain_name, *self.names]))
        return next((model for model in found if model.record.identity == self.identity), None)

    @property
    def tag(self) -> str:
        return f"seed{self.settings.seed}-{self.identity[:6]}"

    @property
    def plain_name(self) -> str:
        return self.name or str(TunedName(self.base.canonical_name(), self.recipe.name))

    @property
    def names(self) -> list[str]:
        """The names that the model may take, in order of preference."""
        with_tag = f"{self.plain_name}@{self.tag}"
        return (
            [self.name] if self.name else [with_tag] if self.tagged else [self.plain_name, with_tag]
        )

    @property
    def work_folder(self) -> Path:
        return home_dir() / "training" / self.identity[:32]


def _portable(options: BaseModel) -> dict[str, Any]:
    """Options as JSON, with a file known by its content and not by where it lies."""
    paths = {key: value.expanduser() for key, value in options if isinstance(value, Path)}
    files = {key: f"sha256:{file_digest(path)}" for key, path in paths.items()}
    return options.model_dump(mode="json") | files
