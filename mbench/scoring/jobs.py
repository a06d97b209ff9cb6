"""From what the user typed to jobs: first a plan, and then making ready what it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mbench.core.benchmark import Benchmark
from mbench.core.errors import MbenchError
from mbench.core.features import Context, Extraction
from mbench.core.metric import Metric
from mbench.core.model import Model
from mbench.core.options import Router, as_json
from mbench.core.plugin import Plugin
from mbench.core.protocols import DEFAULT_PROTOCOL, Protocol
from mbench.core.readout import Readout
from mbench.data.sources import data_digests
from mbench.registry import default_registry
from mbench.scoring.on_demand import Wanted, look_up, trained_now
from mbench.scoring.setup import Setup, context_of, set_up
from mbench.store.code import code_digest
from mbench.store.digests import digest
from mbench.training.account import Account, Scoring


@dataclass(frozen=True)
class Job:
    """One model on one benchmark."""

    model: Model
    readout: Readout
    benchmark: Benchmark
    metric: Metric
    protocol: Protocol
    extraction: Extraction
    controls: Sequence[Model] = ()  # the protocol's
    more_controls: Sequence[Model] = ()  # the benchmark's and the user's
    unseen_by: Sequence[Model] = ()  # what these were tuned on is left out too
    by: Sequence[str] = ()
    needs_predictions: bool = False
    context: Context | None = None

    @property
    def is_fitted(self) -> bool:
        return self.readout.gives == "features"

    @property
    def plugins(self) -> list[Plugin]:
        return [
            self.model,
            self.readout,
            self.benchmark,
            self.metric,
            self.protocol,
            *self.controls,
            *self.more_controls,
        ]

    @cached_property
    def data_digests(self) -> dict[str, str] | None:
        return data_digests(self.benchmark)

    @cached_property
    def code(self) -> str | None:
        return code_digest("mbench.scoring.evaluate", plugins=self.plugins)

    @cached_property
    def key(self) -> str | None:
        """What a stored result must match; None if any part has no fingerprint."""
        models = [self.model, *self.controls, *self.more_controls]
        fingerprints = [self.data_digests, self.code, *(model.fingerprint() for model in models)]
        fingerprints += [digest([half.seen() for half in one.halves()]) for one in self.unseen_by]
        if None in fingerprints:
            return None
        settings = [(plugin.name, as_json(plugin.options, file=str)) for plugin in self.plugins]
        how = self.model.cache_key(), self.readout.provenance(), self.extraction.model_dump()
        return digest(fingerprints, settings, how, self.by, self.context)


@dataclass(frozen=True)
class Plan:
    """Names and options that are known to be valid. Nothing has been fetched or trained for it."""

    models: Sequence[Wanted]
    setups: Sequence[Setup]
    unseen_by: Sequence[Wanted]
    options: Mapping[str, Any]
    by: Sequence[str] = ()
    needs_predictions: bool = False
    context: Context | None = None

    @cached_property
    def account(self) -> Account:
        trainings = [one.plan for one in (*self.models, *self.unseen_by) if one.plan]
        controls = {c.name: Wanted(c) for s in self.setups for c in s.more_controls if c.has_tokens}
        return Account(trainings, list(map(self._scoring, [*self.models, *controls.values()])))

    def make_ready(self) -> list[Job]:
        """Download and train what is missing; return the jobs, a model's together."""
        if self.account.plans:  # a file that is missing should not show only after training
            for benchmark in (b for scoring in self.account.scorings for b in scoring.benchmarks):
                data_digests(benchmark)
        fitted = (one.plan for one in self.account.trainings)

        def ready(wanted: Wanted) -> Model:
            model = wanted.model
            if wanted.plan:
                model = trained_now(model, next(fitted), self.options)
            with default_registry().suggesting(model.name):
                model.fingerprint()
            return model

        models, others = ([*map(ready, own)] for own in (self.models, self.unseen_by))
        if untuned := [model.name for model in others if not model.seen()]:
            raise MbenchError(
                f"--unseen-by needs a tuned model, and {untuned[0]} has seen nothing."
            )
        for control in (one for setup in self.setups for one in setup.more_controls):
            ready(Wanted(control))
        jobs = [self._job(model, setup, others) for model in models for setup in self.setups]
        for job in jobs:
            _ = job.key  # making it fetches the data, so what is missing shows before any job runs
        return jobs

    def _job(self, model: Model, setup: Setup, unseen_by: Sequence[Model]) -> Job:
        readout = setup.readout_for(model)
        method = readout, setup.benchmark_for(readout), setup.metric, setup.protocol
        controls = setup.controls, setup.more_controls
        return Job(
            model,
            *method,
            setup.extraction,
            *(controls if readout.gives == "features" else ((), ())),
            unseen_by,
            self.by,
            self.needs_predictions,
            self.context,
        )

    def _scoring(self, wanted: Wanted) -> Scoring:
        model, pending = wanted
        with default_registry().suggesting(model.name):
            is_absent = pending or model.missing()
        if is_absent:  # it cannot be asked yet, so only its training tells its heads
            heads = [benchmark.task for benchmark in pending.benchmarks] if pending else []
            readouts = [
                s.readouts[0 if s.benchmark.task in heads else -1].set_for(model, s.benchmark)
                for s in self.setups
            ]
        else:
            readouts = [setup.readout_for(model) for setup in self.setups]
        benchmarks = list(map(Setup.benchmark_for, self.setups, readouts, strict=True))
        runs_like = pending.base if pending else model
        return Scoring(model.name, runs_like, benchmarks, readouts, self.setups[0].extraction)


def plan(
    models: Sequence[object],
    benchmarks: Sequence[object],
    *,
    metric: object = None,
    protocol: object = DEFAULT_PROTOCOL,
    extraction: Mapping[str, Any] = {},
    options: Mapping[str, Any] = {},
    unseen_by: Sequence[object] = (),
    controls: Sequence[object] = (),
    by: Sequence[str] = (),
    predictions: bool = False,
) -> Plan:
    """Every model on every benchmark."""
    router = Router(options)
    setups = [set_up(spec, metric, protocol, extraction, router, controls) for spec in benchmarks]
    named = [default_registry().create("model", spec, router) for spec in (*models, *unseen_by)]
    context = context_of(router)
    wanted = look_up(named, setups, router)
    return Plan(
        wanted[: len(models)],
        setups,
        wanted[len(models) :],
        options,
        list(dict.fromkeys(by)),
        predictions,
        context,
    )
