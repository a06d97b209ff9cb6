"""The account that comes before any work: what is missing, and the memory and time it takes."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mbench.core.benchmark import Benchmark
from mbench.core.errors import MbenchError
from mbench.core.features import Extraction
from mbench.core.model import Model
from mbench.core.needs import Cost, Download, Workload, typical
from mbench.core.options import as_json, as_typed, option_flags
from mbench.core.questions import Reading, TrainingQuestionError
from mbench.core.readout import Readout
from mbench.data.sources import published_sources, text_lengths
from mbench.registry import default_registry
from mbench.store.paths import offline
from mbench.training.plan import TrainingPlan

if TYPE_CHECKING:
    from mbench.training.fitting import Fitted

LORA_RANK = 16
SAMPLE_CHARACTERS = 8000  # of text, on which reading is timed

log = logging.getLogger(__name__)


class NotAgreedError(TrainingQuestionError):
    def message(self) -> str:
        return super().message() if self.command else f"{self.cause}\nTo train it, pass train=True."


@dataclass(frozen=True)
class Scoring:
    name: str
    model: Model  # for one that is yet to be tuned, its base
    benchmarks: Sequence[Benchmark]
    readouts: Sequence[Readout]  # one for each benchmark
    how: Extraction

    @cached_property
    def cost(self) -> Cost | None:
        lengths: list[int] = []
        for benchmark in self.benchmarks if self.model.has_tokens else ():
            if (known := text_lengths(benchmark)) is None:
                return None
            lengths += [*known.target, *(known.train or ())]
        if not lengths:
            return None
        sample = typical(lengths, max(8, SAMPLE_CHARACTERS * len(lengths) // sum(lengths)))
        n_steps = len(lengths) / len(sample)
        work = Workload(sample, n_steps, self.how.device, self.how.precision)
        return self.model.cost(self.readouts[0].workload(work))


@dataclass(frozen=True)
class Account:
    """Its figures are worked out only when they are asked for."""

    plans: Sequence[TrainingPlan] = ()
    scorings: Sequence[Scoring] = ()

    @cached_property
    def trainings(self) -> list[Fitted]:
        if not self.plans:
            return []
        from mbench.training.fitting import fit

        return [fit(plan) for plan in self.plans]

    @cached_property
    def data(self) -> list[tuple[Benchmark, Download]]:
        benchmarks = [benchmark for scoring in self.scorings for benchmark in scoring.benchmarks]
        benchmarks += [benchmark for plan in self.plans for benchmark in plan.benchmarks]
        found, counted = [], set[str]()
        for benchmark in benchmarks:
            sizes = {s.address: s.size for s in published_sources(benchmark) if not s.locate()}
            if new := [size for address, size in sizes.items() if address not in counted]:
                n_bytes = None if None in new else sum(filter(None, new))
                found.append((benchmark, Download(benchmark.name, n_bytes, len(new))))
            counted.update(sizes)
        return found

    @cached_property
    def weights(self) -> list[Download]:
        found: list[Download] = []
        for model in [*(s.model for s in self.scorings), *(plan.base for plan in self.plans)]:
            with default_registry().suggesting(model.name):
                found += model.missing()
        return list(dict.fromkeys(found))

    @property
    def downloads(self) -> list[Download]:
        return [download for _, download in self.data] + self.weights

    def approve(self, *, train: bool, ask: Callable[[], bool] | None = None) -> None:
        """Log the account, or raise it. Training needs `train`, or else a yes from `ask`."""
        if not (self.plans or self.downloads):
            return
        if offline() and self.downloads:
            if len(self.downloads) == 1 and (train or not self.plans):
                return  # its own error says where to put it
            raise MbenchError(
                f"Files are missing, and MBENCH_OFFLINE is set.\n{self}\n"
                f"Where there is a connection, run:\n  {self._fetch_command()}"
            )
        for plan, cost, _ in self.trainings:
            if cost and not cost.fits:
                raise self._too_large(plan)
        if self.plans and not (train or ask):
            cause = f"{self.plans[0].plain_name} has not been trained like this.\n{self}"
            raise NotAgreedError(cause, [Reading("do all this", {})])
        log.info("%s", self)
        if self.plans and not train and ask and not ask():
            raise MbenchError("Nothing was downloaded or trained.")

    def to_dict(self) -> dict[str, Any]:
        def figures(cost: Cost | None) -> dict[str, Any]:
            return {**cost._asdict(), "fits": cost.fits} if cost else {}

        return {
            "downloads": [download._asdict() for download in self.downloads],
            "training": [
                {"name": plan.plain_name, **figures(cost), "changes": changes}
                for plan, cost, changes in self.trainings
            ],
            "scoring": [{"name": one.name, **figures(one.cost)} for one in self.scorings],
        }

    def __str__(self) -> str:
        if not (self.plans or self.scorings):
            return "Nothing is left to do."
        return "\n".join(["To do:", *(f"  {verb:8}  {text}" for verb, text in self._lines())])

    def _lines(self) -> Iterator[tuple[str, str]]:
        for name, n_bytes, n_files in self.downloads:
            files = f" in {n_files:,} files" if n_files > 1 else ""
            yield "download", f"{name}: {_size(n_bytes) if n_bytes else 'unknown size'}{files}"
        for plan, cost, changes in self.trainings:
            how = "".join(f", with {change}" for change in as_typed(changes))
            yield "train", f"{plan.plain_name}: {_figures(cost)}{how}"
            if cost and not cost.fits:
                yield "", "That will not fit." + ("" if plan.settings.lora else " LoRA needs less.")
        for scoring in self.scorings:
            yield "score", f"{scoring.name}: {_figures(scoring.cost)}"

        costs = [one.cost for one in (*self.trainings, *self.scorings)]  # type: ignore[attr-defined]
        n_bytes = sum(download.n_bytes or 0 for download in self.downloads)
        total = [f"{_size(n_bytes)} to download"] if n_bytes else []
        if costs and all(cost and cost.seconds for cost in costs):
            total.append(f"about {_time(sum(cost.seconds for cost in costs))} of computing")
        if total and len(self.downloads) + len(costs) > 1:
            yield "in all", ", and ".join(total)

    def _fetch_command(self) -> str:
        options = as_json(*(b.options for b, _ in self.data), changed_only=True, file=str)
        models = [word for download in self.weights for word in ("--model", download.name)]
        names = [benchmark.name for benchmark, _ in self.data]
        return shlex.join(["mbench", "data", "fetch", *names, *models, *option_flags(options)])

    def _too_large(self, plan: TrainingPlan) -> MbenchError:
        from mbench.training.fitting import fit

        cause = f"{plan.plain_name} will not fit in the memory, so nothing was started.\n{self}"
        if not plan.settings.lora:
            with suppress(MbenchError):
                lora = plan.settings.model_copy(update={"lora": LORA_RANK})
                cost = fit(replace(plan, settings=lora)).cost
                if cost and not cost.fits:
                    return MbenchError(
                        f"{cause}\nEven LoRA needs {_size(cost.n_bytes)}. {OTHERWISE}"
                    )
            purpose = "tune LoRA adapters instead, which is another method and needs peft"
            return TrainingQuestionError(cause, [Reading(purpose, {"lora": str(LORA_RANK)})])
        return MbenchError(f"{cause}\n{OTHERWISE}")


OTHERWISE = (
    "Use a smaller model or a larger machine. If more memory is there than mbench can see, "
    "say how much with the option memory_gb."
)


def _figures(cost: Cost | None) -> str:
    if cost is None:
        return "no estimate of time or memory"
    memory = f"{_size(cost.n_bytes)} of memory ({cost.device} has {_size(cost.free_bytes)} free)"
    return f"about {_time(cost.seconds)} and {memory}" if cost.seconds else f"at least {memory}"


def _size(n_bytes: int) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{max(1, n_bytes / 1e6):.0f} MB"


def _time(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:,.1f} hours"
