"""What fine-tuning is asked to do: a recipe's stages, and the settings."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from mbench.core.plugin import Plugin

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Stage(BaseModel, extra="forbid"):
    """Benchmarks that are trained on together.

    Attributes:
        benchmarks: The weight of each one's loss, by its name or path.
        options: Settings such as `epochs` and the benchmarks' options, unless the user gives them.
    """

    benchmarks: dict[str, Positive] = Field(min_length=1)
    options: dict[str, Any] = Field(default_factory=dict)


class Recipe(Plugin):
    """What to fine-tune on, stage after stage.

    Args:
        stages: Each a `Stage`, or a dict of its fields.

    Example:
        mbench.Recipe([{"benchmarks": {"koster-hale.behavior": 1}, "options": {"epochs": 10}}])
    """

    name = "custom"

    def __init__(self, stages: Sequence[Stage | Mapping[str, Any]]) -> None:
        self._stages = [Stage.model_validate(stage) for stage in stages]

    def stages(self) -> list[Stage]:
        """Override this to make the stages depend on the recipe's own options."""
        return self._stages


class StageSettings(BaseModel):
    """None stands for a default that depends on the model, the data or the preset."""

    model_config = ConfigDict(allow_inf_nan=False)

    epochs: int | None = Field(default=None, ge=1)
    learning_rate: Positive | None = None
    head_learning_rate: Positive | None = None
    batch_size: int | None = Field(default=None, ge=1)
    schedule: Literal["linear", "constant"] | None = None
    warmup: float | None = Field(default=None, ge=0, lt=1)
    clip: float | None = Field(default=None, ge=0)
    weight_decay: float = Field(default=0.01, ge=0)
    keep: Literal["best", "last"] = "best"


class RunSettings(BaseModel):
    seed: int = Field(default=0, ge=0)
    preset: Literal["default", "paper"] = "default"
    cross_fit: bool = False
    lora: int = Field(default=0, ge=0)


class ResourceSettings(BaseModel):
    """These trade time for memory or safety, and do not make a run a different one."""

    token_budget: int | None = Field(default=None, ge=1)
    gradient_checkpointing: bool | None = None
    memory_gb: Positive | None = None  # to plan for, in place of what is free
    deterministic: bool = True
    checkpoint_minutes: float = Field(default=10, ge=0)
