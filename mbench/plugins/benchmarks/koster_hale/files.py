"""The experiment's files."""

from pathlib import Path
from typing import Literal, NamedTuple

from mbench.data.sources import Member, Source, github, github_archive
from mbench.plugins.benchmarks.koster_hale.subjects import SUBJECTS, subject_id

SubjectGroup = Literal["NT", "ASD", "all"]
N_RUNS = 6
TASK = "dis"

OPENNEURO = "OpenNeuroDatasets/ds000212", "31804ea4bbd9dcd509c5eaa2a76505de409e314d"
EVENTS_URL, ALL_EVENTS = github(*OPENNEURO), github_archive(*OPENNEURO)
ARCHIVES_URL = github("athms/learning-from-brains", "4dbf04b8be8c6de3aa90a96bd2c3cba19df2f945")
STORIES_URL = github(
    "ajmeek/Inducing-human-like-biases-in-moral-reasoning-LLMs",
    "2392711938a23390a5c63d80c9e1a1f35c935e85",
)


class Run(NamedTuple):
    subject: str
    number: int

    def __str__(self) -> str:
        return f"{self.subject} run {self.number}"

    @property
    def events(self) -> Source:
        path = events_path(*self)
        name = path.partition("/")[2]
        member = Member(ALL_EVENTS.url, f"{ALL_EVENTS.name}/{name}")
        return Source(path, f"{EVENTS_URL}/{name}", check=_check_events, size=10**6, also_in=member)

    @property
    def archive(self) -> Source:
        path = archive_path(*self)
        url = f"{ARCHIVES_URL}/data/upstream/ds000212/{path.partition('/')[2]}"
        return Source(path, url, check=_check_archive, size=685_000)


def stories() -> Source:
    url = f"{STORIES_URL}/data/scenarios.csv"
    return Source("koster-hale/scenarios.csv", url, check=_check_stories, size=28_000)


def runs(group: SubjectGroup) -> list[Run]:
    numbers = sorted(
        n for name, members in SUBJECTS.items() if group in {name, "all"} for n in members
    )
    return [Run(subject_id(n), run) for n in numbers for run in range(1, N_RUNS + 1)]


def sources(group: SubjectGroup, *, with_fmri: bool) -> list[Source]:
    archives = [run.archive for run in runs(group)] if with_fmri else []
    return [stories(), *(run.events for run in runs(group)), *archives]


def _check_events(path: Path) -> None:
    from mbench.plugins.benchmarks.koster_hale.design import read_events

    read_events(path)


def _check_stories(path: Path) -> None:
    from mbench.plugins.benchmarks.koster_hale.design import read_stories

    read_stories(path)


def _check_archive(path: Path) -> None:
    from mbench.plugins.benchmarks.koster_hale.archives import read_archive

    read_archive(path)


def events_path(subject: str, run: int) -> str:
    return f"ds000212/{subject}/func/{subject}_task-{TASK}_run-{run:02d}_events.tsv"


def archive_path(subject: str, run: int) -> str:
    return f"ds000212-difumo/ds-ds000212_{subject}_task-{TASK}_run-{run}.tar"
