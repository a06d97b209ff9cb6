"""A study as assignments of work: each one model, trained at most once, with all of its cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from mbench.core.contracts import Extraction, Model, Plugin
from mbench.core.errors import MbenchError, suggestion
from mbench.registry import default_registry
from mbench.scoring.jobs import plan_task
from mbench.store.digests import digest
from mbench.study.file import Grid
from mbench.training.plan import TrainingPlan
from mbench.training.train import plan_training, schemas_of


@dataclass(frozen=True)
class Cell:
    benchmark: str
    settings: Mapping[str, Any]  # the keywords of `plan`

    def __str__(self) -> str:
        shown = {key: self.settings[key] for key in ("protocol", "metric")}
        shown |= {**self.settings["extraction"], **self.settings["options"]}
        usual = (None, "auto", "standard")
        return " ".join([self.benchmark, *(f"{k}={v}" for k, v in shown.items() if v not in usual)])


@dataclass
class Assignment:
    model: str
    recipe: str | None = None
    training: Mapping[str, Any] = field(default_factory=dict)
    hardware: Mapping[str, Any] = field(default_factory=dict)
    base_options: Mapping[str, Any] = field(default_factory=dict)
    tagged: bool = False  # only a recipe's first run may take its plain name, whoever ends first
    cells: list[Cell] = field(default_factory=list)

    def training_plan(self) -> TrainingPlan:
        plan = plan_training(self.model, self.recipe, self.training, Extraction(**self.hardware))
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
            f"{key} {self.training[key]}" for key in ("seed", "sampling") if key in self.training
        ]
        return (
            f"{self.model} tuned on {', '.join([self.recipe, *how])}" if self.recipe else self.model
        )


def assignments_of(grids: Sequence[Grid]) -> list[Assignment]:
    """Every name and option is checked here, and nothing is downloaded."""
    assignments: dict[str, Assignment] = {}
    declared: set[str] = set()
    for grid in grids:
        for name, sampling in product(grid.models, grid.samplings or [""]):
            options = grid.options | ({"sampling": sampling} if sampling else {})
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
                    grid, benchmark, [] if assignment.recipe else [model], options, declared
                )
                if cell not in assignment.cells:
                    assignment.cells.append(cell)
    if any(grid.seeds != [0] for grid in grids) and not any(grid.recipes for grid in grids):
        raise MbenchError("The study has `seeds` but no `recipes`, so nothing would use them.")
    given = {key for grid in grids for key in [*grid.options, *["sampling"] * bool(grid.samplings)]}
    if respelt := {key: key.lower() for key in given - declared if key.lower() in declared}:
        for grid in grids:
            grid.options = {respelt.get(key, key): value for key, value in grid.options.items()}
        return assignments_of(grids)
    for key in given - declared:
        raise MbenchError(
            f"Nothing in the study has the option {key!r}. {suggestion(key, declared)}"
        )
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
        plan = plan_training(name, recipe, options, Extraction())
        keys = {key for schema in schemas_of(plan) for key in schema.model_fields}
        declared |= keys
        own = {key: value for key, value in options.items() if key in keys - {"level"}}
        if type(plan.base).trainable is Model.trainable:
            raise MbenchError(f"{name} cannot be trained. Put it in a [[grid]] without recipes.")
        of_base = {key: options[key] for key in options.keys() & plan.base.Options.model_fields}
        yield Assignment(name, recipe, own | {"seed": seed}, hardware, of_base)


def _cell(
    grid: Grid, benchmark: str, models: list[Plugin], options: Mapping[str, Any], declared: set[str]
) -> Cell:
    extraction = {key: getattr(grid, key) for key in ("pooling", "layers", "precision", "device")}
    task = plan_task(benchmark, grid.metric, grid.protocol, extraction, options)
    plugins = [task.benchmark, task.metric, *(model.configured(options) for model in models)]
    keys = {key for plugin in plugins for key in plugin.Options.model_fields}
    declared |= keys
    own = {key: value for key, value in options.items() if key in keys}
    return Cell(
        benchmark,
        {
            "metric": grid.metric,
            "protocol": grid.protocol,
            "extraction": extraction,
            "options": own,
        },
    )
