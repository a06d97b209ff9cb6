"""The record of how a result was made. It is a plain dict, whose keys and types are checked."""

from typing import Any, NotRequired, TypedDict

from pydantic import ConfigDict, FiniteFloat, with_config

OPEN = ConfigDict(extra="allow")


@with_config(OPEN)
class ModelFacts(TypedDict):
    """Whatever the model's own `provenance` gives stands beside these."""

    name: str
    fingerprint: Any
    training: NotRequired[Any]


@with_config(OPEN)
class BenchmarkFacts(TypedDict):
    name: str
    kind: str
    version: Any
    citation: Any


@with_config(OPEN)
class Provenance(TypedDict):
    """How a result was made, as a dict.

    Attributes:
        created: The time, in ISO format.
        key: What must match for the result to be reused; None if it never is.
        model: Its `name`, `fingerprint`, any `training`, and its revision on the Hub.
        benchmark: Its `name`, `kind`, `version` and `citation`.
        readout: What else decided how the model was read, such as the prompts in full.
        controls: The fingerprint of each control that the benchmark or the user added.
        data: The digest of each data file, or of a folder of more than ten.
        stimuli, responses: Digests of the ids that were tested, and of the target's values.
        held_out: Whether groups were left out because a model was tuned on them.
        options: Those of the model, benchmark, metric and readout.
        scoring_options: Those that results must share to be ranked together.
        chosen: The ways of reading the model that differ from the defaults.
        pooling, precision, device: As used. `asked_for` has them as they were asked for.
        code, versions: A digest of the code, and the versions of the libraries.
        influence: The units' influence in brief, by which a merged leaderboard marks ties.
        merged_from: The export that the result came from, if it was merged.
    """

    created: str
    key: str | None
    model: ModelFacts
    benchmark: BenchmarkFacts
    readout: NotRequired[dict[str, Any]]
    controls: NotRequired[dict[str, Any]]
    data: dict[str, str] | None
    stimuli: str
    responses: str
    held_out: bool
    options: dict[str, Any]
    scoring_options: dict[str, Any]
    chosen: dict[str, Any]
    pooling: str
    precision: str | None
    device: str | None
    asked_for: dict[str, Any]
    code: str | None
    versions: dict[str, str]
    influence: list[FiniteFloat] | None
    merged_from: NotRequired[str]
