"""NAME-ft in a scoring command: finding the run that the options mean, or training it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mbench.core.contracts import Extraction, Model, Plugin
from mbench.core.errors import MbenchError
from mbench.core.options import refuse_unknown
from mbench.registry import default_registry
from mbench.store.trained import NotTrainedError, TrainedModel, TunedName, find_model, stored_models
from mbench.training.plan import TrainingPlan
from mbench.training.train import plan_training, run_training, schemas_of


class Wanted(NamedTuple):
    """A model as it was named, with the training that must come first, if any."""

    model: Model
    plan: TrainingPlan | None = None


def look_up(
    models: Sequence[Model],
    plugins: Sequence[Plugin],
    options: Mapping[str, Any],
    how: Extraction,
) -> list[Wanted]:
    """`plugins` are all that take options for scoring. This trains nothing."""
    for_scoring = {key for plugin in plugins for key in plugin.Options.model_fields}
    if options.get("readout") != "probe":  # the training file is then the tuned model's concern
        for_scoring.discard("train")
    for_training = set(options) - for_scoring
    plans = [_plan_behind(model, for_training, options, how) for model in models]
    schemas = [schema for plan in plans if plan for schema in schemas_of(plan)]
    refuse_unknown(options, [*schemas, *(plugin.Options for plugin in plugins)])

    wanted = []
    for model, plan in zip(models, plans, strict=True):
        asked = {k: v for k, v in plan.options.items() if k in for_training} if plan else {}
        if plan and (name := _stored_like(model, plan, asked)):
            wanted.append(Wanted(_as_typed(model, plan, name, options)))
        else:
            wanted.append(Wanted(model, plan))
    return wanted


def trained_now(model: Model, plan: TrainingPlan, options: Mapping[str, Any]) -> Model:
    return _as_typed(model, plan, run_training(plan).name, options)


def _as_typed(model: Model, plan: TrainingPlan, name: str, options: Mapping[str, Any]) -> Model:
    """The stored run `name`, called as the user called `model`, with its tag if it has one."""
    stored = default_registry().create("model", name).configured(options)
    tag = "" if name == model.canonical_name() else name.removeprefix(plan.plain_name)
    stored.name = model.name + tag
    return stored


def _plan_behind(
    model: Model, for_training: set[str], options: Mapping[str, Any], how: Extraction
) -> TrainingPlan | None:
    """The training that the name stands for, if it is missing or the options speak of it."""
    registry = default_registry()
    recipes = {entry.name for entry in registry.entries("recipe")}
    try:
        with registry.suggesting(model.name):
            if not model.missing():
                model.fingerprint()
    except NotTrainedError as error:
        if error.name.recipe not in recipes:
            raise MbenchError(
                f"{error} If {error.name.recipe} is a file, pass it to mbench train. "
                + registry.suggest("recipe", error.name.recipe)
            ) from error
        return plan_training(error.name.base, error.name.recipe, options, how)
    name = TunedName.parse(model.canonical_name())
    if for_training and name and name.recipe in recipes and find_model(str(name)):
        return plan_training(name.base, name.recipe, options, how)
    return None


def _stored_like(model: Model, plan: TrainingPlan, asked: Mapping[str, Any]) -> str | None:
    """The oldest run under this name that was trained with the options asked for."""
    name = model.canonical_name()
    named = find_model(name)

    def fits(run: TrainedModel) -> bool:
        tuned_from = run.record.provenance["base"]["fingerprint"]
        same_base = bool(plan.base.missing()) or tuned_from == plan.base.fingerprint()
        return (
            same_base or name != plan.plain_name
        ) and asked.items() <= run.record.options.items()

    if named and fits(named):
        return name
    if named and name != plan.plain_name:
        differ = [key for key, value in asked.items() if named.record.options.get(key) != value]
        raise MbenchError(
            f"{model.name} was trained with another {differ[0]}. Leave that option out."
        )
    runs = [run for run in stored_models() if run.name.startswith(f"{name}@")] if named else []
    return next((run.name for run in runs if fits(run)), None)
