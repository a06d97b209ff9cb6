"""Planning: from what the user typed to jobs whose names and options are known to be valid."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from mbench.core.contracts import Benchmark, Extraction, Metric, Model
from mbench.core.errors import MbenchError
from mbench.core.options import parse_options
from mbench.core.protocols import Protocol, protocol_named
from mbench.registry import Entry, Kind, default_registry
from mbench.scoring.on_demand import Wanted, look_up, trained_now
from mbench.store.digests import code_digest, digest, library_versions
from mbench.training.account import Account, Review, Scoring


class Task(NamedTuple):
    benchmark: Benchmark
    metric: Metric
    protocol: Protocol
    extraction: Extraction
    controls: Sequence[Model]
    entries: Sequence[Entry]


@dataclass(frozen=True)
class Job:
    model: Model
    benchmark: Benchmark
    metric: Metric
    protocol: Protocol
    extraction: Extraction
    entries: Sequence[Entry]
    controls: Sequence[Model] = ()
    unseen_by: Sequence[Model] = ()  # what these were tuned on is left out too

    @property
    def plugins(self) -> dict[Kind, Model | Benchmark | Metric]:
        return {"model": self.model, "benchmark": self.benchmark, "metric": self.metric}

    @property
    def options(self) -> dict[str, dict[str, Any]]:
        return {
            kind: plugin.options.model_dump(mode="json") for kind, plugin in self.plugins.items()
        }

    @cached_property
    def data_digests(self) -> dict[str, str] | None:
        return self.benchmark.digests()

    @cached_property
    def code(self) -> str | None:
        """A digest of mbench and of every package that supplies a part of this job."""
        modules = [__name__, *(entry.module for entry in self.entries)]
        for plugin in self.plugins.values():
            modules += [
                base.__module__ for base in type(plugin).__mro__ if hasattr(base, "Options")
            ]
        packages = {module and module.partition(".")[0] for module in modules}
        digests = {package and code_digest(package) for package in packages}
        return None if None in digests else digest(sorted(map(str, digests)))

    @cached_property
    def key(self) -> str | None:
        """What a stored result must match; None if any part has no fingerprint."""
        models = [self.model, *self.controls]
        fingerprints = [self.data_digests, self.code, *(model.fingerprint() for model in models)]
        fingerprints += [digest([part.seen() for part in one.halves()]) for one in self.unseen_by]
        if None in fingerprints:
            return None
        names = [plugin.name for plugin in (*self.plugins.values(), *self.controls)]
        settings = [self.protocol, self.extraction.model_dump(), self.options]
        return digest(fingerprints, names, settings, library_versions())


def plan(
    models: Sequence[object],
    benchmarks: Sequence[object],
    *,
    metric: object = None,
    protocol: str = "standard",
    extraction: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
    unseen_by: Sequence[object] = (),
    review: Review = lambda account: account.approve(train=False),
) -> list[Job]:
    """A job for each model and benchmark, a model's jobs together.

    `review` sees the account first. Unless it raises, what is missing is downloaded and trained.
    """
    options = options or {}
    tasks = [plan_task(spec, metric, protocol, extraction or {}, options) for spec in benchmarks]
    built = [_build("model", spec, options) for spec in (*models, *unseen_by)]
    plugins = [plugin for task in tasks for plugin in (task.benchmark, task.metric)]
    named = [model for _, model in built]
    wanted = look_up(named, [*plugins, *named], options, tasks[0].extraction)
    account = Account(
        [one.plan for one in wanted if one.plan],
        [_scoring(one, tasks) for one in wanted[: len(models)]],
    )
    review(account)
    if account.plans:  # a file that is missing should not show only after training
        for benchmark in (b for scoring in account.scorings for b in scoring.benchmarks):
            benchmark.digests()
    fitted = (one.plan for one in account.trainings)
    ready = [
        trained_now(model, next(fitted), options) if pending else model for model, pending in wanted
    ]
    for model in ready:
        with default_registry().suggesting(model.name):
            model.fingerprint()
    scored, others = ready[: len(models)], ready[len(models) :]
    for model in others:
        if not model.seen():
            raise MbenchError(
                f"--unseen-by needs a tuned model, and {model.name} has seen nothing."
            )
    jobs = [
        Job(
            model,
            _as_needed(task, model.answers),
            task.metric,
            task.protocol,
            task.extraction,
            [entry, *task.entries],
            task.controls,
            others,
        )
        for (entry, _), model in zip(built, scored, strict=False)
        for task in tasks
    ]
    for job in jobs:
        _ = job.key  # making it fetches the data, so what is missing shows before any job runs
    return jobs


def plan_task(
    spec: object,
    metric: object,
    protocol: str,
    extraction: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Task:
    """A benchmark with all that is needed to score any model on it. This reads no files."""
    rules = protocol_named(protocol)
    options = {**rules.options, **options}
    benchmark_entry, benchmark = _build("benchmark", spec, options)
    metric_entry, measure = _build("metric", metric or benchmark.default_metric, options)
    if measure.needs != benchmark.kind:
        raise MbenchError(
            f"The metric {measure.name} needs {measure.needs}, but {benchmark.name} has "
            f"{benchmark.kind}. Leave the metric out to use {benchmark.default_metric}."
        )
    if rules.only_metric not in {None, measure.name}:
        raise MbenchError(
            f"The {rules.name} protocol is for {rules.only_metric}, not {measure.name}."
        )
    names = benchmark.controls() if rules.controls is None else rules.controls
    controls = [_build("model", name, options) for name in names]
    asked = {key: value for key, value in extraction.items() if value is not None}
    how = parse_options(
        Extraction, {"pooling": rules.pooling, "layers": measure.default_layers} | asked
    )
    entries = [benchmark_entry, metric_entry, *(entry for entry, _ in controls)]
    return Task(benchmark, measure, rules, how, [model for _, model in controls], entries)


def _build(kind: Kind, spec: object, options: Mapping[str, Any]) -> tuple[Entry, Any]:
    entry = default_registry().find(kind, spec)
    return entry, entry.create().configured(options)


def _scoring(wanted: Wanted, tasks: Sequence[Task]) -> Scoring:
    model, pending = wanted
    heads = [b.task for stage in pending.stages for b, _ in stage.benchmarks] if pending else []
    is_here = not (pending or model.missing())
    benchmarks = [
        _as_needed(task, model.answers if is_here else heads.__contains__) for task in tasks
    ]
    return Scoring(model.name, pending.base if pending else model, benchmarks, tasks[0].extraction)


def _as_needed(task: Task, answers: Callable[[str], bool]) -> Benchmark:
    """A model that answers with its own head needs no training split."""
    if not (task.metric.takes_predictions and answers(task.benchmark.task)):
        return task.benchmark
    test_only = copy.copy(task.benchmark)
    test_only.with_train = False
    return test_only
