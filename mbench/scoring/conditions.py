"""A result broken down: within each condition, between kinds of subjects, and by effects."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import align
from mbench.core.benchmark import Dataset
from mbench.core.errors import MbenchError
from mbench.core.figures import Condition, Effect, Figure, SubjectDifference
from mbench.core.protocols import Split
from mbench.data.splitting import SplitTarget, make_splits
from mbench.scoring.factors import Factor, find_factor, label
from mbench.scoring.interpretation import interval, p_above_chance
from mbench.scoring.jobs import Job
from mbench.scoring.measure import MODEL, Measured, measure, measure_one, over_halves
from mbench.stats.effects import mean_difference
from mbench.stats.estimates import MIN_UNITS, Jackknife
from mbench.stats.significance import paired_difference

MIN_SUBJECTS = 3  # of each kind, for a test between them


class Part(NamedTuple):
    """The data of a model or of one half of it, and what the metric is given for them."""

    dataset: Dataset
    source: xr.DataArray

    @property
    def is_fitted(self) -> bool:
        return "neuroid" in self.source.dims


def broken_down(
    job: Job, parts: Sequence[Measured], factors: Sequence[Factor], notes: list[str]
) -> dict[str, Any]:
    """The fields that `by` and the benchmark's own effects give. This adds to `notes`."""
    with_effects = [] if job.is_fitted else list(factors)
    for spec in () if job.is_fitted else job.benchmark.effects:
        with suppress(MbenchError):  # what is left to score may have one level only
            factor = find_factor(spec, parts[0].half.dataset.target, job.benchmark.name)
            with_effects += [] if factor in with_effects else [factor]
    if not (factors or with_effects):
        return {}
    breakdown = Breakdown(job, [_part(job, part) for part in parts], notes)
    of_subjects = [factor for factor in factors if factor.describes == "subject"]
    return {
        "by": [one for factor in factors for one in breakdown.conditions(factor)],
        "subject_differences": [d for f in of_subjects for d in breakdown.subject_differences(f)],
        "effects": [effect for factor in with_effects for effect in breakdown.effects(factor)],
    }


def _part(job: Job, measured: Measured) -> Part:
    """A metric that takes predictions is given its own held-out ones, and fits nothing again."""
    dataset, predicted = measured.half.dataset, next(iter(measured.predicted), None)
    if job.is_fitted and job.metric.capabilities.takes_predictions and predicted:
        tested = dataset.target["stimulus_id"].isin(list(predicted.split.tested("stimulus_id")))
        target = dataset.target.isel(presentation=tested.values)
        return Part(replace(dataset, target=target, train=None), predicted.assembly())
    return Part(dataset, measured.source)


