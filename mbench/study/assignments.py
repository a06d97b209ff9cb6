"""A study as assignments: each one model, trained at most once, with all of its cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from mbench.core.errors import MbenchError
from mbench.core.features import Extraction
from mbench.core.model import Model
from mbench.core.options import Router, as_typed, refuse_unknown
from mbench.core.plugin import Plugin
from mbench.core.protocols import DEFAULT_PROTOCOL
from mbench.registry import default_registry
from mbench.scoring.setup import set_up
from mbench.store.digests import digest
from mbench.study.file import Grid
from mbench.training.plan import TrainingPlan
from mbench.training.train import TRAINING_SCOPE, plan_training


@dataclass(frozen=True)
class Cell:
    benchmark: str
    settings: Mapping[str, Any]  # the keywords of `plan`

    def __str__(self) -> str:
        shown = {key: self.settings[key] for key in ("protocol", "metric")}
        shown |= {**self.settings["extraction"], **self.settings["options"]}
        unusual = {k: v for k, v in shown.items() if v not in ("auto", DEFAULT_PROTOCOL)}
        return " ".join([self.benchmark, *as_typed(unusual)])


@dataclass
class Assignment:
    model: str
    recipe: str | None = None
    training: Mapping[str, Any] = field(default_factory=dict)
    hardware: Mapping[str, Any] = field(default_factory=dict)
    base_options: Mapping[str, Any] = field(default_factory=dict)
    tagged: bool = False  # only a recipe's first run may take its plain name, whoever ends first
    varied: Sequence[str] = ()  # the options that tell it from its neighbours
    cells: list[Cell] = field(default_factory=list)

    def training_plan(self) -> TrainingPlan:
        router = Router(self.training, TRAINING_SCOPE)
        plan = plan_training(self.model, self.recipe, router, Extraction(**self.hardware))
        return replace(plan, tagged=self.tagged)

    @cached_property
    def key(self) -> str:
        """Equal for assignments that have one model, however its options were spelt."""
        if not self.recipe:
            return digest(self.model)
        plan = self.training_plan()
        return digest(plan.plain_name, plan.options, plan.precision)

    def __str__(self) -> str:
        how = [
            f"{key} {self.training[key]}" for key in ("seed", *self.varied) if key in self.training
        ]
        return (
            f"{self.model} tuned on {', '.join([self.recipe, *how])}" if self.recipe else self.model
        )


def assignments_of(grids: Sequence[Grid]) -> list[Assignment]:
    """Every name and option is checked here, and nothing is downloaded."""
    assignments: dict[str, Assignment] = {}
    declared: set[str] = set()
    for grid in grids:
        for name, options in product(grid.models, grid.option_sets()):
            model = _existing_model(name)
            variants = [Assignment(name), *_tuned(grid, name, options, declared)]
            for variant, benchmark in product(variants, grid.benchmarks):
                key = variant.key
                if key not in assignments:
                    variant.tagged = any(
                        (u.model, u.recipe) == (name, variant.recipe) for u in assignments.values()
                    )
                assignment = assignments.setdefault(key, variant)
                cell = _cell(
                    grid, benchmark, None if assignment.recipe else model, options, declared
                )
                if cell not in assignment.cells:
                    assignment.cells.append(cell)
    if any(grid.seeds != [0] for grid in grids) and not any(grid.recipes for grid in grids):
        raise MbenchError("The study has `seeds` but no `recipes`, so nothing would use them.")
    fixed = {key for grid in grids for key in grid.options}
    if respelt := {key: key.lower() for key in fixed - declared if key.lower() in declared}:
        for grid in grids:
            grid.options = {respelt.get(key, key): value for key, value in grid.options.items()}
        return assignments_of(grids)
    refuse_unknown([*fixed, *(key for grid in grids for key in grid.varied)], declared, "the study")
    return list(assignments.values())


def _existing_model(name: str) -> Plugin:
    registry = default_registry()
    if not (model := registry.create("model", name)).exists():
        raise MbenchError(
            f"The study names the model {name}, which cannot be found. Tuned models come from "
            f"`recipes`. {registry.suggest('model', name)}"
        )
    return model


def _tuned(
    grid: Grid, name: str, options: Mapping[str, Any], declared: set[str]
) -> Iterable[Assignment]:
    hardware = {"precision": grid.precision, "device": grid.device}
    for recipe, seed in product(grid.recipes, grid.seeds):
        router, of_base = Router(options, TRAINING_SCOPE), Router(options)
        plan = plan_training(name, recipe, router, Extraction())
        if type(plan.base).trainable is Model.trainable:
            raise MbenchError(f"{name} cannot be trained. Put it in a [[grid]] without recipes.")
        declared |= router.declared
        of_base.options_for(plan.base.Options, "model")
        # Tuning is on the subjects' mean, so the level would only make runs look different.
        own = {k: v for k, v in router.used.items() if k.rpartition(".")[2] != "level"}
        training = own | {"seed": seed}
        yield Assignment(name, recipe, training, hardware, of_base.used, varied=grid.varied)


def _cell(
    grid: Grid, benchmark: str, model: Plugin | None, options: Mapping[str, Any], declared: set[str]
) -> Cell:
    extraction = {key: getattr(grid, key) for key in ("pooling", "layers", "precision", "device")}
    set_up(benchmark, grid.metric, grid.protocol, extraction, router := Router(options))
    if model:
        model.configured(router.options_for(model.Options, "model"))
    declared |= router.declared
    method = {"metric": grid.metric, "protocol": grid.protocol, "extraction": extraction}
    return Cell(benchmark, method | {"options": router.used})
