"""The hooks that a plugin may implement."""

from collections.abc import Callable
from typing import Any, Protocol

import pluggy

from mbench.core.contracts import Benchmark, Model
from mbench.core.recipes import Recipe
from mbench.core.training import End, EpochEnd, Start, Step

hookspec = pluggy.HookspecMarker("mbench")


class Register(Protocol):
    def __call__(self, name: str, factory: Callable[[], Any], description: str = "") -> None: ...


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
def mbench_resolve_benchmark(spec: object) -> Callable[[], Benchmark] | None:
    """A factory for what cannot be listed, such as a path or a DataFrame; else None."""


@hookspec(firstresult=True)
def mbench_resolve_recipe(spec: object) -> Callable[[], Recipe] | None:
    """A factory for what cannot be listed, such as a file; else None."""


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
