"""What a benchmark must do, and the data that it gives."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field

from mbench.core.design import Design
from mbench.core.errors import MbenchError
from mbench.core.features import Context
from mbench.core.needs import TextLengths
from mbench.core.plugin import Plugin
from mbench.core.prompts import Prompt
from mbench.core.protocols import Splitter

if TYPE_CHECKING:
    import xarray as xr

TargetKind = Literal["responses", "labels"]
Level = Literal["group", "subject"]
Files = Sequence[os.PathLike[str]]


@dataclass(frozen=True)
class Dataset:
    """A benchmark's data.

    Attributes:
        target: Responses (presentation, neuroid) or labels (presentation), as `make_responses`
            and `make_labels` give them. Its coordinate `fold`, if any, says what is tested
            together. Without that or `train`, the protocol splits its groups.
        train: A fixed training split, of the same form.
        level: "group" scores the mean of the subjects, and "subject" each one apart.
        simulated: True if the data are not real. Every result then says so.
        notes: Sentences to show with every result.
        offsets: The coordinates whose own levels are no part of the effect, and are removed.
        inferred: Options that the data decided. Results that differ in them are ranked apart.
        stimuli: The words or sentences in the order of reading, with `story`, `stimulus_id` and
            `stimulus`. Each is then read in its context. Without a `design`, they are the rows.
        design: How the rows follow from `stimuli`. With one, the protocol's controls are not used.
        context: How much of a story is read before each stimulus, unless the user says.
        covariates: The data's own controls by name, each (presentation, neuroid) for all rows.
        splitter: Makes the folds under any protocol.
    """

    target: xr.DataArray
    train: xr.DataArray | None = None
    level: Level = "group"
    simulated: bool = False
    notes: Sequence[str] = ()
    offsets: Sequence[str] = ("subject",)
    inferred: Mapping[str, str] = field(default_factory=dict)
    stimuli: xr.DataArray | None = None
    design: Design | None = None
    context: Context = "auto"
    covariates: Mapping[str, xr.DataArray] = field(default_factory=dict)
    splitter: Splitter | None = None


@dataclass(frozen=True)
class Atlas:
    """Where a benchmark's targets lie in the brain, so that `BENCHMARK@REGION` can weight them.

    A target's number in the atlas is its coordinate `parcel`, or else its `neuroid_id`.

    Attributes:
        image: A NIfTI image of labels from 1, or of one soft map a parcel: a path or a `Source`.
            An image of labels may also be given as the bytes of its .nii.gz file.
        space: The image's space. Terms of the literature need one that starts with "MNI152".
        control_region: The benchmark that `compare` holds every such region against.
    """

    image: os.PathLike[str] | bytes
    space: str = "MNI152"
    control_region: str | None = None


class Benchmark(Plugin, ABC):
    """Data to score models on. Only `load` must be written.

    Attributes:
        kind: "responses" for numbers, or "labels" for classes.
        default_metric: The metric's name, if it is not the protocol's usual one for this kind.
        version: Raise it when the meaning of the score changes.
        citation: Goes into each result's provenance.
        family: Shared by benchmarks with the same groups or the same labels, so that a group
            that a model was tuned on in one is left out of all.
        more_controls: The names of models to hold every score against, beside the protocol's.
        control_region: The benchmark on which tuning should change nothing, for `compare`.
        training_options: The names of those options that affect only the training split.
        prompts: The wordings for `readout=answer`. Give at least four, half of opposite polarity.
        published_prompts: Others' wordings, each chosen with `--option prompt=NAME`.
        effects: The factors whose effects are shown with any answers, each as for `--by`.
    """

    kind: TargetKind = "responses"
    default_metric: str | None = None
    version: int = 1
    citation: str = ""
    family: str | None = None
    more_controls: Sequence[str] = ()
    control_region: str | None = None
    training_options: Sequence[str] = ()
    prompts: Sequence[Prompt] = ()
    published_prompts: Mapping[str, Prompt] = {}
    effects: Sequence[str] = ()

    @abstractmethod
    def load(self) -> Dataset:
        """The data, the same at every call."""

    def sources(self) -> Files | None:
        """Each `Source` or path outside the plugin's package that `load` reads.

        With None, the default, results are never reused.
        """
        return None

    def text_lengths(self) -> TextLengths | None:
        """For estimates of time before the data are downloaded. With None, there are none."""
        return None

    def atlas(self) -> Atlas | None:
        """Where the targets lie in the brain, if they do."""
        return None

    def without_training_split(self) -> Benchmark:
        """The benchmark for a model that answers by itself. Override it to spare a download."""
        return self

    def canonical_name(self) -> str:
        """The name that means this benchmark from any working directory."""
        path = Path(self.name).expanduser()
        return str(path.resolve()) if path.is_file() else self.name

    @property
    def task(self) -> str:
        """The name of the head that is trained for this benchmark."""
        return self.family if self.family and self.kind == "labels" else self.name


class ResponseOptions(BaseModel):
    """The options of a `ResponseBenchmark`. Subclass it to add your own.

    Attributes:
        level: "group" averages the subjects, and "subject" fits each one apart.
    """

    level: Level = Field("group", description="Average the subjects, or fit each one apart")


class ResponseBenchmark(Benchmark):
    """A benchmark of continuous responses, made from functions of its options.

    Args:
        loader: Returns the `Dataset`.
        sources: Returns each `Source` or path that the loader reads, so that results are reused.
        text_lengths: Returns `TextLengths`, for an estimate of time before any download.
        options: The class of the options that these three functions are given.
        atlas: Where the targets lie in the brain, for `BENCHMARK@REGION`.
        version, citation, family, more_controls, control_region: As in `Benchmark`.
        prompts, effects: Likewise.

    Example:
        mbench.ResponseBenchmark(lambda options: mbench.Dataset(responses), citation="...")
    """

    def __init__(
        self,
        loader: Callable[[Any], Dataset],
        *,
        sources: Callable[[Any], Files] | None = None,
        text_lengths: Callable[[Any], TextLengths] | None = None,
        options: type[ResponseOptions] = ResponseOptions,
        atlas: Atlas | None = None,
        version: int = 1,
        citation: str = "",
        family: str | None = None,
        more_controls: Sequence[str] = (),
        control_region: str | None = None,
        prompts: Sequence[Prompt] = (),
        effects: Sequence[str] = (),
    ) -> None:
        if not all(own is None or callable(own) for own in (loader, sources, text_lengths)):
            raise MbenchError("loader, sources and text_lengths must be functions of the options.")
        if not issubclass(options, ResponseOptions):
            raise MbenchError("A ResponseBenchmark's options must subclass mbench.ResponseOptions.")
        self._loader, self._sources, self._text_lengths = loader, sources, text_lengths
        self.Options, self._atlas = options, atlas
        self.version, self.citation, self.family = version, citation, family
        self.more_controls, self.control_region = more_controls, control_region
        self.prompts, self.effects = prompts, effects

    def load(self) -> Dataset:
        if not isinstance(dataset := self._loader(self.options), Dataset):
            raise MbenchError(f"The loader of {self.name} must return mbench.Dataset(responses).")
        return replace(dataset, level=self.options.level)

    def sources(self) -> Files | None:
        return self._sources(self.options) if self._sources else None

    def text_lengths(self) -> TextLengths | None:
        return self._text_lengths(self.options) if self._text_lengths else None

    def atlas(self) -> Atlas | None:
        return self._atlas


@dataclass(frozen=True)
class Imported:
    """What `import_bids` wrote. It can be given wherever a benchmark's path can.

    Attributes:
        path: The netCDF file, or a preset's folder.
        summary: The numbers of subjects, runs, texts and regions.
        notes: What was left out or decided.
    """

    path: Path
    summary: str
    notes: list[str]

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return "\n".join([f"{self.path}: {self.summary}", *(f"  {note}" for note in self.notes)])
