"""Training: plan a run, then return its stored model or carry it out."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from pydantic import BaseModel

from mbench.core.contracts import Extraction, Model, Precision
from mbench.core.errors import MbenchError
from mbench.core.options import parse_options, refuse_unknown
from mbench.core.recipes import ResourceSettings, RunSettings, Stage, StageSettings
from mbench.core.training import Event
from mbench.registry import default_registry
from mbench.store.trained import (
    DEFAULT_RECIPE,
    TrainedModel,
    TunedName,
    damaged_files,
    stored_models,
)
from mbench.training.account import Account
from mbench.training.plan import PlannedStage, TrainingPlan


def train(
    model: object,
    recipe: object = DEFAULT_RECIPE,
    *,
    tokenizer: object = None,
    name: str | None = None,
    precision: Precision = "auto",
    device: object = "auto",
    listeners: Sequence[Callable[[Event], None]] = (),
    options: Mapping[str, Any] | None = None,
    **more_options: Any,
) -> TrainedModel:
    """Fine-tune a model. Other keywords, such as `epochs`, `seed` and `cross_fit`, are options.

    A run that was done before is returned as it is, and one that was interrupted resumes.
    """
    spec = model if tokenizer is None else (model, tokenizer)
    plan = checked_plan(spec, recipe, [options or {}, more_options], precision, device, name)
    return ensure_trained(plan, listeners)


def checked_plan(
    model: object,
    recipe: object,
    option_sets: Sequence[Mapping[str, Any]],
    precision: Precision,
    device: object,
    name: str | None,
) -> TrainingPlan:
    """The plan of a command that only trains, and so must know each of the options."""
    given: dict[str, Any] = {}
    for key, value in (item for options in option_sets for item in options.items()):
        if value is None:
            continue
        if key in given:
            raise MbenchError(f"{key} is given twice. Give it once.")
        given[key] = value
    how = parse_options(Extraction, {"precision": precision, "device": str(device or "auto")})
    plan = plan_training(model, recipe, given, how, name)
    refuse_unknown(given, schemas_of(plan))
    return plan


def plan_training(
    model: object,
    recipe: object,
    options: Mapping[str, Any],
    how: Extraction,
    name: str | None = None,
) -> TrainingPlan:
    registry = default_registry()
    made = registry.create("recipe", recipe).configured(options)
    base = registry.create("model", model).configured(options)
    plan = TrainingPlan(
        base,
        made,
        [_plan_stage(stage, options) for stage in made.stages()],
        parse_options(RunSettings, options),
        parse_options(ResourceSettings, options),
        how.precision,
        how.device,
        name and _own_name(name, base, made.name),
    )
    if not plan.stages:
        raise MbenchError(f"The recipe {made.name} has no stages.")
    if made.name != recipe and any(entry.name == made.name for entry in registry.entries("recipe")):
        raise MbenchError(f"The recipe name {made.name} is taken. Give yours another `name`.")
    return plan


def schemas_of(plan: TrainingPlan) -> list[type[BaseModel]]:
    return [type(options) for options in (*plan.option_sets, plan.resources)]


def account_of(plan: TrainingPlan) -> Account:
    """An empty one if the plan's model is stored and sound."""
    account = Account([plan])
    return Account() if not account.downloads and _sound_copy(plan) else account


def ensure_trained(
    plan: TrainingPlan, listeners: Sequence[Callable[[Event], None]] = ()
) -> TrainedModel:
    alike = [run for run in stored_models() if run.record.options == plan.options]
    if any(run.name.startswith(plan.plain_name) for run in alike) and (stored := _sound_copy(plan)):
        return stored  # whatever had to be downloaded to tell
    account = account_of(plan)
    account.approve(train=True)
    return run_training(account.trainings[0].plan if account.plans else plan, listeners)


def run_training(
    plan: TrainingPlan, listeners: Sequence[Callable[[Event], None]] = ()
) -> TrainedModel:
    if stored := _sound_copy(plan):
        return stored

    from mbench.training.display import display
    from mbench.training.session import carry_out

    with ExitStack() as stack:
        everyone = [stack.enter_context(display()), default_registry().announcer(), *listeners]

        def tell(event: Event) -> None:
            for listener in everyone:
                listener(event)

        return carry_out(plan, tell)


def _sound_copy(plan: TrainingPlan) -> TrainedModel | None:
    """The model that the plan gave before. If it gave none, its name must be free."""
    with default_registry().suggesting(plan.base.name):
        stored = plan.stored()
    if not stored:
        _check_name(plan)
    return stored if stored and not damaged_files(stored.folder) else None


def _plan_stage(stage: Stage, options: Mapping[str, Any]) -> PlannedStage:
    merged = {**stage.options, **options}
    benchmarks = [
        (default_registry().create("benchmark", name).configured(merged), weight)
        for name, weight in stage.benchmarks.items()
    ]
    for key in stage.options.keys() & (RunSettings.model_fields | ResourceSettings.model_fields):
        raise MbenchError(
            f"{key} holds for a whole run, not a stage. Give it as --option {key}=..."
        )
    refuse_unknown(stage.options, [StageSettings, *(b.Options for b, _ in benchmarks)])
    return PlannedStage(benchmarks, parse_options(StageSettings, merged))


def _own_name(name: str, base: Model, recipe: str) -> str:
    """The name under which to store a model. It must not claim another base or recipe."""
    claim, own = TunedName.parse(name), TunedName(base.canonical_name(), recipe)
    if claim and (claimed := _existing(claim.base)):
        if (claimed.canonical_name(), claim.recipe) != own[:2]:
            raise MbenchError(
                f"{name} stands for {claim.base} under the recipe {claim.recipe}. Try {own}@TAG."
            )
        return str(own._replace(tag=claim.tag))
    return name


def _check_name(plan: TrainingPlan) -> None:
    if (name := plan.name) is None:
        if plan.base.fingerprint() is None:
            raise MbenchError("A model without files needs a name: train(..., name='my-model').")
    elif not name.strip() or name.startswith("hf:") or "," in name or _existing(name):
        raise MbenchError(
            f"The name {name!r} is taken or unusable, and nothing is overwritten. Choose another."
        )


def _existing(name: str) -> Model | None:
    try:
        model = default_registry().create("model", name)
    except MbenchError:
        return None
    return model if model.exists() else None
