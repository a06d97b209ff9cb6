"""Self-paced reading times for ten stories."""

import csv

from mbench.core.benchmark import Benchmark, Dataset, ResponseBenchmark
from mbench.core.needs import TextLengths
from mbench.data.sources import WINDOW_CHARACTERS, Source, github
from mbench.data.user_data.options import DelayOptions

CITATION = "Futrell et al. (2021), The Natural Stories corpus, Language Resources and Evaluation"
N_WORDS = 10_256
TIMES = Source(
    "natural-stories/processed_wordinfo.tsv",
    github("languageMIT/naturalstories", "4700daad696e942f5aba23c957a7423d0de66612")
    + "/naturalstories_RTS/processed_wordinfo.tsv",
    "047d2a0b84eff99d90535d1517f7fa7d466b81fbd60e990f2f08caac04d8aa56",
    size=901_515,
)


def benchmark() -> Benchmark:
    return ResponseBenchmark(
        _load,
        sources=lambda _: [TIMES],
        text_lengths=lambda _: TextLengths([WINDOW_CHARACTERS] * N_WORDS),
        options=DelayOptions,
        citation=CITATION,
        family="natural-stories",
    )


def _load(options: DelayOptions) -> Dataset:
    import pandas as pd

    from mbench.data.stories.word_responses import make_word_responses
    from mbench.stats.ceiling import SAMPLING_VARIANCE

    table = pd.read_csv(TIMES.fetch(), sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False)
    words = {
        "word": table["word"],
        "story": table["item"],
        "position": table["zone"],
        SAMPLING_VARIANCE: table["sdItemRT"] ** 2 / table["nItem"],
    }
    given = options.model_dump(include={"delays"}, exclude_none=True)
    return make_word_responses(table["meanItemRT"], words, {"neuroid_id": ["rt"]}, **given)
