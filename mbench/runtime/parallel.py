"""Dividing numerical work: into chunks that bound the memory, and over the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from mbench.runtime import machine
from mbench.runtime.progress import progress

CELLS_AT_ONCE = 2**23

WORKING_BYTES = 2**31
T = TypeVar("T")


def run_on_cores(
    work: Callable[..., T],
    jobs: Sequence[tuple[Any, ...]],
    description: str,
    bytes_each: int = 0,
    most: int | None = None,
) -> list[T]:
    """`work(*job)` for each job, in order.

    Small decompositions share cores badly, so the threads that BLAS may use (OMP_NUM_THREADS)
    each take a job of their own, as far as memory allows.
    """
    blas = _blas()
    # Apple's Accelerate does not say how many threads it has.
    cores = max((library["num_threads"] for library in blas.info()), default=0) or machine.cores()
    workers = max(1, min(most or cores, len(jobs), WORKING_BYTES // max(bytes_each, 1)))
    pool = ThreadPoolExecutor(workers)
    results = []
    with blas.limit(limits=max(1, cores // workers)), progress(description, len(jobs)) as update:
        try:
            for result in pool.map(lambda job: work(*job), jobs):
                results.append(result)
                update(advance=1)
        finally:
            pool.shutdown(cancel_futures=True)
    return results


@cache
def _blas() -> Any:
    import numpy  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def column_chunks(shape: tuple[int, ...], cells: int | None = None) -> list[slice]:
    n_rows, n_columns = shape
    step = max(1, (cells or CELLS_AT_ONCE) // n_rows)
    return [slice(start, start + step) for start in range(0, n_columns, step)]
