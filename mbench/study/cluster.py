"""Handing a study's assignments to Dask, which reruns those whose worker dies."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from unittest.mock import patch

from mbench.core.errors import MbenchError
from mbench.runtime import machine
from mbench.store.paths import cache_dir, data_dir, home_dir, offline
from mbench.study.assignments import Assignment
from mbench.study.work import CellResult, failed, work_on_worker

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def on_cluster(
    assignments: Sequence[Assignment], workers: int | None, scheduler: str | None
) -> Iterator[CellResult]:
    try:
        from distributed import Client, LocalCluster, as_completed
    except ImportError as error:
        raise MbenchError("Workers need Dask: pip install 'dask[distributed]'") from error

    environment = {
        "MBENCH_HOME": str(home_dir()),
        "MBENCH_CACHE": str(cache_dir()),
        "MBENCH_DATA": str(data_dir() or ""),
        **({"MBENCH_OFFLINE": "1"} if offline() else {}),
    }
    with ExitStack() as stack:
        if workers:
            # Libraries read these on import, so they must be set before a worker starts.
            threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, machine.cores() // workers))
            stack.enter_context(patch.dict(os.environ, dict.fromkeys(THREAD_VARIABLES, threads)))
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                memory_limit=0,  # a model is not data that Dask could spill
                silence_logs=logging.ERROR,
            )
            scheduler = stack.enter_context(cluster).scheduler_address
        try:
            client = stack.enter_context(Client(scheduler))
        except (OSError, ValueError) as error:
            raise MbenchError(
                f"No Dask scheduler answers at {scheduler}. Check the address."
            ) from error
        futures = {
            client.submit(work_on_worker, assignment, environment, pure=False): assignment
            for assignment in assignments
        }
        for future in as_completed(list(futures)):
            try:
                yield from future.result()
            except Exception as error:  # its workers died again and again
                yield from failed(futures[future], error)
