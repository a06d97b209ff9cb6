"""What each model may be scored on: the benchmark, less whatever it was tuned on."""

from dataclasses import dataclass, replace

from mbench.core.contracts import Dataset, Model
from mbench.core.errors import MbenchError
from mbench.data.folds import checked, join_groups_sharing_texts
from mbench.data.leakage import Seen
from mbench.data.splitting import Problem, as_they_are, make_splits
from mbench.scoring.jobs import Job


@dataclass(frozen=True)
class View:
    model: Model
    dataset: Dataset
    problems: list[Problem]
    notes: list[str]
    contaminated: bool = False
    held_out: bool = False  # some groups are left out, having been tuned on

    @property
    def simulated(self) -> bool:
        return self.dataset.simulated or any(record.simulated for record in self.model.trainings())

    @property
    def subjects(self) -> set[str | None]:
        if self.dataset.level == "subject":
            return {problem.subject for problem in self.problems}
        coords = self.dataset.target.coords
        return set(coords["subject"].values) if "subject" in coords else set()


def views_of(job: Job) -> list[View]:
    """One view, or one for each half where a model was cross-fitted."""
    dataset = checked(job.benchmark.load())
    if job.benchmark.digests() != job.data_digests:
        raise MbenchError(f"The data of {job.benchmark.name} changed meanwhile. Run this again.")

    if job.unseen_by and not job.protocol.by_groups:
        raise MbenchError(
            f"The {job.protocol.name} protocol cannot leave out stories, as --unseen-by asks."
        )
    parts = [model.halves() for model in (job.model, *job.unseen_by)]
    views = []
    for half in range(max(map(len, parts))):
        models, seen = [own[half % len(own)] for own in parts], Seen()
        for model in models:
            seen |= model.seen()
        if (
            not job.protocol.by_groups
            and seen
            and seen.rows_in(dataset.target, job.benchmark.family).any()
        ):
            note = f"The {job.protocol.name} protocol cannot leave out what was tuned on."
            view = _view(job, models[0], dataset)
            views.append(replace(view, notes=[*view.notes, note], contaminated=True))
        elif rest := _unseen(dataset, seen, job.benchmark.family):
            views.append(replace(_view(job, models[0], rest), held_out=rest is not dataset))
    if not views:
        raise MbenchError(f"All of {job.benchmark.name} was used in tuning, so none can be scored.")
    if len(views) > 1 and len(parts[0]) > 1:
        views[0].notes.append(
            "Cross-fitted: the mean of two models, each scored on the other's half."
        )
    return views


def _unseen(dataset: Dataset, seen: Seen, family: str | None) -> Dataset | None:
    """Seen groups go whole, and do not even help to fit the metric."""
    if not (seen and seen.rows_in(dataset.target, family).any()):
        return dataset
    target, notes = join_groups_sharing_texts(dataset.target)
    if (rows := seen.rows_in(target, family)).all():
        return None
    n_seen, n_groups = (
        len(set(groups)) for groups in (target["group"].values[rows], target["group"].values)
    )
    notes.append(
        f"{n_seen:,} of {n_groups:,} groups were used in tuning, and are left out for the model "
        "that saw them. `mbench compare` and --unseen-by score others on the same rest."
    )
    return replace(dataset, target=target.isel(presentation=~rows), notes=[*dataset.notes, *notes])


def _view(job: Job, model: Model, dataset: Dataset) -> View:
    notes = list(dataset.notes)
    for record in model.trainings():
        notes += [f"Tuned by {record.summary()}.", *record.warnings]
    if not job.benchmark.with_train:
        problem = as_they_are(dataset, job.metric)
        return View(model, dataset, [problem], notes + problem.notes)
    try:
        problems, left_out = make_splits(dataset, job.metric, job.protocol)
    except MbenchError as error:
        raise MbenchError(" ".join([str(error), *dataset.notes])) from error
    return View(model, dataset, problems, notes + left_out)
