"""What each model may be scored on: the benchmark, less whatever it was tuned on."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError
from mbench.core.model import Model
from mbench.core.readout import Readout
from mbench.core.records import Seen
from mbench.data.folds import checked, join_groups_sharing_texts
from mbench.data.leakage import rows_seen
from mbench.data.sources import data_digests
from mbench.data.splitting import SplitTarget, make_splits
from mbench.data.stories.context import with_context
from mbench.scoring.jobs import Job


@dataclass(frozen=True)
class HeldOut:
    """One model, or one half of a cross-fitted one, with the data that it has not seen."""

    model: Model
    readout: Readout
    dataset: Dataset
    targets: list[SplitTarget]
    notes: list[str]
    more_controls: Sequence[Model]  # of one that was cross-fitted, the half that goes with this
    contaminated: bool = False
    is_reduced: bool = False  # some groups are left out, having been tuned on

    @property
    def simulated(self) -> bool:
        return self.dataset.simulated or any(record.simulated for record in self.model.trainings())

    @property
    def subjects(self) -> set[str | None]:
        if self.dataset.level == "subject":
            return {target.subject for target in self.targets}
        coords = self.dataset.target.coords
        return set(coords["subject"].values) if "subject" in coords else set()


def held_out_for(job: Job) -> list[HeldOut]:
    """One for the model, or one for each half where a model was cross-fitted."""
    readout, dataset = job.readout.prepared(
        with_context(checked(job.benchmark.load()), job.context)
    )
    if not job.is_fitted:
        dataset = replace(dataset, train=None)
    if data_digests(job.benchmark) != job.data_digests:
        raise MbenchError(f"The data of {job.benchmark.name} changed meanwhile. Run this again.")

    if job.unseen_by and not job.protocol.keeps_groups:
        raise MbenchError(
            f"The {job.protocol.name} protocol cannot leave out stories, as --unseen-by asks."
        )
    of_each, family = (
        [model.halves() for model in (job.model, *job.unseen_by, *job.more_controls)],
        job.benchmark.family,
    )
    halves = []
    for number in range(max(map(len, of_each))):
        models = [own[number % len(own)] for own in of_each]
        seen = reduce(operator.or_, (model.seen() for model in models))
        if not (seen and rows_seen(seen, dataset.target, family).any()):
            halves.append(_split(job, models, readout, dataset))
        elif not job.protocol.keeps_groups:
            note = f"The {job.protocol.name} protocol cannot leave out what was tuned on."
            whole = _split(job, models, readout, dataset)
            halves.append(replace(whole, notes=[*whole.notes, note], contaminated=True))
        elif rest := _unseen(dataset, seen, family):
            halves.append(replace(_split(job, models, readout, rest), is_reduced=True))
    if not halves:
        raise MbenchError(f"All of {job.benchmark.name} was used in tuning, so none can be scored.")
    if len(halves) > 1 and len(of_each[0]) > 1:
        halves[0].notes.append(
            "Cross-fitted: the mean of two models, each scored on the other's half."
        )
    return halves


def _unseen(dataset: Dataset, seen: Seen, family: str | None) -> Dataset | None:
    """Seen groups go whole, and do not even help to fit the metric."""
    target, notes = join_groups_sharing_texts(dataset.target)
    if (rows := rows_seen(seen, target, family)).all():
        return None
    n_seen, n_groups = (
        len(set(groups)) for groups in (target["group"].values[rows], target["group"].values)
    )
    notes.append(
        f"{n_seen:,} of {n_groups:,} groups were used in tuning, and are left out for the model "
        "that saw them. `mbench compare` and --unseen-by score others on the same rest."
    )
    return replace(dataset, target=target.isel(presentation=~rows), notes=[*dataset.notes, *notes])


def _split(job: Job, models: list[Model], readout: Readout, dataset: Dataset) -> HeldOut:
    model, controls, notes = models[0], models[1 + len(job.unseen_by) :], list(dataset.notes)
    for record in model.trainings():
        notes += [f"Tuned by {record.summary()}.", *record.warnings]
    try:
        targets, left_out = make_splits(dataset, job.metric, job.protocol, fitted=job.is_fitted)
    except MbenchError as error:
        raise MbenchError(" ".join([str(error), *dataset.notes])) from error
    return HeldOut(model, readout, dataset, targets, notes + left_out, controls)
