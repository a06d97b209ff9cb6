"""What models, benchmarks, metrics, readouts, protocols and recipes have in common."""

import copy
import typing
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self

import pluggy
from pydantic import BaseModel

from mbench.core.options import parse_options

hookimpl = pluggy.HookimplMarker("mbench")


class NoOptions(BaseModel):
    pass


class Plugin:
    """The base of all that a package can register. Creating one must read no data or weights.

    Attributes:
        name: What the user called it. The registry sets it.
        Options: A pydantic model of the options that it takes. `options` has their values.
    """

    name: str = ""
    Options: type[BaseModel] = NoOptions
    # The registry sets this to the modules whose hooks made it. It is None for an object that was
    # passed in, whose results are never reused.
    _made_in: tuple[str, ...] | None = None

    @cached_property
    def options(self) -> Any:
        return parse_options(self.Options, {})

    def configured(self, given: Mapping[str, Any]) -> Self:
        """A copy with those of the `given` options that this plugin declares."""
        plugin = copy.copy(self)
        earlier = self.options.model_dump() if "options" in vars(self) else {}
        plugin.options = parse_options(self.Options, earlier | dict(given))
        return plugin


def modules_of(plugin: Plugin) -> tuple[set[str], set[str]] | None:
    """Those that define its classes, and those whose hooks made it; None if that is unknown."""
    classes = {base.__module__ for base in type(plugin).__mro__ if issubclass(base, Plugin)}
    return None if plugin._made_in is None else (classes, set(plugin._made_in))


def made_in[P: Plugin](plugin: P, modules: tuple[str, ...] | None) -> P:
    plugin._made_in = modules
    return plugin


class Register(typing.Protocol):
    def __call__(self, name: str, factory: Callable[[], Any], description: str = "") -> None: ...
