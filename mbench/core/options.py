"""Giving each option to the plugins that declare it."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from mbench.core.errors import MbenchError, suggestion

M = TypeVar("M", bound=BaseModel)


def _split(names: Any) -> Any:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


Names = Annotated[list[str] | None, BeforeValidator(_split)]  # also as "A,B"


def parse_options(schema: type[M], given: Mapping[str, Any]) -> M:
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


def refuse_unknown(given: Iterable[str], schemas: Iterable[type[BaseModel]]) -> None:
    declared = {key for schema in schemas for key in schema.model_fields}
    for key in given:
        if key not in declared:
            raise MbenchError(
                f"Nothing in this run has the option {key!r}. {suggestion(key, declared)}"
            )
