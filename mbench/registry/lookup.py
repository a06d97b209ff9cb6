"""From a name, a path or an object to a plugin."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args

from mbench.core.benchmark import Benchmark
from mbench.core.errors import MbenchError, ModelNotFoundError, one_line, suggestion
from mbench.core.metric import Metric
from mbench.core.model import Model
from mbench.core.options import Router, refuse_unknown
from mbench.core.plugin import Plugin, made_in, modules_of
from mbench.core.protocols import Protocol
from mbench.core.readout import Readout
from mbench.core.recipes import Recipe
from mbench.core.training import End, EpochEnd, Event, Listener, Start, Step
from mbench.registry.discovery import Loaders, Origin, Plugins, current_call, installed
from mbench.store.trained import TrainedModel

Kind = Literal["model", "benchmark", "metric", "readout", "protocol", "recipe"]
KINDS: tuple[Kind, ...] = get_args(Kind)
CONTRACTS: dict[Kind, type] = {
    "model": Model,
    "benchmark": Benchmark,
    "metric": Metric,
    "readout": Readout,
    "protocol": Protocol,
    "recipe": Recipe,
}
RESOLVED = ("model", "benchmark", "recipe")  # the kinds that may be paths and objects too
EVENT_HOOKS = {Start: "start", Step: "step", EpochEnd: "epoch_end", End: "end"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    kind: Kind
    plugin: str
    modules: tuple[str, ...] | None  # None for a live object, whose code and state cannot be known
    name: str
    factory: Callable[[], Any]
    description: str = ""

    def create(self) -> Any:
        try:
            made = self.factory()
        except MbenchError:
            raise
        except Exception as error:
            raise MbenchError(
                f"The plugin {self.plugin} could not create {self.name}: {one_line(error)}."
            ) from error
        if not isinstance(made, contract := CONTRACTS[self.kind]):
            raise MbenchError(
                f"The plugin {self.plugin} made a {type(made).__name__} for {self.name}, "
                f"which is not an mbench.{contract.__name__}."
            )
        plugin: Any = made
        plugin.name = self.name or plugin.name or type(plugin).__name__
        return made_in(plugin, self.modules)


class Registry:
    def __init__(self, loaders: Loaders) -> None:
        self.plugins = Plugins(loaders)
        self._entries = [entry for kind in KINDS for entry in self._collect(kind)]

    def entries(self, kind: Kind) -> list[Entry]:
        sound = [entry for entry in self._entries if entry.plugin not in self.plugins.failures]
        return sorted((entry for entry in sound if entry.kind == kind), key=lambda e: e.name)

    def find(self, kind: Kind, spec: object) -> Entry:
        """A live plugin object, else a registered name, else whatever a plugin resolves."""
        if isinstance(spec, CONTRACTS[kind]):
            return Entry(kind, "", None, "", lambda: spec)
        claims = [e for e in self.entries(kind) if isinstance(spec, str) and e.name == spec]
        if len(claims) > 1:
            plugins = " and ".join(sorted(entry.plugin for entry in claims))
            raise MbenchError(f"The plugins {plugins} both offer the {kind} {spec}. Uninstall one.")
        if entry := claims[0] if claims else self._resolve(kind, spec):
            return entry
        if isinstance(spec, type):
            raise MbenchError(f"Pass an instance as the {kind}: {spec.__name__}(), not the class.")
        if not isinstance(spec, str | os.PathLike):
            raise MbenchError(f"Cannot use a {type(spec).__name__} as a {kind}.")
        nor_path = ", and there is no such path" if kind in RESOLVED else ""
        raise MbenchError(f"Unknown {kind} '{spec}'{nor_path}. {self.suggest(kind, str(spec))}")

    def create(
        self,
        kind: Kind,
        spec: object,
        router: Router | None = None,
        defaults: Mapping[str, Any] = {},
    ) -> Any:
        """With a `router`, the plugin has its options: the user's, or else `defaults`."""
        made = self.find(kind, spec).create()
        if router is None:
            return made
        return made.configured({**defaults, **router.options_for(made.Options, kind)})

    def resolve(self, what: str, spec: object, **more: Any) -> tuple[Any, Origin | None]:
        """The first resolver's answer, and its origin unless a wrapper changed it."""
        answer, call = self.plugins.call(f"mbench_resolve_{what}", spec=spec, **more)
        shown = repr(spec) if isinstance(spec, str) else f"a {type(spec).__name__}"
        for plugin, error in call.errors.items():
            message = f"The plugin {plugin} could not look up {shown}: {one_line(error)}."
            if answer is None:
                raise MbenchError(message)
            log.warning("%s", message)
        return answer, call.origin if answer is call.answer else None

    def announcer(self) -> Listener:
        """Calls the training hooks. One that fails is dropped for that run, which goes on."""
        dropped: dict[str, list[str]] = {name: [] for name in EVENT_HOOKS.values()}

        def announce(event: Event) -> None:
            name = EVENT_HOOKS[type(event)]
            _, call = self.plugins.call(f"mbench_training_{name}", dropped[name], event=event)
            for plugin, error in call.errors.items():
                dropped[name].append(plugin)
                log.warning("A hook of %s is dropped: %s.", plugin, one_line(error))

        return announce

    def suggest(self, kind: Kind, name: str) -> str:
        return suggestion(name, {entry.name for entry in self.entries(kind)})

    @contextmanager
    def suggesting(self, model: str) -> Iterator[None]:
        """A name that was tried on the Hub in vain may be a misspelling of a registered one."""
        try:
            yield
        except ModelNotFoundError as error:
            if any(entry.name == model for entry in self.entries("model")):
                raise
            raise MbenchError(f"{error} {self.suggest('model', model)}") from error

    def _collect(self, kind: Kind) -> list[Entry]:
        entries: list[Entry] = []

        def register(name: str, factory: Any, description: str = "") -> None:
            if not (isinstance(name, str) and name and callable(factory)):
                raise TypeError(f"register needs a name and a callable, not {name!r}, {factory!r}")
            plugin, module = current_call.get().origin
            entries.append(Entry(kind, plugin, (module,), name, factory, str(description)))

        _, call = self.plugins.call(f"mbench_register_{kind}s", register=register)
        for plugin, error in call.errors.items():
            self.plugins.fail(plugin, error)
        return entries

    def _resolve(self, kind: Kind, spec: object) -> Entry | None:
        if kind not in RESOLVED:
            return None
        name = os.fspath(spec) if isinstance(spec, str | os.PathLike) else ""
        name = spec.name if isinstance(spec, TrainedModel) else name
        built_on: list[Plugin] = []

        def find(kind: Kind, spec: object) -> Plugin:
            built_on.append(self.create(kind, spec))
            return built_on[-1]

        factory, origin = self.resolve(kind, spec, find=find)
        if not factory:
            return None
        modules, behind = None, [modules_of(plugin) for plugin in built_on]
        if origin and name and all(behind):
            modules = (origin.module, *(m for own in behind if own for m in own[0] | own[1]))
        # A recipe's name becomes part of a model's, which a path cannot.
        name = "" if kind == "recipe" else name
        return Entry(kind, origin.plugin if origin else "wrapper", modules, name, factory)


@cache
def default_registry() -> Registry:
    return Registry(installed())


def create(kind: Kind, spec: object, /, **options: Any) -> Any:
    """Make an installed plugin, to use it directly or to build on it.

    Args:
        kind: "model", "benchmark", "metric", "readout", "protocol" or "recipe".
        spec: Its name, or whatever else `score` takes for that kind.
        **options: The plugin's options.

    Example:
        responses = mbench.create("benchmark", "demo.tom").load().target
    """
    if kind not in KINDS:
        raise MbenchError(f"There is no kind of plugin {kind!r}. {suggestion(kind, KINDS)}")
    plugin = default_registry().create(kind, spec, router := Router(options))
    refuse_unknown(options, router.declared)
    return plugin
