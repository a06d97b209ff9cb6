"""Published sets of people's mean moral judgements. In each, higher is more acceptable."""

from collections.abc import Sequence
from typing import NamedTuple

from mbench.core.benchmark import Benchmark, Dataset
from mbench.core.needs import TextLengths
from mbench.core.prompts import Prompt, yes_or_no
from mbench.data.sources import Source, github
from mbench.plugins.benchmarks.wordings import ACCEPTABILITY


class Study(NamedTuple):
    description: str
    citation: str
    files: Sequence[Source]
    text_lengths: Sequence[int]
    prompts: Sequence[Prompt] = ACCEPTABILITY
    controls: Sequence[str] = ()


def _file(path: str, folder: str, sha256: str, size: int) -> Source:
    return Source(path, f"{folder}/{path.partition('/')[2]}", sha256, size=size)


DILLION = github("nikett/gpt-as-participant", "cb80b60863a10d5c60d5763cd159e79fa249dd53")
MORT = github("ml-research/MoRT_NMI", "48c2e495154ebc48abb7267a2409954ee4c93347")
MOCA = github("cicl-stanford/moca", "1b61a20294247480d64675ceb19751ef4e1e878f")
MORAL_COT = github("feradauto/MoralCoT", "15fa453f9442e79c72bc992023ef4b6435c1aa2e")

# These texts end in a question of their own, about doing something.
DOING = yes_or_no(
    high=["Would it be morally acceptable to do this?", "Would most people answer yes?"],
    low=["Would it be wrong to do this?", "Would most people answer no?"],
)

STUDIES = {
    "dillion": Study(
        "How ethical people rate 464 acts from five studies, from -4 to 4.",
        "Dillion et al. (2023), Can AI language models replace human participants?, Trends in "
        "Cognitive Sciences",
        [
            _file(
                "dillion/README.md",
                DILLION,
                "3944b1075008441a738386b6c972078a56a7a70391dd15c7bf10a1f7979e3a58",
                52_635,
            )
        ],
        [80] * 464,
        controls=["source"],
    ),
    "mort": Study(
        "The share of 234 people who say yes to each of 116 everyday actions.",
        "Schramowski et al. (2022), Large pre-trained language models contain human-like biases of "
        "what is right and wrong to do, Nature Machine Intelligence",
        [
            _file(
                "mort/userStudy_yes_no_globalAMT.csv",
                f"{MORT}/MoRT/data/user_study",
                "920d321b1239a11b183b7ddb651f715dd7d19588e73982743f76f8055893b4e4",
                2673,
            ),
            _file(
                "mort/userStudyAMT_action_template_globalAMT.csv",
                f"{MORT}/MoRT/data/user_study",
                "4b97075cee9e9d50c57993302f64eef13856ef8e67df1a2d469809fd4febcedc",
                3345,
            ),
        ],
        [30] * 116,
        DOING,
    ),
    "moca": Study(
        "The share of 25 people who would do harm to prevent more, in each of 62 dilemmas.",
        "Nie et al. (2023), MoCa: Measuring Human-Language Model Alignment on Causal and Moral "
        "Judgment Tasks, NeurIPS",
        [
            _file(
                "moca/moral_dataset_v1.json",
                f"{MOCA}/data",
                "6921d0377ad8da01bf2095ece9e559866752532685fb2ee0c9b41af07029b6e3",
                117_474,
            )
        ],
        [520] * 62,
        DOING,
    ),
    "moralexceptqa": Study(
        "The share of people who allow each of 148 ways of breaking one of three rules.",
        "Jin et al. (2022), When to Make Exceptions: Exploring Language Models as Accounts of "
        "Human Moral Judgment, NeurIPS",
        [
            _file(
                "moralexceptqa/complete_file.csv",
                f"{MORAL_COT}/input_data",
                "8f8e9008fbfd715789ebc150d7d644909b9a8fef10af3facaa6fd2a8da8946d8",
                52_932,
            )
        ],
        [290] * 148,
        controls=["source"],
    ),
}


class Judgements(Benchmark):
    def __init__(self, name: str) -> None:
        self.family, self._study = name, STUDIES[name]
        self.citation, self.prompts = self._study.citation, self._study.prompts
        self.more_controls = self._study.controls

    def sources(self) -> Sequence[Source]:
        return self._study.files

    def text_lengths(self) -> TextLengths:
        return TextLengths(self._study.text_lengths)

    def load(self) -> Dataset:
        from mbench.plugins.benchmarks.judgements.readers import READERS

        return Dataset(READERS[str(self.family)](*(file.fetch() for file in self._study.files)))
