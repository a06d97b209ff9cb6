"""Options: giving each to the plugins that declare it, and writing them out again."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from mbench.core.errors import MbenchError, suggestion


def as_list(given: Any) -> Any:
    """An option's several values, which may be typed as "A,B"."""
    if isinstance(given, str):
        return [one.strip() for one in given.split(",")]
    return [given] if isinstance(given, int) else given


Names = Annotated[list[str] | None, BeforeValidator(as_list)]


class Router:
    """Hands out the user's options, and remembers which were asked for.

    KEY goes to everything that declares it, and KIND.KEY only to that kind of plugin. A router
    with a `scope` also hands out SCOPE.KEY, which goes before both.
    """

    def __init__(self, given: Mapping[str, Any], scope: str | None = None) -> None:
        self.given, self._scope = given, scope
        self.declared: set[str] = set()

    def options_for(self, schema: type[BaseModel], kind: str | None = None) -> dict[str, Any]:
        prefixes = ["", *(f"{scope}." for scope in (kind, self._scope) if scope)]
        keys = {prefix + key: key for prefix in prefixes for key in schema.model_fields}
        self.declared.update(keys)
        return {key: self.given[typed] for typed, key in keys.items() if typed in self.given}

    def parse[M: BaseModel](self, schema: type[M], defaults: Mapping[str, Any] = {}) -> M:
        return parse_options(schema, {**defaults, **self.options_for(schema)})

    @property
    def used(self) -> dict[str, Any]:
        return {key: value for key, value in self.given.items() if key in self.declared}


def parse_options[M: BaseModel](schema: type[M], given: Mapping[str, Any]) -> M:
    """Validate those of the `given` options that `schema` declares."""
    try:
        return schema.model_validate({k: v for k, v in given.items() if k in schema.model_fields})
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0]) if problem["loc"] else "options"
        if problem["type"] == "missing" and len(problem["loc"]) == 1:
            raise MbenchError(f"The option {key} is required. Add --option {key}=VALUE.") from error
        setting = f"{key}={given[key]}" if key in given else key
        raise MbenchError(f"Cannot use {setting}. {problem['msg']}.") from error


def refuse_unknown(given: Iterable[str], declared: Iterable[str], where: str = "this run") -> None:
    known = set(declared)
    if unknown := [key for key in given if key not in known]:
        alike = {key for key in known if ("." in key) == ("." in unknown[0])}
        raise MbenchError(
            f"Nothing in {where} has the option {unknown[0]!r}. {suggestion(unknown[0], alike)}"
        )


def as_json(
    *option_sets: BaseModel,
    changed_only: bool = False,
    file: Callable[[Path], str] = lambda path: path.name,
) -> dict[str, Any]:
    """Options as they are stored. `file` gives what stands for a path."""
    stored: dict[str, Any] = {}
    for options in option_sets:
        values = options.model_dump(mode="json", exclude_defaults=changed_only)
        paths = {k: v for k, v in options if k in values and isinstance(v, Path)}
        stored |= values | {key: file(path.expanduser()) for key, path in paths.items()}
    return stored


def of_owners(owners: Iterable[tuple[str, BaseModel]], **how: Any) -> dict[str, Any]:
    """`as_json` of all, and also KIND.KEY for a key to which two kinds give different values."""
    by_kind: dict[str, dict[str, Any]] = {}
    stored: dict[str, Any] = {}
    for kind, options in owners:
        stored |= (own := as_json(options, **how))
        by_kind.setdefault(kind, {}).update(own)
    shared = {key for own in by_kind.values() for key in own if own[key] != stored[key]}
    return stored | {
        f"{kind}.{key}": own[key] for kind, own in by_kind.items() for key in own if key in shared
    }


def as_typed(options: Mapping[str, Any]) -> list[str]:
    """KEY=VALUE for each option that is set, as on the command line."""

    def spelled(value: object) -> str:
        if isinstance(value, list | tuple):
            return ",".join(map(spelled, value))
        return str(value).lower() if isinstance(value, bool) else str(value)

    return [f"{key}={spelled(value)}" for key, value in options.items() if value is not None]


def option_flags(options: Mapping[str, Any]) -> list[str]:
    return [word for option in as_typed(options) for word in ("--option", option)]
