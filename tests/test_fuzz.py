import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
@pytest.mark.parametrize("reader", ["archives", "tables", "events", "results"])
def test_a_damaged_file_gives_only_clear_errors(reader):
    command = [sys.executable, "-m", "tests.support.fuzz", reader, "200"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert done.returncode == 0, done.stderr
    outcomes = json.loads(done.stdout)
    assert min(outcomes["read"], outcomes["refused"]) > 10
