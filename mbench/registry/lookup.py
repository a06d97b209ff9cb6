"""From a name, a path or an object to a model, benchmark or metric."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal, get_args

from mbench.core.contracts import Benchmark, Metric, Model
from mbench.core.errors import MbenchError, ModelNotFoundError, one_line, suggestion
from mbench.core.recipes import Recipe
from mbench.core.training import End, EpochEnd, Event, Listener, Start, Step
from mbench.registry.discovery import Loaders, Plugins, call, installed, module_of
from mbench.store.trained import TrainedModel

Kind = Literal["model", "benchmark", "metric", "recipe"]
KINDS: tuple[Kind, ...] = get_args(Kind)
CONTRACTS: dict[Kind, type] = {
    "model": Model,
    "benchmark": Benchmark,
    "metric": Metric,
    "recipe": Recipe,
}
EVENT_HOOKS = {Start: "start", Step: "step", EpochEnd: "epoch_end", End: "end"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    kind: Kind
    plugin: str
    module: str | None  # None for a live object, whose code and state cannot be known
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
        return plugin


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
        if not isinstance(spec, str | os.PathLike):
            raise MbenchError(f"Cannot use a {type(spec).__name__} as a {kind}.")
        nor_path = "" if kind == "metric" else ", and there is no such path"
        raise MbenchError(f"Unknown {kind} '{spec}'{nor_path}. {self.suggest(kind, str(spec))}")

    def create(self, kind: Kind, spec: object) -> Any:
        return self.find(kind, spec).create()

    def announcer(self) -> Listener:
        """Calls the training hooks. One that fails is dropped for that run, which goes on."""
        dropped = []

        def announce(event: Event) -> None:
            for hook in self.plugins.implementations(f"mbench_training_{EVENT_HOOKS[type(event)]}"):
                try:
                    if hook not in dropped:
                        call(hook, event=event)
                except Exception as error:
                    dropped.append(hook)
                    log.warning("A hook of %s is dropped: %s.", hook.plugin_name, one_line(error))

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

        def register(
            plugin: str, module: str, name: str, factory: Any, description: str = ""
        ) -> None:
            if not (isinstance(name, str) and name and callable(factory)):
                raise TypeError(f"register needs a name and a callable, not {name!r}, {factory!r}")
            entries.append(Entry(kind, plugin, module, name, factory, str(description)))

        for hook in self.plugins.implementations(f"mbench_register_{kind}s"):
            try:
                call(hook, register=partial(register, hook.plugin_name, module_of(hook)))
            except (Exception, SystemExit) as error:
                self.plugins.fail(hook.plugin_name, error)
        return entries

    def _resolve(self, kind: Kind, spec: object) -> Entry | None:
        if kind == "metric":
            return None
        name = os.fspath(spec) if isinstance(spec, str | os.PathLike) else ""
        name = spec.name if isinstance(spec, TrainedModel) else name
        factory, hook = self.plugins.first_result(
            f"mbench_resolve_{kind}", spec=spec, find=self.create
        )
        if not factory:
            return None
        plugin, module = (hook.plugin_name, module_of(hook)) if hook else ("wrapper", None)
        # A recipe's name becomes part of a model's, which a path cannot.
        return Entry(
            kind, plugin, module if name else None, "" if kind == "recipe" else name, factory
        )


@cache
def default_registry() -> Registry:
    return Registry(installed())
