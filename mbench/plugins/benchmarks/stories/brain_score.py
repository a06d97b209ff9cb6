"""The brain data that Brain-Score publishes for language models."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from mbench.core.benchmark import Benchmark, Dataset
from mbench.core.needs import TextLengths
from mbench.data.sources import Source, damaged

BUCKET = "https://brainscore-storage.s3.amazonaws.com/brainscore-language"


class Assembly(NamedTuple):
    file: str
    sha1: str
    citation: str


PEREIRA = Assembly(
    "assy_Pereira2018_language.nc",
    "f8434b4022f5b2c862f0ff2854d5b3f5f2a7fb96",
    "Pereira et al. (2018), Toward a universal decoder of linguistic meaning from brain "
    "activation, Nature Communications",
)
BLANK = Assembly(
    "assy_Blank2014_fROI.nc",
    "af1e868821b897cb1684e4c8dcd33977121ef552",
    "Blank, Kanwisher and Fedorenko (2014), A functional dissociation between language and "
    "multiple-demand systems revealed in patterns of BOLD signal fluctuations, Journal of "
    "Neurophysiology",
)
FEDORENKO = Assembly(
    "assy_Fedorenko2016_language.nc",
    "2966b6d78e972a72068aa6907377483f427e8d9a",
    "Fedorenko et al. (2016), Neural correlate of the construction of sentence meaning, PNAS",
)
TUCKUTE = Assembly(
    "assy_Tuckute2024_language.nc",
    "5c8fc7f3e24cc1af5f5296459377b638b6492641",
    "Tuckute et al. (2024), Driving and suppressing the human language network using large "
    "language models, Nature Human Behaviour",
)

# Each with its description, and the characters in each of its windows.
BENCHMARKS = {
    "pereira.243": (
        PEREIRA,
        "fMRI: the language network, for 243 sentences in passages",
        [170] * 243,
    ),
    "pereira.384": (
        PEREIRA,
        "fMRI: the language network, for 384 sentences in passages",
        [170] * 384,
    ),
    "blank": (
        BLANK,
        "fMRI: 12 language regions of five people who hear eight stories",
        [200] * 1317,
    ),
    "fedorenko": (FEDORENKO, "ECoG: 97 electrodes, for each word of 52 sentences", [25] * 416),
    "tuckute": (TUCKUTE, "fMRI: the language network's mean, for 1,000 sentences", [35] * 1000),
}


class BrainScore(Benchmark):
    class Options(BaseModel):
        setup: Literal["standard", "brain-score"] = Field(
            "standard", description="Whose folds and context; --protocol brain-score sets it"
        )

    def __init__(self, name: str) -> None:
        self.family, (self._assembly, _, self._lengths) = name, BENCHMARKS[name]
        self.citation = self._assembly.citation

    def sources(self) -> list[Source]:
        file, sha1, _ = self._assembly
        return [Source(f"brain-score/{file}", f"{BUCKET}/{file}", check=partial(_check, sha1))]

    def text_lengths(self) -> TextLengths:
        return TextLengths(self._lengths)

    def load(self) -> Dataset:
        from mbench.data.netcdf import load_assembly
        from mbench.plugins.benchmarks.stories.assemblies import READERS

        (source,) = self.sources()
        source.verify(path := source.fetch())
        assembly = load_assembly(path).transpose("presentation", "neuroid")
        return READERS[str(self.family)](assembly, self.options.setup == "brain-score")


def _check(sha1: str, path: Path) -> None:
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha1").hexdigest() != sha1:
            raise damaged(path, "its SHA-1 is not the published one")
