"""NAME-ft in a scoring command: finding the run that the options mean, or training it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mbench.core.errors import MbenchError
from mbench.core.features import Extraction
from mbench.core.model import Model
from mbench.core.options import Router, refuse_unknown
from mbench.registry import default_registry
from mbench.scoring.setup import AUTO, RunOptions, Setup
from mbench.store.trained import NotTrainedError, TrainedModel, TunedName, find_model, stored_models
from mbench.training.plan import TrainingPlan
from mbench.training.train import TRAINING_SCOPE, plan_training, run_training


class Wanted(NamedTuple):
    """A model as it was named, with the training that must come first, if any."""

    model: Model
    plan: TrainingPlan | None = None


def look_up(models: Sequence[Model], setups: Sequence[Setup], scoring: Router) -> list[Wanted]:
    """`scoring` has given every plugin its options. Those that are left pick among stored runs."""
    options, for_scoring = scoring.given, set(scoring.declared)
    # Unless a fitted readout is asked for, the training split is the tuned model's concern.
    if scoring.parse(RunOptions).readout == AUTO or not setups[0].readouts[0].needs_training_split:
        of_split = {key for setup in setups for key in setup.benchmark.training_options}
        for_scoring = {typed for typed in for_scoring if _key(typed) not in of_split}
    for_training = {_key(typed) for typed in options.keys() - for_scoring}
    training = Router(options, TRAINING_SCOPE)
    plans = [_plan_behind(model, for_training, training, setups[0].extraction) for model in models]
    _refuse_unused(options, scoring.declared | training.declared)

    wanted = []
    for model, plan in zip(models, plans, strict=True):
        asked = sorted(for_training & plan.options.keys()) if plan else []
        if plan and (name := _stored_like(model, plan, asked)):
            wanted.append(Wanted(_as_typed(model, plan, name, options)))
        else:
            wanted.append(Wanted(model, plan))
    return wanted


def trained_now(model: Model, plan: TrainingPlan, options: Mapping[str, Any]) -> Model:
    return _as_typed(model, plan, run_training(plan).name, options)


def _refuse_unused(options: Mapping[str, Any], declared: set[str]) -> None:
    for key in options.keys() - declared:
        for entry in default_registry().entries("readout"):
            if _key(key) in entry.create().Options.model_fields:
                raise MbenchError(f"The option {key} needs --option readout={entry.name}.")
    refuse_unknown(options, declared)


def _key(typed: str) -> str:
    return typed.rpartition(".")[2]


def _as_typed(model: Model, plan: TrainingPlan, name: str, options: Mapping[str, Any]) -> Model:
    """The stored run `name`, called as the user called `model`, with its tag if it has one."""
    stored = default_registry().create("model", name, Router(options))
    tag = "" if name == model.canonical_name() else name.removeprefix(plan.plain_name)
    stored.name = model.name + tag
    return stored


def _plan_behind(
    model: Model, for_training: set[str], router: Router, how: Extraction
) -> TrainingPlan | None:
    """The training that the name stands for, if it is missing or the options speak of it."""
    if not (name := TunedName.parse(model.canonical_name())):
        return None
    registry = default_registry()
    recipes = {entry.name for entry in registry.entries("recipe")}
    try:
        with registry.suggesting(model.name):
            if not model.missing():
                model.fingerprint()
    except NotTrainedError as error:
        if name.recipe not in recipes:
            raise MbenchError(
                f"{error} If {name.recipe} is a file, pass it to mbench train. "
                + registry.suggest("recipe", name.recipe)
            ) from error
        return plan_training(name.base, name.recipe, router, how)
    if for_training and name.recipe in recipes and find_model(str(name)):
        return plan_training(name.base, name.recipe, router, how)
    return None


def _stored_like(model: Model, plan: TrainingPlan, asked: Sequence[str]) -> str | None:
    """The oldest run under this name that was trained with the options asked for."""
    name = model.canonical_name()
    named = find_model(name)

    def differences(run: TrainedModel) -> list[str]:
        return [key for key in asked if not plan.agrees_on(key, run.record)]

    def fits(run: TrainedModel) -> bool:
        tuned_from = run.record.provenance["base"]["fingerprint"]
        same_base = bool(plan.base.missing()) or tuned_from == plan.base.fingerprint()
        return (same_base or name != plan.plain_name) and not differences(run)

    if named and fits(named):
        return name
    if named and name != plan.plain_name:
        raise MbenchError(
            f"{model.name} was trained with another {differences(named)[0]}. Leave that option out."
        )
    runs = [run for run in stored_models() if run.name.startswith(f"{name}@")] if named else []
    return next((run.name for run in runs if fits(run)), None)
