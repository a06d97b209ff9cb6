"""Comparing models: paired over stories, with the seeds' variance counted."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mbench.core.comparison import Comparison, Contrast, Difference
from mbench.core.errors import MbenchError, suggestion
from mbench.core.features import Pooling, Precision
from mbench.core.protocols import DEFAULT_PROTOCOL
from mbench.core.result import Score
from mbench.registry import default_registry
from mbench.scoring.jobs import Job, plan
from mbench.scoring.score import extraction_of, one_or_more, options_of, run
from mbench.stats.estimates import ALPHA, Jackknife, term_names
from mbench.stats.significance import paired_difference
from mbench.training.account import Account


def compare(
    base: object,
    other: object,
    benchmarks: object,
    *,
    metric: object = None,
    protocol: object = DEFAULT_PROTOCOL,
    pooling: Pooling | None = None,
    layers: Sequence[int | str] | int | str | None = None,
    precision: Precision = "auto",
    device: object = "auto",
    train: bool | str | os.PathLike[str] = False,
    controls: object = None,
    estimate: str | None = None,
    options: Mapping[str, Any] | None = None,
    **more_options: Any,
) -> list[Comparison]:
    """Test whether `other` is better than `base`, on the texts that neither was tuned on.

    Args:
        base, other: Each a model as for `score`, or a list of several seeds' runs.
        benchmarks: A benchmark as for `score`, or a list. The p-values are corrected for their
            number.
        estimate: One of the results' `estimates` to compare in place of the score, such as
            "beyond_controls".
        metric, protocol, pooling, layers, precision, device: As for `score`.
        train, controls, options: Likewise.

    Returns:
        A `Comparison` for each benchmark.

    Example:
        (found,) = mbench.compare("tf-idf", "bert-base-cased", "demo.tom")
        found.difference, found.ci, found.p_value
    """
    return compare_runs(
        one_or_more(base),
        one_or_more(other),
        one_or_more(benchmarks),
        lambda account: account.approve(train=train is True),
        estimate,
        controls=one_or_more(controls),
        metric=metric,
        protocol=protocol,
        extraction=extraction_of(pooling, layers, precision, device),
        options=options_of(options, more_options, train),
    )


def compare_runs(
    base: list[Any],
    other: list[Any],
    benchmarks: list[Any],
    review: Callable[[Account], None],
    estimate: str | None = None,
    **settings: Any,
) -> list[Comparison]:
    """`review` sees the account before any work, and raises to stop it."""
    if not (base and other and benchmarks):
        raise MbenchError("A comparison needs a model on each side, and a benchmark.")
    benchmarks = list(
        {spec if isinstance(spec, str) else id(spec): spec for spec in benchmarks}.values()
    )
    controls = [default_registry().create("benchmark", spec).control_region for spec in benchmarks]
    named = [spec for spec in benchmarks if isinstance(spec, str)]
    extra = [name for name in dict.fromkeys(controls) if name and name not in named]

    planned = plan([*base, *other], [*benchmarks, *extra], **settings)
    if not (protocol := planned.setups[0].protocol).keeps_groups:
        raise MbenchError(f"The {protocol.name} protocol has no calibrated test. Leave it out.")
    review(planned.account)
    columns = _scores_on_equal_terms(planned.make_ready(), len(planned.setups))
    for side in (columns[0][: len(base)], columns[0][len(base) :]):
        _refuse_repeats(side)
    by_name = {column[0].benchmark: column for column in columns}
    return [
        _comparison(
            column, by_name[control] if control else None, len(base), len(benchmarks), estimate
        )
        for column, control in zip(columns, controls, strict=False)
    ]


def _scores_on_equal_terms(jobs: list[Job], n_benchmarks: int) -> list[list[Score]]:
    """For each benchmark, every model's score on the stories that none of them was tuned on."""
    tuned = [job.model for job in jobs[::n_benchmarks] if job.model.seen()]
    scores = list(run(jobs))
    for column in range(n_benchmarks):
        own = slice(column, None, n_benchmarks)
        if len({score.provenance["stimuli"] for score in scores[own]}) > 1:
            scores[own] = run([replace(job, unseen_by=tuned) for job in jobs[own]])
    return [scores[column::n_benchmarks] for column in range(n_benchmarks)]


