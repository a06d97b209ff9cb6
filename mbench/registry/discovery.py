"""Loading plugins and calling their hooks, so that a broken one harms no other."""

import copy
import inspect
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.metadata import entry_points
from typing import Any

import pluggy

from mbench.core.errors import MbenchError, one_line
from mbench.registry import hookspecs

log = logging.getLogger(__name__)
Loaders = Iterable[tuple[str, Callable[[], object]]]


def installed() -> Loaders:
    return [(point.name, point.load) for point in entry_points(group="mbench")]


class Plugins:
    def __init__(self, loaders: Loaders) -> None:
        self._manager = pluggy.PluginManager("mbench")
        self._manager.add_hookspecs(hookspecs)
        self.failures: dict[str, str] = {}
        for name, load in loaders:
            self._add(name, load)

    @property
    def names(self) -> list[str]:
        return sorted(name for name, _ in self._manager.list_name_plugin())

    def implementations(self, hook: str) -> Iterator[pluggy.HookImpl]:
        """In pluggy's calling order, without the plugins that have failed."""
        for implementation in reversed(getattr(self._manager.hook, hook).get_hookimpls()):
            if implementation.plugin_name not in self.failures:
                yield implementation

    def first_result(self, hook: str, **arguments: Any) -> tuple[Any, pluggy.HookImpl | None]:
        """What pluggy gives for a firstresult hook, and its origin unless a wrapper changed it.

        An implementation that raises is passed over, and counts only if no other has a result.
        """
        results: list[tuple[Any, pluggy.HookImpl]] = []
        errors: list[str] = []

        def guarded(own: pluggy.HookImpl, *values: Any) -> Any:
            try:
                results.append((own.function(*values), own))
            except MbenchError:
                raise
            except (Exception, SystemExit) as error:
                spec = arguments["spec"]
                what = repr(spec) if isinstance(spec, str) else f"a {type(spec).__name__}"
                errors.append(
                    f"The plugin {own.plugin_name} could not look up {what}: {one_line(error)}."
                )
                return None
            return results[-1][0]

        stand_ins = [copy.copy(own) for own in self.implementations(hook)][::-1]
        for one in (one for one in stand_ins if not (one.wrapper or one.hookwrapper)):
            one.function = partial(guarded, copy.copy(one))  # type: ignore[misc]
        result = self._manager._hookexec(hook, stand_ins, arguments, firstresult=True)
        if errors and result is None:
            raise MbenchError(errors[0])
        for message in errors:
            log.warning("%s", message)
        return result, next((own for given, own in results if given is result), None)

    def fail(self, name: str, error: BaseException) -> None:
        self.failures[name] = one_line(error)
        log.warning("The plugin %s is skipped: %s.", name, self.failures[name])

    def _add(self, name: str, load: Callable[[], object]) -> None:
        while self._manager.has_plugin(name) or name in self.failures:
            name += "+"  # two packages may give their entry points one name
        try:
            plugin = load()
            _check_hooks(plugin)
            self._manager.register(plugin, name)
        except (Exception, SystemExit) as error:
            self.fail(name, error)


def call(implementation: pluggy.HookImpl, **arguments: Any) -> Any:
    return implementation.function(*(arguments[name] for name in implementation.argnames))


def module_of(implementation: pluggy.HookImpl) -> str:
    plugin = implementation.plugin
    return plugin.__name__ if inspect.ismodule(plugin) else plugin.__module__


def _check_hooks(plugin: object) -> None:
    """Raise for a misspelt hook or a wrong signature, before anything is registered."""
    trial = pluggy.PluginManager("mbench")
    trial.add_hookspecs(hookspecs)
    trial.register(plugin)
    trial.check_pending()
