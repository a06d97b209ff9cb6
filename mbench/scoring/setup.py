"""A benchmark with all that is needed to score any model on it, checked before any work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from mbench.core.benchmark import Benchmark
from mbench.core.errors import MbenchError, listing
from mbench.core.features import Context, Extraction
from mbench.core.metric import Metric
from mbench.core.model import Model
from mbench.core.options import Router, parse_options
from mbench.core.protocols import Protocol
from mbench.core.readout import Readout
from mbench.registry import Kind, default_registry

AUTO = "auto"


class RunOptions(BaseModel):
    readout: Any = Field(AUTO, description="How to read the model; auto takes the protocol's way")


class ContextOptions(BaseModel):
    context: Context | None = Field(
        None, description="What is read before a text: passage, a number of words, or none"
    )


@dataclass(frozen=True)
class Setup:
    benchmark: Benchmark
    metric: Metric
    protocol: Protocol
    extraction: Extraction
    controls: Sequence[Model]  # the protocol's
    more_controls: Sequence[Model]  # the benchmark's and the user's
    readouts: Sequence[Readout]  # the first that suits a model is used

    def readout_for(self, model: Model) -> Readout:
        for readout in self.readouts:
            if readout.suits(model, self.benchmark.task):
                return readout.set_for(model, self.benchmark)
        raise MbenchError(
            f"The readout {self.readouts[0].name} cannot read {model.name} for "
            f"{self.benchmark.name}. `mbench list readouts` shows the others."
        )

    def benchmark_for(self, readout: Readout) -> Benchmark:
        data = self.benchmark
        return data if readout.needs_training_split else data.without_training_split()


def set_up(
    benchmark: object,
    metric: object,
    protocol: object,
    extraction: Mapping[str, Any],
    router: Router,
    controls: Sequence[object] = (),
) -> Setup:
    """`metric` and the values of `extraction` are None where the user has left them open."""
    rules: Protocol = default_registry().create("protocol", protocol, router)
    if isinstance(protocol, Protocol):  # it may have been changed, so its name says nothing
        rules.name = "live"

    def create(kind: Kind, spec: object) -> Any:
        return default_registry().create(kind, spec, router, rules.default_options)

    data: Benchmark = create("benchmark", benchmark)
    asked = router.parse(RunOptions).readout
    readouts = [create("readout", name) for name in (rules.readouts if asked == AUTO else [asked])]
    usual = data.default_metric or rules.metrics.get(data.kind)
    if all(readout.gives == "predictions" for readout in readouts):
        usual = rules.unfitted_metrics.get(data.kind, usual)
    if not (metric or usual):
        raise MbenchError(f"The {rules.name} protocol cannot score {data.kind}. Leave it out.")
    measure: Metric = create("metric", metric or usual)
    if (needs := measure.capabilities.needs) != data.kind:
        raise MbenchError(
            f"The metric {measure.name} needs {needs}, but {data.name} has {data.kind}. "
            f"Leave the metric out to use {usual}."
        )
    if rules.is_fixed and measure.name not in rules.metrics.values():
        raise MbenchError(
            f"The {rules.name} protocol is for {listing(rules.metrics.values())}, "
            f"not {measure.name}."
        )

    if rules.is_fixed and readouts[0].gives not in {
        create("readout", n).gives for n in rules.readouts
    }:
        raise MbenchError(
            f"The {rules.name} protocol is for the readout {listing(rules.readouts)}, not {asked}."
        )
    if not measure.capabilities.takes_predictions:
        readouts = [readout for readout in readouts if readout.gives == "features"]
    if not readouts:
        raise MbenchError(
            f"The readout {asked} gives predictions, which {measure.name} cannot score on "
            f"{data.name}. Leave out the readout, or any --metric and --protocol."
        )

    if controls and all(readout.gives == "predictions" for readout in readouts):
        raise MbenchError(
            f"The readout {readouts[0].name} fits nothing, so it takes no --control. To hold it "
            "against another model, use `mbench compare`."
        )

    theirs = [create("model", name) for name in rules.controls.get(data.kind, ())]
    specs = [*(() if rules.is_fixed else data.more_controls), *controls]
    distinct = {spec if isinstance(spec, str) else id(spec): spec for spec in specs}
    more = [create("model", spec) for spec in distinct.values()]
    defaults = {"pooling": rules.pooling, "layers": measure.capabilities.default_layers}
    how = parse_options(
        Extraction, defaults | {k: v for k, v in extraction.items() if v is not None}
    )
    return Setup(data, measure, rules, how, theirs, more, readouts)


def context_of(router: Router) -> Context | None:
    """Once every plugin has its options: one that has a `context` of its own keeps that name."""
    if "context" in router.declared:
        return None
    try:
        return router.parse(ContextOptions).context
    except MbenchError as error:
        raise MbenchError(
            f"Cannot use context={router.given['context']}. Give passage, none, or a number of "
            "words from 1."
        ) from error