@dataclass
class Breakdown:
    job: Job
    parts: Sequence[Part]
    notes: list[str] = field(default_factory=list)

    def conditions(self, factor: Factor) -> Iterator[Condition]:
        """Each is scored as if it were the whole benchmark."""
        levels = [factor.level_of(part.dataset.target) for part in self.parts]
        if n_blank := (levels[0] == "").sum():
            self.notes.append(f"{n_blank:,} row(s) have no {factor.name}, and are in no condition.")
        for level in factor.labels:
            cuts = [
                Part(replace(data, target=data.target.isel(presentation=own == level)), source)
                for (data, source), own in zip(self.parts, levels, strict=True)
                if level in own
            ]
            wholes = [part for part, own in zip(self.parts, levels, strict=True) if level in own]
            if not cuts:
                continue
            found = Condition(
                column=factor.name,
                level=level,
                score=None,
                n_stimuli=_count("stimulus_id", cuts),
                n_subjects=_count("subject", cuts) if factor.describes == "subject" else None,
            )
            try:
                scored = [
                    measure(self.job, self._tested(part, cut, factor), {MODEL: cut.source})[0]
                    for part, cut in zip(wholes, cuts, strict=True)
                ]
            except MbenchError as error:
                self.notes.append(f"{factor.name} = {level} has no score. {error}")
            else:
                controls = dict(over_halves(scored))
                own = controls.pop(MODEL)
                found.score = own.score
                if own.estimate:
                    metric = self.job.metric.capabilities
                    found.ci = interval(own.estimate.sampled(), metric)
                    found.p_value = p_above_chance(own.estimate, controls, metric)
            yield found

    def subject_differences(self, factor: Factor) -> Iterator[SubjectDifference]:
        """Between single subjects' scores: the mean of more subjects is easier to predict."""
        kinds: dict[str, list[Jackknife]] = {level: [] for level in factor.labels}
        target = self.parts[0].dataset.target
        kind_of = dict(zip(target["subject"].values, factor.level_of(target), strict=True))
        for subject, estimate in self._single_subjects().items():
            kinds.get(kind_of.get(subject, ""), []).append(estimate)
        if len(enough := [level for level, own in kinds.items() if len(own) >= MIN_SUBJECTS]) < 2:
            self.notes.append(
                f"A test between kinds of {factor.name} needs {MIN_SUBJECTS} subjects of each, "
                f"with responses to {MIN_UNITS} groups of texts."
            )
        for level in enough[1:]:
            sampled = paired_difference(kinds[enough[0]], kinds[level])
            yield SubjectDifference(
                column=factor.name,
                level=level,
                reference=enough[0],
                difference=sampled.value,
                ci=sampled.interval(),
                p_value=min(1, (len(enough) - 1) * sampled.p_two_tailed()),
            )

    def effects(self, factor: Factor) -> Iterator[Effect]:
        """Of the first column's levels against its first, within each cell of any other columns."""
        if factor.describes != "stimulus_id":
            self.notes.append(
                f"Effects need columns that describe the texts, unlike {factor.name}."
            )
            return
        if (rows := self._answers(factor)) is None:
            return
        cells: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        for key, shown in factor.levels.items():
            cells.setdefault(key[1:], []).append(shown)
        for first, *others in cells.values():
            for other in others:
                pair = rows[rows["level"].isin(map(label, (first, other)))]
                if pair["level"].nunique() == 2:
                    yield Effect(
                        factor=factor.names[0],
                        level=other[0],
                        reference=first[0],
                        within=label(other[1:]) or None,
                        **{side: _effect(pair, side, label(other)) for side in ("model", "people")},
                    )

    def _split(self, part: Part, **changes: str) -> list[SplitTarget]:
        dataset = replace(part.dataset, **changes)  # type: ignore[arg-type]
        return make_splits(dataset, self.job.metric, self.job.protocol, fitted=part.is_fitted)[0]

    def _tested(self, whole: Part, cut: Part, factor: Factor) -> list[SplitTarget]:
        """In running text a condition may be one story, so it is fitted on the others too."""
        if not (whole.dataset.design and whole.is_fitted and factor.describes == "stimulus_id"):
            return self._split(cut)
        found, fewest = [], self.job.metric.capabilities.min_test_stimuli
        for own in self._split(whole):
            is_in = pd.Index(own.target["stimulus_id"]).isin(
                cut.dataset.target["stimulus_id"].values
            )
            splits = [Split(train, test[is_in[test]]) for train, test in own.splits]
            if splits := [split for split in splits if len(split.test) >= fewest]:
                found.append(replace(own, splits=splits))
        if not found:
            raise MbenchError(f"No fold tests {fewest} of its rows.")
        return found

    def _single_subjects(self) -> dict[str, Jackknife]:
        found: dict[str, list[Jackknife]] = {}
        for part in self.parts:
            try:
                targets = self._split(part, level="subject")
            except MbenchError:  # no subject has enough
                targets = []
            for target in targets:
                summaries, _ = measure_one(self.job, target, {MODEL: part.source})
                if estimate := summaries[MODEL].estimate:
                    found.setdefault(str(target.subject), []).append(estimate)
        return {subject: Jackknife.mean(halves) for subject, halves in found.items()}

    def _answers(self, factor: Factor) -> pd.DataFrame | None:
        """A row for each stimulus. Two classes count as 0 and 1; more, or many targets, do not."""
        tables = []
        for part in self.parts:
            target = self._split(part, level="group")[0].target
            people, model = target.values, align(part.source, target).values[0]
            if target.ndim == 1 and len(classes := np.unique(people)) == 2:
                people, model = people == classes[1], model == classes[1]
                self.notes.append(f"Effects are on the share of texts labelled {classes[1]}.")
            elif target.shape[1:] != (1,):
                self.notes.append("Effects are shown only for one target, or for two classes.")
                return None
            about = {"unit": target["unit"].values, "level": factor.level_of(target)}
            tables.append(pd.DataFrame({"people": people.ravel(), "model": model, **about}))
        return pd.concat(tables)


def _count(coordinate: str, parts: Sequence[Part]) -> int:
    return len({value for part in parts for value in part.dataset.target[coordinate].values})


def _effect(pair: pd.DataFrame, side: str, level: str) -> Figure:
    values, is_level = pair[side].to_numpy(float), (pair["level"] == level).to_numpy()
    if sampled := mean_difference(values, is_level, pair["unit"].to_numpy()):
        return Figure(value=sampled.value, ci=sampled.interval(), p_value=sampled.p_two_tailed())
    return Figure(value=values[is_level].mean() - values[~is_level].mean())
