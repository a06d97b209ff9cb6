"""A training run, fully specified. Making one needs no torch."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from mbench.core.benchmark import Benchmark
from mbench.core.features import Precision
from mbench.core.model import Model
from mbench.core.options import as_json, of_owners
from mbench.core.recipes import Recipe, ResourceSettings, RunSettings, StageSettings
from mbench.core.records import TrainingRecord
from mbench.data.sources import data_digests
from mbench.store.digests import digest, file_digest
from mbench.store.paths import home_dir
from mbench.store.trained import TrainedModel, TunedName, stored_models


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
    def benchmarks(self) -> list[Benchmark]:
        return [benchmark for stage in self.stages for benchmark, _ in stage.benchmarks]

    @property
    def option_sets(self) -> Iterator[tuple[str, BaseModel]]:
        """Every set of options that shapes the result, with the kind of its owner."""
        yield from [("model", self.base.options), ("recipe", self.recipe.options)]
        yield "training", self.settings
        for stage in self.stages:
            yield "training", stage.settings
            yield from (("benchmark", benchmark.options) for benchmark, _ in stage.benchmarks)

    @cached_property
    def options(self) -> dict[str, Any]:
        return of_owners(self.option_sets, file=_by_content)

    @property
    def chosen(self) -> dict[str, Any]:
        return of_owners(self.option_sets, changed_only=True)

    def agrees_on(self, key: str, record: TrainingRecord) -> bool:
        """An option that a record does not mention was added since, and had its default."""
        if key not in record.options:
            return key not in self.chosen
        theirs, ours = (
            {k: v for k, v in options.items() if k.rpartition(".")[2] == key}
            for options in (record.options, self.options)
        )
        return theirs == ours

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
                    "data": data_digests(benchmark),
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
        return self._identity(None) if self.has_fingerprints else uuid.uuid4().hex

    def stored(self) -> TrainedModel | None:
        """The model that this very plan has given before."""
        for model in stored_models():
            if self.plain_name in {model.name, model.name.rpartition("@")[0]}:
                same = self._identity(model.record) if self.has_fingerprints else self.identity
                if model.record.identity == same:
                    return model
        return None

    def _identity(self, like: TrainingRecord | None) -> str:
        """Without the options that `like` does not mention, as long as they have their defaults."""

        def known(options: BaseModel, recorded: Mapping[str, Any] | None) -> dict[str, Any]:
            kept = (
                {*recorded, *as_json(options, changed_only=True)} if recorded is not None else None
            )
            return {k: v for k, v in _portable(options).items() if kept is None or k in kept}

        general = like.options if like else None
        by_name = {
            b["name"]: b["options"] for s in (like.stages if like else ()) for b in s["benchmarks"]
        }
        settings = [
            known(own, general) for own in (self.base.options, self.recipe.options, self.settings)
        ]
        stages = []
        for stage, parts in zip(self.stages, self.stage_records, strict=True):
            options = [known(b.options, by_name.get(b.name)) for b, _ in stage.benchmarks]
            settings += [known(stage.settings, general), *options]
            stages.append([p | {"options": own} for p, own in zip(parts, options, strict=True)])
        return digest((self.base.fingerprint(), stages), settings, self.precision, self.plain_name)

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
    return as_json(options, file=_by_content)


def _by_content(path: Path) -> str:
    """A file is known by its content, and not by where it lies."""
    return f"sha256:{file_digest(path)}"
