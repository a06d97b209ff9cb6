import subprocess
import sys

import pytest

PLUGIN = """
import numpy as np
from pydantic import BaseModel
import mbench

class Letters(mbench.Model):
    class Options(BaseModel):
        letters: str = "{letters}"

    def fingerprint(self):
        return "fixed"

    def activations(self, stimuli, extraction):
        counts = [[text.count(c) for c in self.options.letters] for text in stimuli.values]
        return mbench.make_activations(np.array([counts]), stimuli, ["counts"])

@mbench.hookimpl
def mbench_register_models(register):
    register("letters", Letters, description="Letter counts")
"""
BROKEN = {
    "on_import": "raise RuntimeError('first\\nsecond')",
    "exits": "raise SystemExit(3)",
    "in_hook": "import mbench\n@mbench.hookimpl\ndef mbench_register_models(register):\n"
    "    register('half-made', dict)\n    1 / 0",
    "misspelt": "import mbench\n@mbench.hookimpl\ndef mbench_register_model(register): ...",
    "wrong_argument": "import mbench\n@mbench.hookimpl\ndef mbench_register_models(add): ...",
}
SCORE = ("score", "-m", "letters", "-b", "demo.tom", "--json")


def test_a_plugins_model_takes_options_and_meets_the_built_ins(install, cli):
    install("counting", PLUGIN.format(letters="aeiou"))
    assert "Letter counts" in cli("list", "models").stdout
    (usual,), (other,) = cli(*SCORE).objects, cli(*SCORE, "-o", "letters=kw").objects
    assert list(usual["layers"]) == ["counts"]
    assert other["provenance"]["options"] == {"letters": "kw", "level": "group"}
    assert other["score"] != usual["score"]
    assert "Did you mean letters?" in cli(*SCORE, "-o", "leters=k", fails=True).stderr


def test_editing_a_plugin_recomputes_its_results(install):
    def score(code):
        install("edited", code)
        return subprocess.check_output([sys.executable, "-B", "-m", "mbench", *SCORE])

    code = PLUGIN.format(letters="aeiou")
    assert score(code) == score(code) != score(code.replace("text.count", "text.find"))


def test_broken_plugins_cost_one_line_each(install, cli):
    install("working", PLUGIN.format(letters="aeiou"))
    for name, code in BROKEN.items():
        install(name, code)
    assert "score" in cli("--help").stdout
    lines = cli(*SCORE).stderr.splitlines()
    assert sorted(line.split()[3] for line in lines) == sorted(BROKEN)
    listed = cli("list").stdout
    assert "half-made" not in listed
    assert "failed: ZeroDivisionError" in listed


def test_two_claims_to_a_name_matter_only_when_it_is_used(install, cli, bert_folder):
    for name in ("rival_one", "rival_two"):
        install(name, PLUGIN.format(letters="a"))
    cli("score", "-m", bert_folder, "-b", "demo.tom")
    assert "rival_one and rival_two both offer" in cli(*SCORE, fails=True).stderr


@pytest.mark.parametrize(
    ("factory", "message"), [("dict", "not an mbench.Model"), ("len", "TypeError")]
)
def test_a_bad_factory_names_its_plugin(factory, message, install, cli):
    install(f"bad_{factory}", PLUGIN.format(letters="a").replace(", Letters,", f", {factory},"))
    error = cli(*SCORE, fails=True).stderr
    assert f"bad_{factory}" in error
    assert message in error


def test_nothing_is_reused_once_a_running_plugins_helper_is_edited(install, cli, tmp_path):
    install("helped", PLUGIN.format(letters="aeiou"))
    assert cli(*SCORE).objects[0]["provenance"]["key"]
    (tmp_path / "site/helper.py").write_text("CHANGED = True")
    assert cli(*SCORE).objects[0]["provenance"]["key"] is None
