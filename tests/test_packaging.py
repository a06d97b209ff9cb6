import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_runs_the_demo_outside_the_checkout(bert_folder, tmp_path):
    def python(*arguments, **environment):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(
            command, cwd=tmp_path, env=os.environ | environment, text=True
        )

    python("-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    python("-m", "pip", "install", "--no-deps", "--target", "site", *tmp_path.glob("*.whl"))
    site = str(tmp_path / "site")
    table = python(
        "-c", "import mbench.neuro.regions as r; print(r.TABLE)", PYTHONPATH=site
    ).strip()
    assert table.startswith(site)
    assert Path(table).is_file()
    demo = python(
        "-m", "mbench", "score", "-m", bert_folder, "-b", "demo.tom", "--json", PYTHONPATH=site
    )
    assert json.loads(demo)["n_stimuli"] == 72
