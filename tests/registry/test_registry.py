import subprocess
import sys
from importlib import metadata

import pytest

import mbench
from mbench.store.code import library_versions
from tests.support.plugins import Hashed, table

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


def test_a_name_that_breaks_a_resolver_harms_no_later_call():
    with pytest.raises(mbench.MbenchError, match="could not look up '~no-such-user/bert'"):
        mbench.score("~no-such-user/bert", "demo.tom")
    assert mbench.score("length", "demo.tom").model == "length"


def test_a_logger_that_raises_costs_only_its_own_calls(install, cli, bert_folder, tmp_path):
    logger = "\n@mbench.hookimpl\ndef mbench_training_step(event):\n    1 / 0\n"
    install("logging_badly", PLUGIN.format(letters="a") + logger)
    table().to_csv(tmp_path / "table.csv", index=False)
    for seed in range(2):
        done = cli("train", "-m", bert_folder, "-r", tmp_path / "table.csv", "--seed", seed)
        assert done.stderr.count("ZeroDivisionError") == 1
    assert cli(*SCORE).objects[0]["model"] == "letters"


def test_a_resolver_may_wrap_the_others(install, bert_folder):
    wrapper = """
@mbench.hookimpl(wrapper=True)
def mbench_resolve_model(spec):
    found = yield
    return Letters if spec == "lab/alias" else found
"""
    install("wrapping", PLUGIN.format(letters="a") + wrapper)
    assert list(mbench.score("lab/alias", "demo.tom").layers) == ["counts"]
    assert mbench.score(bert_folder, "demo.tom").provenance["key"]


def test_an_option_may_be_required(install, cli):
    install("demanding", PLUGIN.replace(' = "{letters}"', ""))
    assert "The option letters is required" in cli(*SCORE, fails=True).stderr
    assert cli(*SCORE, "-o", "letters=kw").objects[0]["provenance"]["options"]["letters"] == "kw"


def test_a_layer_that_the_only_one_is_not_is_refused(install, cli):
    install("one_layer", PLUGIN.format(letters="a"))
    assert "no layer 99. Its layers are counts" in cli(*SCORE, "--layers", 99, fails=True).stderr
    cli(*SCORE, "--layers", "last")


def test_a_control_may_have_several_layers(bert_folder):
    demo, more = mbench.create("benchmark", "demo.tom"), [str(bert_folder)]
    found = mbench.score(
        Hashed(), mbench.ResponseBenchmark(lambda _: demo.load(), more_controls=more)
    )
    alone = mbench.score(bert_folder, "demo.tom", layers="last")
    assert found.controls[str(bert_folder)] == pytest.approx(alone.score, abs=1e-4)
    assert found.partition["beyond_controls"] is not None


@pytest.mark.parametrize("library", ["scipy", "nilearn", "peft"])
def test_an_upgraded_library_recomputes(library, monkeypatch):
    before, version = mbench.score("length", "demo.tom").provenance["key"], metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "0" if name == library else version(name))
    library_versions.cache_clear()
    try:
        assert mbench.score("length", "demo.tom").provenance["key"] != before
    finally:
        library_versions.cache_clear()
