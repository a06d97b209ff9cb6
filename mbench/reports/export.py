"""Results as others may see them: the newest of each kind, with no local paths."""

import logging
from collections.abc import Callable, Hashable, Iterable
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from pydantic import BaseModel, FiniteFloat, ValidationError

from mbench.core.result import Score
from mbench.store import results
from mbench.store.digests import digest

log = logging.getLogger(__name__)


class _Training(BaseModel):
    base: str
    recipe: str
    options: dict[str, Any]


class _Model(BaseModel):
    name: str
    fingerprint: Any
    training: _Training | None = None


class _Benchmark(BaseModel):
    name: str
    kind: str
    version: Any


class _Provenance(BaseModel):
    created: str
    model: _Model
    benchmark: _Benchmark
    data: dict[str, str] | None
    stimuli: str
    responses: str
    scoring_options: dict[str, Any]
    chosen: dict[str, Any]
    influence: list[FiniteFloat] | None


def is_rankable(result: Score) -> bool:
    """Whether its provenance has all that rankings and reports rely on."""
    try:
        _Provenance.model_validate(result.provenance, strict=True)
    except ValidationError:
        log.warning(
            "A result of %s on %s has a damaged provenance, so it is not used.",
            result.model,
            result.benchmark,
        )
        return False
    return True


def public_results() -> list[Score]:
    """Of results with the same names, options and stimuli, only the newest stays."""

    def kind(result: Score) -> Hashable:
        names = [result.provenance[part]["name"] for part in ("model", "benchmark")]
        # Data in memory has no lasting name, so other data is another benchmark.
        outdated = {} if result.benchmark.startswith("live:") else {"data": None, "n_targets": None}
        return digest(names, variant_of(result), terms_of(result) | outdated)

    return [
        _public(result) for result in newest(filter(is_rankable, results.stored_results()), kind)
    ]


def newest(found: Iterable[Score], kind: Callable[[Score], Hashable]) -> list[Score]:
    in_order = sorted(found, key=lambda result: str(result.provenance["created"]))
    return list({kind(result): result for result in in_order}.values())


def terms_of(result: Score) -> dict[str, Any]:
    """All that two results must share to be ranked together."""
    made = result.provenance
    by_head = result.scored_layers == ["head"]
    readout = "head" if by_head else "probe" if made["benchmark"]["kind"] == "labels" else None
    # Which training file a probe would have read is nothing to a head.
    ignored = {"readout", "train", "encoding"} if by_head else {"readout"}
    return {
        "benchmark": result.benchmark,
        "version": made["benchmark"]["version"],
        "metric": result.metric,
        "protocol": result.protocol,
        "readout": readout,
        "options": {k: v for k, v in made["scoring_options"].items() if k not in ignored},
        "simulated": result.simulated,
        "n_stimuli": result.n_stimuli,
        "n_targets": result.n_targets,
        "stimuli": made["stimuli"],
        "data": digest(sorted(made["data"].values())) if made["data"] else made["responses"],
    }


def variant_of(result: Score) -> str:
    """How the model was read, where that was not the usual way."""
    chosen = result.provenance["chosen"]
    return ", ".join(f"{key} {value}" for key, value in chosen.items())


def _public(result: Score) -> Score:
    made = _without_paths(result.provenance)
    names = {part: made[part]["name"] for part in ("model", "benchmark")}
    return result.model_copy(update={**names, "provenance": made})


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    if isinstance(value, list) and not (value and isinstance(value[0], float)):
        return [_without_paths(item) for item in value]
    if isinstance(value, str) and value.startswith("/"):
        return PurePosixPath(value).name
    if isinstance(value, str) and (value[1:3] == ":\\" or value.startswith("\\\\")):
        return PureWindowsPath(value).name
    return value
