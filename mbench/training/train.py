"""Training: plan a run, then return its stored model or carry it out."""

from collections.abc import Mapping, Sequence
from typing import Any

from mbench.core.errors import MbenchError
from mbench.core.features import Extraction, Precision
from mbench.core.model import Model
from mbench.core.options import Router, parse_options, refuse_unknown
from mbench.core.recipes import ResourceSettings, RunSettings, Stage, StageSettings
from mbench.core.training import Event, Listener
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

TRAINING_SCOPE = "training"  # training.KEY=VALUE is for the training alone


def train(
    model: object,
    recipe: object = DEFAULT_RECIPE,
    *,
    tokenizer: object = None,
    name: str | None = None,
    precision: Precision = "auto",
    device: object = "auto",
    listeners: Sequence[Listener] = (),
    options: Mapping[str, Any] | None = None,
    **more_options: Any,
) -> TrainedModel:
    """Fine-tune a model. A finished run is returned as it is, and an interrupted one resumes.

    Args:
        model: The base, as for `score`.
        recipe: A name, a TOML file, a table or a `Recipe`.
        tokenizer: The tokenizer of a live transformers model.
        name: The name to store it under. The default is MODEL-ft-RECIPE.
        precision, device: As for `score`.
        listeners: Functions that are given each `Start`, `Step`, `EpochEnd` and `End`.
        options: Settings such as `epochs`, `seed`, `lora` and `cross_fit`, and the options of the
            recipe's benchmarks. Any further keyword is one too.

    Example:
        tuned = mbench.train("bert-base-cased", "ratings.csv", epochs=5, cross_fit=True)
        mbench.score(tuned, "ratings.csv")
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
    plan = plan_training(model, recipe, router := Router(given, TRAINING_SCOPE), how, name)
    refuse_unknown(given, router.declared)
    return plan


def plan_training(
    model: object,
    recipe: object,
    router: Router,
    how: Extraction,
    name: str | None = None,
) -> TrainingPlan:
    registry = default_registry()
    made = registry.create("recipe", recipe, router)
    base = registry.create("model", model, router)
    plan = TrainingPlan(
        base,
        made,
        [_plan_stage(stage, router) for stage in made.stages()],
        router.parse(RunSettings),
        router.parse(ResourceSettings),
        how.precision,
        how.device,
        name and _own_name(name, base, made.name),
    )
    if not plan.stages:
        raise MbenchError(f"The recipe {made.name} has no stages.")
    if made.name != recipe and any(entry.name == made.name for entry in registry.entries("recipe")):
        raise MbenchError(f"The recipe name {made.name} is taken. Give yours another `name`.")
    return plan


def account_of(plan: TrainingPlan) -> Account:
    """An empty one if the plan's model is stored and sound."""
    account = Account([plan])
    return Account() if not account.downloads and _sound_copy(plan) else account


def ensure_trained(plan: TrainingPlan, listeners: Sequence[Listener] = ()) -> TrainedModel:
    account = Account([plan])
    runs = (run.record for run in stored_models() if run.name.startswith(plan.plain_name))
    # Telling for sure takes the base and the data, which are fetched unasked only if it is likely.
    is_likely = any(all(plan.agrees_on(key, run) for key in plan.options) for run in runs)
    if (is_likely or not account.downloads) and (stored := _sound_copy(plan)):
        return stored
    account.approve(train=True)
    return run_training(account.trainings[0].plan, listeners)


def run_training(plan: TrainingPlan, listeners: Sequence[Listener] = ()) -> TrainedModel:
    if stored := _sound_copy(plan):
        return stored

    from mbench.training.display import display
    from mbench.training.session import carry_out

    with display() as show:
        everyone = [show, default_registry().announcer(), *listeners]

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


def _plan_stage(stage: Stage, router: Router) -> PlannedStage:
    """The user's options go before the stage's own."""
    whole_run = RunSettings.model_fields | ResourceSettings.model_fields
    if key := next((key for key in stage.options if key in whole_run), ""):
        raise MbenchError(
            f"{key} holds for a whole run, not a stage. Give it as --option {key}=..."
        )
    benchmarks = [
        (default_registry().create("benchmark", name, router, stage.options), weight)
        for name, weight in stage.benchmarks.items()
    ]
    schemas = [StageSettings, *(benchmark.Options for benchmark, _ in benchmarks)]
    refuse_unknown(stage.options, (key for schema in schemas for key in schema.model_fields))
    return PlannedStage(benchmarks, router.parse(StageSettings, stage.options))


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
