"""NAME-ft in a scoring command: finding the run that the options mean, or training it."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mbench.core.contracts import Benchmark, Extraction, Model, Plugin
from mbench.core.errors import MbenchError
from mbench.core.options import refuse_unknown
from mbench.core.trained import NotTrainedError, TrainedModel, TunedName, find_model, stored_models
from mbench.registry import default_registry
from mbench.training.plan import TrainingPlan
from mbench.workflows.train import plan_training, run_training, schemas_of

Consent = Callable[[TrainingPlan], bool]


def with_trained(
    models: Sequence[Model],
    benchmarks: Sequence[Benchmark],
    plugins: Sequence[Plugin],
    options: Mapping[str, Any],
    how: Extraction,
    consent: Consent,
) -> list[Model]:
    """The models, each with its files at hand. `plugins` are all that take options for scoring."""
    for_scoring = {key for plugin in plugins for key in plugin.Options.model_fields}
    if options.get("readout") != "probe":  # the training file is then the tuned model's concern
        for_scoring.discard("train")
    for_training = set(options) - for_scoring
    plans = [_plan_behind(model, for_training, options, how) for model in models]
    schemas = [schema for plan in plans if plan for schema in schemas_of(plan)]
    refuse_unknown(options, [*schemas, *(plugin.Options for plugin in plugins)])

    ready = []
    for model, plan in zip(models, plans, strict=True):
        if plan:
            asked = {key: value for key, value in plan.options.items() if key in for_training}
            name = _stored_like(model, plan, asked) or _trained_now(
                plan, benchmarks, options, consent
            )
            typed, meant = model.name, model.canonical_name()
            model = default_registry().create("model", name).configured(options)
            tag = "" if name == meant else name.removeprefix(plan.plain_name)
            model.name = typed + tag
        ready.append(model)
    return ready


def _plan_behind(
    model: Model, for_training: set[str], options: Mapping[str, Any], how: Extraction
) -> TrainingPlan | None:
    """The training that the name stands for, if it is missing or the options speak of it."""
    registry = default_registry()
    recipes = {entry.name for entry in registry.entries("recipe")}
    try:
        with registry.suggesting(model.name):
            model.fingerprint()
    except NotTrainedError as error:
        if error.name.recipe not in recipes:
            raise MbenchError(
                f"{error} If {error.name.recipe} is a recipe file, pass it to mbench train. "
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
        same_base = run.record.provenance["base"]["fingerprint"] == plan.base.fingerprint()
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


def _trained_now(
    plan: TrainingPlan,
    benchmarks: Sequence[Benchmark],
    options: Mapping[str, Any],
    consent: Consent,
) -> str:
    if not consent(plan):
        declared = {key for schema in schemas_of(plan) for key in schema.model_fields}
        words = ["mbench", "train", "--model", plan.base.name, "--recipe", plan.recipe.name]
        words += [w for k, v in options.items() if k in declared for w in ("--option", f"{k}={v}")]
        hardware = {"--precision": plan.precision, "--device": plan.device}
        words += [w for flag, value in hardware.items() if value != "auto" for w in (flag, value)]
        how = " with these options" if find_model(plan.plain_name) else ""
        raise MbenchError(
            f"{plan.plain_name} has not been trained{how}. Add --train (in Python, train=True), "
            f"or run:\n  {shlex.join(words)}"
        )
    for benchmark in benchmarks:  # a file that is missing should not show only after training
        if benchmark.kind == "responses":
            benchmark.digests()
    return run_training(plan).name
