"""The hooks that a plugin may implement."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pluggy

from mbench.core.benchmark import Benchmark, Imported
from mbench.core.model import Model
from mbench.core.plugin import Register
from mbench.core.recipes import Recipe
from mbench.core.training import End, EpochEnd, Start, Step

hookspec = pluggy.HookspecMarker("mbench")


@hookspec
def mbench_register_models(register: Register) -> None:
    """Call `register` for each model. A factory runs only when its name is used."""


@hookspec
def mbench_register_benchmarks(register: Register) -> None:
    """Call `register` for each benchmark."""


@hookspec
def mbench_register_metrics(register: Register) -> None:
    """Call `register` for each metric."""


@hookspec
def mbench_register_readouts(register: Register) -> None:
    """Call `register` for each way of reading a model."""


@hookspec
def mbench_register_protocols(register: Register) -> None:
    """Call `register` for each protocol."""


@hookspec
def mbench_register_recipes(register: Register) -> None:
    """Call `register` for each fine-tuning recipe."""


@hookspec(firstresult=True)
def mbench_resolve_model(
    spec: object, find: Callable[[str, object], Any]
) -> Callable[[], Model] | None:
    """A factory for what cannot be listed, such as a path or a live object; else None.

    `find("model", name)` makes another model, for a name that is a suffix on that one.
    """


@hookspec(firstresult=True)
def mbench_resolve_benchmark(
    spec: object, find: Callable[[str, object], Any]
) -> Callable[[], Benchmark] | None:
    """A factory for what cannot be listed, such as a path or a DataFrame; else None."""


@hookspec(firstresult=True)
def mbench_resolve_recipe(spec: object) -> Callable[[], Recipe] | None:
    """A factory for what cannot be listed, such as a file; else None."""


@hookspec(firstresult=True)
def mbench_resolve_preset(spec: str) -> Callable[[Path, Path, dict[str, Any]], Imported] | None:
    """For `import-bids --preset`: a function of the BIDS folder, the output and the settings."""


@hookspec
def mbench_training_start(event: Start) -> None:
    """A run begins or resumes."""


@hookspec
def mbench_training_step(event: Step) -> None:
    """The weights have been updated."""


@hookspec
def mbench_training_epoch_end(event: EpochEnd) -> None:
    """An epoch has been validated."""


@hookspec
def mbench_training_end(event: End) -> None:
    """A run is complete."""
