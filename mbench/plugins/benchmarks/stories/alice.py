"""fMRI of people who hear the first chapter of Alice's Adventures in Wonderland."""

import csv
from dataclasses import replace
from functools import partial
from pathlib import Path

from mbench.core.benchmark import Benchmark, Dataset, ResponseBenchmark
from mbench.core.needs import TextLengths
from mbench.data.sources import WINDOW_CHARACTERS, Source, fetch, github
from mbench.data.user_data.options import DelayOptions

CITATION = (
    "Brennan et al. (2016), Abstract linguistic structure correlates with temporal activity during "
    "naturalistic comprehension, Brain and Language; Bhattasali et al. (2020), The Alice Datasets, "
    "LREC"
)
REGIONS = {
    "LATL": "left anterior temporal lobe",
    "RATL": "right anterior temporal lobe",
    "LPTL": "left posterior temporal lobe",
    "LIPL": "left inferior parietal lobule",
    "LPreM": "left premotor cortex",
    "LIFG": "left inferior frontal gyrus",
}
FIRST_VOLUME, TR = 20, 2  # seconds, on the clock of the audio
N_WORDS = 2101

COPY = github("daandouwe/Thesis", "ec54039b6ac5ad7bf8c81b91768108e5be5c1ce0")
WORDS = Source(
    "alice/annotations.tsv",
    github("OpenNeuroDatasets/ds002322", "5642f45d9c1997f9fe825f698b6f20fa94e6df29")
    + "/code/annotations.tsv",
    "6e25b0d85a1457a75c608f2a298dbef97172f83270eb35a82b43c92229d0e46c",
    size=242_056,
)


def benchmark(region: str | None = None) -> Benchmark:
    return ResponseBenchmark(
        partial(_load, region),
        sources=lambda _: [WORDS, *_series().values()],
        text_lengths=lambda _: TextLengths([WINDOW_CHARACTERS] * N_WORDS),
        options=DelayOptions,
        citation=CITATION,
        family="alice",
    )


def _series() -> dict[str, Source]:
    digests = Path(__file__).with_suffix(".csv").read_text("utf-8").splitlines()[1:]
    return {
        subject: Source(
            f"alice/6mm/{subject}-timecourses.txt",
            f"{COPY}/brain-data/syntax-in-rnng/alice_data_shared/6mm/{subject}-timecourses.txt",
            sha256,
            size=35_114,
        )
        for subject, sha256 in csv.reader(digests)
    }


def _load(region: str | None, options: DelayOptions) -> Dataset:
    import numpy as np
    import pandas as pd

    from mbench.data.stories.time_series import make_time_series

    sources = _series()
    values = np.array([np.loadtxt(path) for path in fetch(list(sources.values()))])
    times = FIRST_VOLUME + TR * np.arange(values.shape[1])
    samples = pd.MultiIndex.from_product([sources, times], names=["subject", "time"]).to_frame()
    words = pd.read_csv(WORDS.fetch(), sep="\t", usecols=range(3))
    words.columns = ["word", "onset", "offset"]
    words.loc[words["onset"].isna() & (words["word"] == "are"), "word"] = "re"  # a clitic too
    dataset = make_time_series(
        values.reshape(len(samples), -1),
        samples.assign(story="alice"),
        words.assign(story="alice"),
        {"neuroid_id": list(REGIONS)},
        delays=options.delays,
    )
    if region:
        return replace(dataset, target=dataset.target[:, [list(REGIONS).index(region)]])
    return dataset
