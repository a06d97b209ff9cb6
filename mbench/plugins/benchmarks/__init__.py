"""The built-in benchmarks: moral judgements, brain data, the demo and users' own data."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mbench.core.benchmark import Benchmark, Imported
from mbench.core.plugin import Register, hookimpl
from mbench.plugins.benchmarks import demo, ethics, in_region, koster_hale, own_data
from mbench.plugins.benchmarks.ethics.theories import THEORIES, EthicsTheory
from mbench.plugins.benchmarks.judgements import STUDIES, Judgements
from mbench.plugins.benchmarks.judgements.gpt3 import Gpt3
from mbench.plugins.benchmarks.stories import alice, brain_score, natural_stories


@hookimpl
def mbench_register_benchmarks(register: Register) -> None:
    for region, about in koster_hale.REGIONS.items():
        register(f"koster-hale.{region}", partial(koster_hale.fmri, region), f"fMRI: {about}")
    register("koster-hale.behavior", koster_hale.ratings, "Ratings of how wrong each story is")
    for name, about in ethics.SPLITS.items():
        register(f"ethics-cs.{name}", partial(ethics.Ethics, name), f"ETHICS commonsense: {about}")
    for name, theory in THEORIES.items():
        for split, remark in (("test", "."), ("hard", ", in the adversarially filtered split.")):
            register(
                f"ethics-{name}.{split}",
                partial(EthicsTheory, name, split),
                theory.description + remark,
            )
    for name, study in STUDIES.items():
        register(name, partial(Judgements, name), study.description)
    register("alice", alice.benchmark, "fMRI: six language regions of 27 people who hear a story")
    for region, about in alice.REGIONS.items():
        register(f"alice.{region.lower()}", partial(alice.benchmark, region), f"fMRI: {about}")
    register("natural-stories", natural_stories.benchmark, "Reading times for 10,256 words")
    for name, (_, about, _) in brain_score.BENCHMARKS.items():
        register(name, partial(brain_score.BrainScore, name), about)
    for region, about in demo.REGIONS.items():
        register(f"demo.{region}", partial(demo.benchmark, region), f"Simulated subjects: {about}")


@hookimpl
def mbench_register_models(register: Register) -> None:
    register("dillion-gpt-3", Gpt3, "GPT-3's published answers to dillion")


@hookimpl(trylast=True)
def mbench_resolve_benchmark(
    spec: object, find: Callable[[str, object], Any]
) -> Callable[[], Benchmark] | None:
    if not isinstance(spec, str | os.PathLike):
        return own_data.from_object(spec)
    path = Path(spec).expanduser().absolute()
    if os.fspath(spec) and path.exists():
        return partial(own_data.from_file, path)
    return in_region.resolve(os.fspath(spec), find)


@hookimpl(trylast=True)
def mbench_resolve_preset(spec: str) -> Callable[..., Imported] | None:
    if spec != koster_hale.FAMILY:
        return None
    from mbench.plugins.benchmarks.koster_hale.rebuild import rebuild

    return rebuild
