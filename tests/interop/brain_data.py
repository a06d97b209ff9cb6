"""Brain-Score's own benchmarks beside ours, on simulated stand-ins. Run by `make interop`."""

import numpy as np
import pytest

import mbench
from tests.interop.brain_score import in_brain_score
from tests.support import brain_score as stand_ins

GPT2, LAYER = "openai-community/gpt2", 8
# Their downloads and ceilings are replaced, and all else runs as it is.
THEIRS = f"""
import brainscore_language as language
from brainscore_core.metrics import Score
from brainscore_language.benchmarks.blank2014 import benchmark as blank
from brainscore_language.benchmarks.fedorenko2016 import benchmark as fedorenko
from brainscore_language.benchmarks.pereira2018 import benchmark as pereira
from brainscore_language.benchmarks.tuckute2024 import benchmark as tuckute
from brainscore_language.model_helpers.huggingface import HuggingfaceSubject

def load(identifier):
    assembly = NeuroidAssembly.from_files(sys.argv[1])
    assembly.attrs["identifier"] = identifier
    return assembly

for module in (blank, fedorenko, pereira, tuckute):
    module.load_dataset = load
    module.ExtrapolationCeiling = lambda **_: lambda **_: Score(1.0)
pereira._Pereira2018Experiment._load_ceiling = lambda *_, **__: Score(1.0)
benchmark = {{
    "pereira.243": pereira.Pereira2018_243sentences_ridge,
    "pereira.384": pereira.Pereira2018_384sentences_ridge,
    "blank": blank.Blank2014_ridge,
    "fedorenko": fedorenko.Fedorenko2016_ridge,
    "tuckute": tuckute.Tuckute2024_ridge,
}}[sys.argv[2]]()
region = language.ArtificialSubject.RecordingTarget.language_system
score = benchmark(HuggingfaceSubject({GPT2!r}, {{region: "transformer.h.{LAYER - 1}"}}))
print(float(score.attrs.get("raw", score)))
"""


def short_blank():
    """Brain-Score reads each row's whole story anew, so this is cut. One story outgrows gpt2."""
    whole = stand_ins.blank()
    whole = whole[whole["sentence_number_in_story"].values < 4]
    is_long = whole["story"].values == "Boar"
    texts = whole["stimulus"].values * np.where(is_long, 10, 1)
    return whole.assign_coords(stimulus=("presentation", texts))


STAND_INS = {
    "pereira.243": stand_ins.pereira,
    "pereira.384": stand_ins.pereira,
    "blank": short_blank,
    "fedorenko": stand_ins.fedorenko,
    "tuckute": stand_ins.tuckute,
}


@pytest.mark.parametrize("name", STAND_INS)
def test_their_benchmark_and_ours_agree(name, tmp_path, monkeypatch):
    monkeypatch.delenv("MBENCH_OFFLINE")
    path = stand_ins.install(name, STAND_INS[name](), tmp_path, monkeypatch)
    ours = mbench.score(GPT2, name, protocol="brain-score", layers=LAYER, precision="fp32").score
    theirs = float(in_brain_score(THEIRS, path, name).splitlines()[-1])
    print(f"{name} (simulated): {ours:.4f} here, {theirs:.4f} in Brain-Score")
    assert ours > 0.1 and ours == pytest.approx(theirs, abs=0.005)
