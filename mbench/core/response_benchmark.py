"""The one benchmark class for continuous responses, fed by different loaders."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from mbench.core.contracts import Benchmark, Dataset, Level
from mbench.core.needs import TextLengths
from mbench.data.sources import Source


class ResponseOptions(BaseModel):
    level: Level = Field("group", description="Average the subjects, or fit each one apart")


class ResponseBenchmark(Benchmark):
    """`loader`, `sources` and `text_lengths` are each given the benchmark's options."""

    def __init__(
        self,
        loader: Callable[[Any], Dataset],
        *,
        sources: Callable[[Any], Sequence[Source | Path]] | None = None,
        options: type[ResponseOptions] = ResponseOptions,
        version: int = 1,
        citation: str = "",
        family: str | None = None,
        more_controls: Sequence[str] = (),
        control_region: str | None = None,
        text_lengths: Callable[[Any], TextLengths] | None = None,
    ) -> None:
        self._text_lengths = text_lengths
        self._more_controls, self.control_region = more_controls, control_region
        self._loader, self._sources, self.family = loader, sources, family
        self.Options, self.version, self.citation = options, version, citation

    def load(self) -> Dataset:
        return replace(self._loader(self.options), level=self.options.level)

    def controls(self) -> Sequence[str]:
        return (*super().controls(), *self._more_controls)

    def sources(self) -> Sequence[Source | Path] | None:
        return self._sources(self.options) if self._sources else None

    def text_lengths(self) -> TextLengths | None:
        return self._text_lengths(self.options) if self._text_lengths else super().text_lengths()