def _refuse_repeats(runs: Sequence[Score]) -> None:
    fingerprints = [one for run in runs if (one := run.provenance["model"]["fingerprint"])]
    if len(set(fingerprints)) < len(fingerprints):
        names = ", ".join(run.model for run in runs)
        raise MbenchError(f"A side must list different runs, but {names} has the same one twice.")


def _estimate(score: Score, name: str | None) -> Jackknife:
    if name and name not in score.estimates:
        raise MbenchError(
            f"{score.model} on {score.benchmark} has no estimate {name!r}. "
            + suggestion(name, score.estimates)
        )
    details = score.details
    if term_names(name or "")[0] not in details:
        raise MbenchError(
            f"{score.metric} gives no interval on {score.benchmark}, so there is no test. "
            + " ".join(score.notes[-1:])
        )
    value = score.estimates[name].value if name else score.score
    return Jackknife.of(value or 0, details, name or "")


def _difference(estimates: Sequence[Jackknife], n_base: int, n_tests: int) -> Difference:
    sampled = paired_difference(estimates[:n_base], estimates[n_base:])
    return Difference(
        difference=sampled.value,
        ci=sampled.interval(),
        p_value=sampled.p_above_zero(),
        p_corrected=min(1, n_tests * sampled.p_above_zero()),
        detectable=sampled.detectable(ALPHA / n_tests),
    )


def _comparison(
    scores: list[Score], control: list[Score] | None, n_base: int, n_tests: int, name: str | None
) -> Comparison:
    estimates, first = [_estimate(score, name) for score in scores], scores[0]
    found, contrast = _difference(estimates, n_base, n_tests), None
    if control:
        beyond = [
            own - _estimate(there, name) for own, there in zip(estimates, control, strict=True)
        ]
        contrast = Contrast(
            benchmark=control[0].benchmark, **vars(_difference(beyond, n_base, n_tests))
        )
    base, other = (_by_name(scores[s], estimates[s]) for s in (slice(n_base), slice(n_base, None)))
    return Comparison(
        **vars(found),
        benchmark=first.benchmark,
        metric=first.metric,
        estimate=name,
        protocol=first.protocol,
        base=base,
        other=other,
        n_stimuli=first.n_stimuli,
        simulated=any(score.simulated for score in scores),
        interpretation=_verdict(found, contrast, n_tests),
        versus_control=contrast,
        notes=_notes(scores, n_base),
    )


def _by_name(runs: list[Score], estimates: list[Jackknife]) -> dict[str, float]:
    distinct = len({run.model for run in runs}) == len(runs)
    names = [run.model if distinct else f"{run.model} #{n}" for n, run in enumerate(runs, 1)]
    return {name: own.value for name, own in zip(names, estimates, strict=True)}


def _verdict(found: Difference, contrast: Contrast | None, n_tests: int) -> str:
    if found.ci == (0, 0):
        return "The two sides give the same answers."
    power = f"These data could detect a gain of {found.detectable:.3f}."
    if n_tests * (1 - found.p_value) < ALPHA / 2:
        return f"The other model is worse. {power}"
    if found.p_corrected >= ALPHA:
        return f"No evidence that the other model is better. {power}"
    if contrast and contrast.p_corrected >= ALPHA:
        return f"The other model is better, but not by more than in {contrast.benchmark}. {power}"
    return f"The other model is better. {power}"


def _notes(scores: list[Score], n_base: int) -> list[str]:
    sides = scores[:n_base], scores[n_base:]
    seeded = [
        side[0]
        for side in sides
        if len(side) == 1 and {"training", "seed"} & set(side[0].provenance["model"])
    ]
    notes = [
        f"{score.model} is one run, so the variance between seeds is not counted."
        for score in seeded
    ]
    if len(readouts := sorted({score.readout for score in scores})) > 1:
        notes.append(
            f"A {' is compared with a '.join(readouts)}; --option readout={readouts[-1]} reads "
            "both sides in one way."
        )
    return list(dict.fromkeys([*notes, *(note for score in scores for note in score.notes)]))
