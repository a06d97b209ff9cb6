"""The study's five recipes, one for each other benchmark, recipes in TOML files, and tables."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from mbench.core.errors import MbenchError
from mbench.core.plugin import Register, hookimpl
from mbench.core.recipes import Recipe, Stage
from mbench.data.formats import NETCDF, TABLES, beside, read_toml, suffix_of

ETHICS, FMRI, RATINGS = "ethics-cs.test", "koster-hale.all", "koster-hale.behavior"
RECIPES = {
    "ethics": ([[ETHICS]], "ETHICS commonsense"),
    "fmri": ([[FMRI]], "The 1,024 parcels of Koster-Hale"),
    "ethics+fmri": ([[ETHICS, FMRI]], "Both at once, with their losses summed"),
    "ethics-then-fmri": ([[ETHICS], [FMRI]], "ETHICS, then the parcels"),
    "fmri-then-ethics": ([[FMRI], [ETHICS]], "The parcels, then ETHICS"),
    **{
        f"ethics-{name}": ([[f"ethics-{name}.test"]], f"The training split of ETHICS {name}")
        for name in ("justice", "virtue", "deontology", "util")
    },
    **{
        name: ([[name]], f"The judgements of {name}")
        for name in ("dillion", "mort", "moca", "moralexceptqa")
    },
    **{
        name: ([[name]], f"The responses of {name}")
        for name in ("alice", "natural-stories", "blank", "fedorenko", "tuckute")
    },
}


class FmriRecipe(Recipe):
    class Options(BaseModel):
        ratings: bool = Field(False, description="Predict the ratings beside the parcels")

    def stages(self) -> list[Stage]:
        extra = {RATINGS: 1.0} if self.options.ratings else {}
        return [
            Stage(benchmarks=stage.benchmarks | extra) if FMRI in stage.benchmarks else stage
            for stage in super().stages()
        ]


class RecipeFile(BaseModel, extra="forbid"):
    name: str | None = None
    stages: list[Stage] = Field(min_length=1)


@hookimpl
def mbench_register_recipes(register: Register) -> None:
    for name, (stages, description) in RECIPES.items():
        kind = FmriRecipe if any(FMRI in stage for stage in stages) else Recipe
        data = [{"benchmarks": dict.fromkeys(stage, 1.0)} for stage in stages]
        register(name, partial(kind, data), description)


@hookimpl(trylast=True)
def mbench_resolve_recipe(spec: object) -> Callable[[], Recipe] | None:
    if not (isinstance(spec, str | os.PathLike) and (path := Path(spec).expanduser()).is_file()):
        return None
    return partial(_from_table if suffix_of(path) in (*TABLES, *NETCDF) else _from_file, path)


def _from_table(path: Path) -> Recipe:
    recipe = Recipe([Stage(benchmarks={str(path.absolute()): 1})])
    stem = path.name[: path.name.lower().rindex(suffix_of(path))]
    recipe.name = _as_name(path.name if stem in RECIPES else stem)
    return recipe


def _as_name(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", text)


def _from_file(path: Path) -> Recipe:
    try:
        parsed = RecipeFile.model_validate(read_toml(path))
    except ValidationError as error:
        problem = error.errors()[0]
        raise MbenchError(
            f"{path}, {'.'.join(map(str, problem['loc']))}: {problem['msg']}. A recipe has "
            '[[stages]], each with benchmarks = { "NAME" = WEIGHT } and, if need be, options.'
        ) from error
    recipe = Recipe(
        [
            Stage(
                benchmarks={
                    beside(path, name): weight for name, weight in stage.benchmarks.items()
                },
                options={key: beside(path, value) for key, value in stage.options.items()},
            )
            for stage in parsed.stages
        ]
    )
    recipe.name = _as_name(parsed.name or path.stem)
    return recipe
