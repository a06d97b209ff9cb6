"""Dividing numerical work: into chunks that bound the memory, and over the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from mbench.runtime import machine

CELLS_AT_ONCE = 2**23

WORKING_BYTES = 2**31


def run_on_cores[T](
    work: Callable[..., T],
    jobs: Sequence[tuple[Any, ...]],
    bytes_each: int = 0,
    *,
    memory: int = WORKING_BYTES,
    max_workers: int | None = None,
    update: Callable[..., None] = lambda **_: None,
) -> list[T]:
    """`work(*job)` for each job, in order. `update` hears of each, as a progress bar would.

    Small decompositions share cores badly, so the threads that BLAS may use (OMP_NUM_THREADS)
    each take a job of their own, as far as memory allows.
    """
    blas = _blas()
    # Apple's Accelerate does not say how many threads it has.
    cores = max((library["num_threads"] for library in blas.info()), default=0) or machine.cores()
    workers = max(1, min(max_workers or cores, len(jobs), memory // max(bytes_each, 1)))
    pool = ThreadPoolExecutor(workers)
    results = []
    update(total=len(jobs))
    with blas.limit(limits=max(1, cores // workers)):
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


def chunks(length: int, size: int) -> list[slice]:
    """Slices of at most `size`. Importing scikit-learn for gen_batches takes half a second."""
    return [slice(start, start + size) for start in range(0, length, size)]


def column_chunks(shape: tuple[int, ...], cells: int | None = None) -> list[slice]:
    """A wide array a few columns at a time, so that working memory stays bounded."""
    n_rows, n_columns = shape
    return chunks(n_columns, max(1, (cells or CELLS_AT_ONCE) // n_rows))
