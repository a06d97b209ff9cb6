"""Timing whole processes, in stores of their own."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    peak_gb: float
    stdout: str
    stderr: str


def measure(*arguments: object, scratch: Path) -> Run:
    """Run Python with these arguments; mbench's results and cache are kept under `scratch`."""
    stores = {"MBENCH_HOME": str(scratch / "home"), "MBENCH_CACHE": str(scratch / "cache")}
    scratch.mkdir(parents=True, exist_ok=True)
    with (scratch / "out").open("w+") as out, (scratch / "err").open("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=out, stderr=err, env=os.environ | stores
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    stdout, stderr = (scratch / "out").read_text(), (scratch / "err").read_text()
    if status:
        sys.exit(f"Failed: {arguments}\n{stderr}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(seconds, peak_bytes / 1e9, stdout, stderr)


def report(label: str, run: Run, remark: str = "") -> None:
    print(f"{label:48} {run.seconds:7.2f} s {run.peak_gb:6.2f} GB  {remark}", flush=True)


def real_data() -> Path:
    if not (folder := os.environ.get("MBENCH_DATA")):
        sys.exit("Set MBENCH_DATA to a folder with the public data; see docs/data.md.")
    return Path(folder)
