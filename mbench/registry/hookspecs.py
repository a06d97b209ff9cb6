"""The hooks that a plugin may implement."""

from collections.abc import Callable
from typing import Any, Protocol

import pluggy

from mbench.core.contracts import Benchmark, Model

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


@hookspec(firstresult=True)
def mbench_resolve_model(spec: object) -> Callable[[], Model] | None:
    """A factory for what cannot be listed, such as a path or a live object; else None."""


@hookspec(firstresult=True)
def mbench_resolve_benchmark(spec: object) -> Callable[[], Benchmark] | None:
    """A factory for what cannot be listed, such as a path or a DataFrame; else None."""
