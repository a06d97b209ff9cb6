"""The memory and the cores that this process may use, and starting it quickly."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def free_memory() -> int:
    """Bytes, with those that this process holds, within a container's or a cluster job's limit."""
    import psutil

    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return min([free, *_memory_limits()])


def cores() -> int:
    """OMP_NUM_THREADS, or else the cores that the system lets this process use."""
    from joblib import cpu_count

    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else cpu_count()


def _memory_limits() -> Iterator[int]:
    """Those of the process's control group and its parents, in Linux's versions 2 and 1."""
    for line in OWN_CGROUPS.read_text("utf-8").splitlines() if OWN_CGROUPS.exists() else []:
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                yield int((CGROUPS / controller / folder / name).read_text("utf-8"))


@contextmanager
def collection_paused() -> Iterator[None]:
    """Imports make millions of objects and no garbage, yet Python would search them for some."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
