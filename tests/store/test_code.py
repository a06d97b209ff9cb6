import shutil
import subprocess
import sys
from pathlib import Path

import grimp

import mbench
from mbench.store.code import files_behind

SOURCE = Path(mbench.__file__).parent
KEYS = """
import mbench
from mbench.scoring.features import Reader
plugins = mbench.create("readout", "probe"), mbench.create("model", {!r})
reader = Reader(*plugins, mbench.Extraction())
print(reader._keys(mbench.make_labels([0], {{"stimulus": ["a"]}})))
"""


def test_the_imports_that_are_followed_are_those_that_grimp_finds():
    graph = grimp.build_graph("mbench", cache_dir=None)
    for module in ("mbench.scoring.evaluate", "mbench.plugins.models", "mbench.plugins.benchmarks"):
        files = {p.relative_to(SOURCE.parent) for p in files_behind([module]) if p.suffix == ".py"}
        found = {".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in files}
        assert found == {module, *graph.find_upstream_modules(module)}


def test_only_the_code_that_computes_activations_is_in_their_key(bert_folder, tmp_path):
    copy = shutil.copytree(SOURCE, tmp_path / "mbench")

    def keys(*edited):
        for name in edited:
            (copy / name).write_text((copy / name).read_text() + "\n")
        program = [sys.executable, "-c", KEYS.format(str(bert_folder))]
        return subprocess.check_output(program, cwd=tmp_path)

    unrelated = "reports/templates/base.html", "plugins/benchmarks/__init__.py", "ridge/solver.py"
    assert keys() == keys(*unrelated) != keys("huggingface/batching.py")
