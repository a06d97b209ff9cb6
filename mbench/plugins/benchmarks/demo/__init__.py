"""The embedded demo: stories written for mbench, read by simulated subjects."""

from functools import partial

from mbench.core.benchmark import Benchmark, Dataset, ResponseBenchmark, ResponseOptions

REGIONS = {
    "tom": "a region that responds to harm and intent",
    "vision": "a control region of pure noise",
}


def benchmark(region: str) -> Benchmark:
    return ResponseBenchmark(
        partial(_load, region),
        sources=lambda _: [],
        family="demo",
        more_controls=["design"],
        control_region="demo.vision" if region == "tom" else None,
    )


def _load(region: str, _: ResponseOptions) -> Dataset:
    from mbench.plugins.benchmarks.demo.simulation import simulate

    return simulate(responsive=region == "tom")
