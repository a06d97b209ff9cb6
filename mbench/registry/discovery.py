"""Loading plugins, so that a broken one harms no other.

Each hook implementation is registered within a guard. pluggy then calls them as it calls any.
"""

import inspect
import logging
from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from importlib.metadata import entry_points
from types import SimpleNamespace
from typing import Any, NamedTuple

import pluggy

from mbench.core.errors import MbenchError, one_line
from mbench.registry import hookspecs

log = logging.getLogger(__name__)

Loaders = Iterable[tuple[str, Callable[[], object]]]


class Origin(NamedTuple):
    plugin: str
    module: str


@dataclass
class Call:
    """What happens within one call of a hook."""

    skipped: Collection[str]
    origin: Origin = field(default=Origin("", ""))  # of the implementation that ran last
    answer: Any = None  # what that one returned, before any wrapper had its say
    errors: dict[str, BaseException] = field(default_factory=dict)  # by plugin


current_call: ContextVar[Call] = ContextVar("current_call")


def installed() -> Loaders:
    return [(point.name, point.load) for point in entry_points(group="mbench")]


class Plugins:
    def __init__(self, loaders: Loaders) -> None:
        self._manager = _new_manager()
        self.failures: dict[str, str] = {}
        for name, load in loaders:
            self._add(name, load)

    @property
    def names(self) -> list[str]:
        return sorted(name for name, _ in self._manager.list_name_plugin())

    def call(self, hook: str, skipped: Collection[str] = (), **arguments: Any) -> tuple[Any, Call]:
        """pluggy's result, and what happened. An implementation that raises counts as silent."""
        token = current_call.set(call := Call({*skipped, *self.failures}))
        try:
            return getattr(self._manager.hook, hook)(**arguments), call
        finally:
            current_call.reset(token)

    def fail(self, name: str, error: BaseException) -> None:
        self.failures[name] = one_line(error)
        log.warning("The plugin %s is skipped: %s.", name, self.failures[name])

    def _add(self, name: str, load: Callable[[], object]) -> None:
        while self._manager.has_plugin(name) or name in self.failures:
            name += "+"  # two packages may give their entry points one name
        try:
            self._manager.register(_guarded(name, load()), name)
        except (Exception, SystemExit) as error:
            self.fail(name, error)


def _new_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("mbench")
    manager.add_hookspecs(hookspecs)
    return manager


def _guarded(name: str, plugin: object) -> SimpleNamespace:
    """The plugin's hooks within guards. This raises for a misspelt hook or a wrong signature."""
    trial, hooks = _new_manager(), {}
    trial.register(plugin)
    trial.check_pending()
    origin = Origin(name, plugin.__name__ if inspect.ismodule(plugin) else plugin.__module__)
    for attribute in dir(plugin):
        if (marks := trial.parse_hookimpl_opts(plugin, attribute)) is not None:
            spec = getattr(trial.hook, marks.get("specname") or attribute).spec
            resolves, function = bool(spec and spec.opts["firstresult"]), getattr(plugin, attribute)
            if not (marks.get("wrapper") or marks.get("hookwrapper")):
                hooks[attribute] = _guard(function, origin, resolves=resolves)
            elif resolves:
                hooks[attribute] = function
            else:
                raise TypeError(f"only a resolver may be a wrapper, and {attribute} is none")
    return SimpleNamespace(**hooks)


def _guard(function: Callable[..., Any], origin: Origin, *, resolves: bool) -> Callable[..., Any]:
    @wraps(function)
    def guarded(*args: Any, **keywords: Any) -> Any:
        call = current_call.get()
        call.origin, call.answer = origin, None
        try:
            if origin.plugin not in call.skipped:
                call.answer = function(*args, **keywords)
        except (Exception, SystemExit) as error:
            if resolves and isinstance(error, MbenchError):
                raise  # the name is this resolver's, and the message is for the user
            call.errors[origin.plugin] = error
        return call.answer

    return guarded
