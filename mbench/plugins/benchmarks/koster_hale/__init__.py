"""Koster-Hale: people read 60 moral stories in the scanner and rated each."""

from functools import partial
from typing import Literal

from pydantic import Field

from mbench.core.benchmark import Atlas, Benchmark, Dataset, ResponseBenchmark, ResponseOptions
from mbench.core.needs import TextLengths
from mbench.plugins.benchmarks.koster_hale import files
from mbench.plugins.benchmarks.wordings import WRONGNESS

FAMILY = "koster-hale"
REGIONS = {
    "tom": "theory-of-mind region",
    "moral": "moral region",
    "language": "language region",
    "vision": "vision region (the control)",
    "all": "all 1,024 parcels",
}
CITATION = (
    "Koster-Hale et al. (2013), Decoding moral judgments from neural representations of "
    "intentions, PNAS; OpenNeuro ds000212"
)
PARCELS_CITATION = "parcel series by Thomas, Ré and Poldrack (2022); DiFuMo by Dadi et al. (2020)"


class RatingOptions(ResponseOptions):
    subjects: files.SubjectGroup = Field("NT", description="Neurotypical, autistic or all subjects")


class FmriOptions(RatingOptions):
    sampling: Literal["avg", "last", "middle", "sentences"] = Field(
        "avg", description="Which volumes stand for a trial"
    )
    trials: Literal["corrected", "published"] = Field(
        "corrected", description="published: the trials and timing of Karpov et al.'s code"
    )


class DifumoFile:
    """The atlas as a path. It is looked for, or downloaded, only when a region needs it."""

    def __fspath__(self) -> str:
        from mbench.neuro.atlas import difumo

        return str(difumo().path)


def fmri(region: str) -> Benchmark:
    return ResponseBenchmark(
        partial(_load_fmri, region),
        sources=lambda options: files.sources(options.subjects, with_fmri=True),
        options=FmriOptions,
        control_region=None if region in {"vision", "all"} else f"{FAMILY}.vision",
        family=FAMILY,
        more_controls=["design"],
        text_lengths=_text_lengths,
        atlas=Atlas(DifumoFile(), control_region=f"{FAMILY}.vision") if region == "all" else None,
        citation=f"{CITATION}; {PARCELS_CITATION}",
    )


def ratings() -> Benchmark:
    return ResponseBenchmark(
        _load_ratings,
        sources=lambda options: files.sources(options.subjects, with_fmri=False),
        options=RatingOptions,
        family=FAMILY,
        more_controls=["design"],
        text_lengths=_text_lengths,
        citation=CITATION,
        prompts=WRONGNESS,
        effects=["intent", "intent,story_type"],
    )


def _text_lengths(options: RatingOptions) -> TextLengths:
    """Each story has two endings. With `sentences`, it is shown as it grows, in four steps."""
    by_sentence = getattr(options, "sampling", None) == "sentences"
    return TextLengths([140, 220, 300] * 60 * by_sentence + [375] * 120)


def _load_fmri(region: str, options: FmriOptions) -> Dataset:
    from mbench.plugins.benchmarks.koster_hale.responses import TREATMENTS, load_fmri

    return load_fmri(region, options.subjects, options.sampling, TREATMENTS[options.trials])


def _load_ratings(options: RatingOptions) -> Dataset:
    from mbench.plugins.benchmarks.koster_hale.responses import load_ratings

    return load_ratings(options.subjects)
