"""Results as others may see them: the newest of each kind, with no local paths."""

from collections.abc import Callable, Hashable, Iterable
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from mbench.core.result import Score
from mbench.store import results
from mbench.store.digests import digest


def public_results() -> list[Score]:
    """Of results with the same names, options and stimuli, only the newest stays."""

    def kind(result: Score) -> Hashable:
        names = [result.provenance["model"]["name"], result.provenance["benchmark"]["name"]]
        # Data in memory has no lasting name, so other data is another benchmark.
        outdated = {} if result.benchmark.startswith("live:") else {"data": None, "n_targets": None}
        return digest(names, variant_of(result), terms_of(result) | outdated)

    return [_public(result) for result in newest(results.stored_results(), kind)]


def newest(found: Iterable[Score], kind: Callable[[Score], Hashable]) -> list[Score]:
    in_order = sorted(found, key=lambda result: str(result.provenance["created"]))
    return list({kind(result): result for result in in_order}.values())


def terms_of(result: Score) -> dict[str, Any]:
    """All that two results must share to be ranked together."""
    made = result.provenance
    # Results of format 1 list `readout` among their options, and a head's list its training file.
    ignored = {"readout", "train", "encoding"} if result.readout == "head" else {"readout"}
    options = made["scoring_options"]
    return {
        "benchmark": result.benchmark,
        "version": made["benchmark"]["version"],
        "metric": result.metric,
        "protocol": result.protocol,
        "readout": result.readout,
        "options": {k: v for k, v in options.items() if v is not None and k not in ignored},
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
