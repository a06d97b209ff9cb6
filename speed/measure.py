"""Timing whole processes, in stores of their own."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

PEERS = Path(__file__).with_name("peers")
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)
sys.exit(status)
"""


class Run(NamedTuple):
    seconds: float
    peak_gb: float
    stdout: str
    stderr: str


def measure(*arguments: object, scratch: Path, python: object = sys.executable) -> Run:
    """Run Python with these arguments; mbench's results and cache are kept under `scratch`."""
    stores = {"MBENCH_HOME": str(scratch / "home"), "MBENCH_CACHE": str(scratch / "cache")}
    command = [sys.executable, "-c", LAUNCHER, *map(str, [python, *arguments])]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | stores)
    if done.returncode:
        sys.exit(f"Failed: {arguments}\n{done.stderr}")
    *lines, figures = done.stdout.splitlines()
    seconds, peak_gb = map(float, figures.split())
    return Run(seconds, peak_gb, "\n".join(lines), done.stderr)


def report(label: str, run: Run, remark: str = "") -> None:
    print(f"{label:48} {run.seconds:7.2f} s {run.peak_gb:6.2f} GB  {remark}", flush=True)
