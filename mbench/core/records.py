"""What fine-tuning leaves on record: how a model was trained, and on what."""

import operator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from mbench.core.features import Pooling
from mbench.core.training import Validation


class Seen(BaseModel):
    """What a model was tuned on. `a | b` unites two, and an empty one is false.

    Attributes:
        groups: The groups, by the `family` of their benchmark.
        texts: Digests of the letters of the texts, from any data.
        responses: For data with no family, which may come back reworded: by the digest of a
            target's values, the ranks of those that were seen.
        phrases: Digests of each run of ten words, where the data were running text.
    """

    groups: dict[str, list[str]] = Field(default_factory=dict)
    texts: list[str] = Field(default_factory=list)
    responses: dict[str, list[int]] = Field(default_factory=dict)
    phrases: list[str] = Field(default_factory=list, exclude_if=operator.not_)

    def __bool__(self) -> bool:
        return bool(self.groups or self.texts or self.responses)

    def __or__(self, other: Seen) -> Seen:
        return Seen(
            groups=_united(self.groups, other.groups),
            texts=sorted({*self.texts, *other.texts}),
            responses=_united(self.responses, other.responses),
            phrases=sorted({*self.phrases, *other.phrases}),
        )


class Head(BaseModel):
    """A trained linear map of the last layer.

    Attributes:
        pooling: How it makes one vector of a text.
        classes, targets: It gives a logit for each class, or else a value for each target.
        validation: How it did on held-out training groups.
        stale: Whether the network was trained further without this head.
    """

    pooling: Pooling
    classes: list[Any] | None = None
    targets: list[str] | None = None
    validation: Validation | None = None
    stale: bool = False


class TrainingRecord(BaseModel):
    """How a model was trained: the file mbench.json in its folder.

    Attributes:
        name, tag, base, recipe, seed: What it is called, and what it came from.
        identity: A digest that is equal for runs that give the same model.
        half: 1 for the second half of a cross-fitted model, else 0.
        options: All that was asked for. Files stand as their digests.
        chosen: Those of the options that differ from their defaults.
        stages: What was done: each stage's benchmarks, data digests, settings and kept epoch.
        heads: By task: the pooling, the classes or targets, and the validation.
        simulated: Whether any of the data were simulated.
        provenance: The base's fingerprint, the device, precision and library versions.
    """

    format: Literal[1] = 1
    name: str
    tag: str
    base: str
    recipe: str
    identity: str
    seed: int
    half: int
    options: dict[str, Any]
    chosen: dict[str, Any]
    stages: list[dict[str, Any]]
    heads: dict[str, Head]
    simulated: bool
    provenance: dict[str, Any] = Field(default_factory=dict)

    @property
    def warnings(self) -> list[str]:
        return [
            f"Training ended at chance (within two standard errors) on {Path(name).name}: "
            f"{head.validation}."
            for name, head in self.heads.items()
            if head.validation and not head.validation.above_chance
        ]

    def summary(self) -> str:
        figures = [
            f"{Path(name).name} {head.validation}"
            for name, head in self.heads.items()
            if head.validation
        ]
        epochs = " then ".join(str(stage["settings"]["epochs"]) for stage in self.stages)
        flags = {
            "at chance": self.warnings,
            "simulated data": self.simulated,
        }
        how = [f"recipe {self.recipe}", f"seed {self.seed}", f"epochs {epochs}"]
        how += [f"{k}={v}" for k, v in self.chosen.items() if k not in {"seed", "epochs"}]
        return "; ".join([", ".join(how + [flag for flag, on in flags.items() if on]), *figures])


def _united(one: dict[str, list[Any]], other: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {key: sorted({*one.get(key, ()), *other.get(key, ())}) for key in one | other}
