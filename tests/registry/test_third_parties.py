"""What a plugin can do with public names alone."""

import inspect
import re
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import xarray as xr
from pydantic import BaseModel
from sklearn.model_selection import KFold

import mbench
from mbench.huggingface.network import Network
from mbench.registry import KINDS, default_registry
from tests.support import learnable, reference
from tests.support.plugins import Hashed, features_of, table
from tests.support.tiny_models import save, tiny

SOURCE = Path(mbench.__file__).parent
TWINS = """
from pathlib import Path
import numpy as np, xarray as xr, mbench

class Ridge(mbench.Metric):
    capabilities = mbench.Capabilities(bounds=(-1, 1), has_ceiling=True, min_test_stimuli=3)

    def evaluate(self, source, target, splits, protocol):
        found = mbench.cross_validate_ridge(
            source.values, target.values, splits, protocol.penalties,
            groups=target["group"].values, units=target["unit"].values,
        )
        layers, units = {"layer": source["layer"].values}, {"unit": found.units}
        scores = xr.DataArray(found.r, layers, ("layer", "fold", "neuroid"))
        influence = xr.DataArray(found.influence, layers | units)
        interaction = xr.DataArray(found.interaction, layers | units | {"partner": found.units})
        return mbench.Outcome(
            scores.assign_coords(target["neuroid_id"].coords),
            {"score": mbench.Estimate(influence, interaction)},
        )

@mbench.hookimpl
def mbench_register_models(register):
    register("twin", lambda: mbench.HuggingFaceModel(Path(MODEL)))

@mbench.hookimpl
def mbench_register_benchmarks(register):
    register("twin", lambda: mbench.ResponseBenchmark(
        lambda options: mbench.read_dataset(TABLE), sources=lambda options: [TABLE]
    ))

@mbench.hookimpl
def mbench_register_metrics(register):
    register("twin", Ridge)
"""
EXTENSIONS = """
from dataclasses import replace
from functools import partial
from pathlib import Path
import numpy as np, mbench
from pydantic import BaseModel

class Scaled(BaseModel):
    scale: float = 1

class Counts(mbench.Model):
    Options = Scaled

    def __init__(self, letters):
        self.letters = letters

    def fingerprint(self):
        return "no weights"

    def activations(self, stimuli, extraction):
        print("computed")
        counts = np.array([[text.count(c) for c in self.letters] for text in stimuli.values])
        assembly = mbench.make_activations([counts**self.options.scale], stimuli, ["counts"])
        return mbench.Features(assembly, ["Counted."], "exact", "paper")

class FirstFeature(mbench.Readout):
    def read(self, model, stimuli, extraction, task):
        return super().read(model, stimuli, extraction, task).assembly[:, :, :1]

class ScaledOptions(mbench.ResponseOptions, Scaled):
    pass

def parcels(options):
    demo = mbench.create("benchmark", "demo.tom").load()
    target = demo.target.assign_coords(parcel=("neuroid", np.arange(1, 25)))
    return replace(demo, target=target, notes=[f"Scale {options.scale}."])

@mbench.hookimpl
def mbench_register_models(register):
    register("vowels", partial(Counts, "aeiou"))
    register("stops", partial(Counts, "ptk"))

@mbench.hookimpl
def mbench_register_readouts(register):
    register("first", FirstFeature)

@mbench.hookimpl
def mbench_register_protocols(register):
    standard = lambda: mbench.create("protocol", "standard")
    register("twelve", lambda: replace(standard(), splitter=mbench.GroupFolds(12)))

@mbench.hookimpl
def mbench_register_benchmarks(register):
    atlas = mbench.Atlas(Path(__file__).with_name("atlas.nii"))
    register("lab", lambda: mbench.ResponseBenchmark(
        parcels, sources=lambda _: [], options=ScaledOptions, atlas=atlas
    ))
"""


@pytest.fixture
def extensions(install, request):
    install(name := request.node.name, EXTENSIONS)
    return name


def test_twins_of_the_built_ins_get_the_same_score_interval_and_caching(
    install, bert_folder, tmp_path, monkeypatch
):
    passes, pooled = [], Network.pooled
    monkeypatch.setattr(Network, "pooled", lambda *args: passes.append(1) or pooled(*args))
    frame = table().assign(text=lambda rows: ["you " * (n + 1) for n in rows.index])
    frame["left"] += frame.index / 10
    frame.to_csv(file := tmp_path / "table.csv", index=False)
    install("twins", f"MODEL, TABLE = {str(bert_folder)!r}, {str(file)!r}" + TWINS)
    assert not re.search(r"mbench\.\w+\.\w|from mbench", TWINS)

    results = []
    for model, benchmark, metric in ((bert_folder, file, "ridge-pearson"), ("twin",) * 3):
        results.append(first := mbench.score(model, benchmark, metric=metric))
        assert mbench.score(model, benchmark, metric=metric) == first
        mbench.score(model, benchmark, metric="cka", layers=1)
        assert len(passes) == len(results)
    for figure in ("score", "ci", "p_value", "layers", "controls", "p_controls"):
        assert getattr(results[1], figure) == pytest.approx(getattr(results[0], figure), abs=1e-6)
    assert not any(mbench.check_plugin("twins").values())


def test_a_subclass_keeps_its_edits_and_its_own_name(bert_folder):
    class Silenced(mbench.HuggingFaceModel):
        def edit(self, network):
            query = network.encoder.layer[1].output.dense
            query.register_forward_hook(lambda module, inputs, output: output * -50)

    usual = mbench.score(bert_folder, "demo.tom", precision="fp32")
    edited = mbench.score(Silenced(bert_folder), "demo.tom", precision="fp32")
    assert edited.layers["1"] == pytest.approx(usual.layers["1"], abs=1e-4)
    assert edited.layers["2"] != pytest.approx(usual.layers["2"], abs=1e-3)
    assert edited.provenance["model"]["name"] == "Silenced"


def test_any_model_with_a_fingerprint_is_cached_with_its_notes(extensions, capsys):
    def computes(*arguments, **settings):
        found = mbench.score(*arguments, **settings)
        assert (found.notes[-1], found.provenance["precision"]) == ("Counted.", "exact")
        return "computed" in capsys.readouterr().out

    assert computes("vowels", "demo.tom")
    assert not computes("vowels", "demo.vision")
    assert computes("stops", "demo.tom")
    assert computes("vowels", "demo.tom", scale=2)
    assert computes("vowels", "demo.tom", recompute=True)


def test_a_prefix_settles_an_option_that_two_plugins_share(extensions):
    def scales(**options):
        found = mbench.score("vowels", "lab", options=options)
        return found.provenance["chosen"].get("scale"), found.notes[0]

    assert scales(scale=2) == ("2.0", "Scale 2.0.")
    assert scales(**{"benchmark.scale": 2}) == (None, "Scale 2.0.")
    assert scales(**{"model.scale": 3, "scale": 2}) == ("3.0", "Scale 2.0.")
    with pytest.raises(mbench.MbenchError, match="'metric.scale'. Did you mean"):
        scales(**{"metric.scale": 2})


def test_a_readout_and_a_protocol_come_through_hooks(extensions):
    found = mbench.score("vowels", "demo.tom", readout="first", protocol="twelve")
    assert (found.readout, found.protocol, found.details.sizes["fold"]) == ("first", "twelve", 12)
    assert found.ci and found.feature_correlation is not None
    mbench.score("vowels", "demo.tom", protocol="twelve")
    assert len(mbench.leaderboard().rankings) == 2
    with pytest.raises(mbench.MbenchError, match="head gives predictions, which ridge-pearson"):
        mbench.score("vowels", "demo.tom", readout="head", metric="ridge-pearson")
    assert not any(mbench.check_plugin(extensions).values())


def test_a_splitter_that_breaks_its_promise_is_refused():
    class ByRow(mbench.Splitter):
        def split(self, rows):
            return [
                mbench.Split(*sides) for sides in KFold(6, shuffle=True, random_state=0).split(rows)
            ]

    protocol = replace(mbench.create("protocol", "standard"), splitter=ByRow())
    with pytest.raises(mbench.MbenchError, match="a group on both sides"):
        mbench.score("length", "demo.tom", protocol=protocol)
    ByRow.keeps_groups = False
    assert mbench.score("length", "demo.tom", protocol=protocol).ci is None


def test_any_benchmark_with_an_atlas_has_regions(extensions, tmp_path):
    def score(labels):
        nib.save(nib.Nifti1Image(labels, np.eye(4)), tmp_path / "site/atlas.nii")
        return mbench.score("length", f"lab@{tmp_path / 'map.nii'}")

    labels = np.arange(1, 25, dtype=np.int16).reshape(2, 3, 4)
    nib.save(nib.Nifti1Image((labels <= 3).astype(np.uint8), np.eye(4)), tmp_path / "map.nii")
    whole = mbench.score("length", "lab").details["score"]
    assert score(labels).score == pytest.approx(float(whole[..., :3].mean()), abs=1e-6)
    assert score(25 - labels).score == pytest.approx(float(whole[..., -3:].mean()), abs=1e-6)
    with pytest.raises(mbench.MbenchError, match="does not say where its targets lie"):
        mbench.score("length", "demo.tom@language")


def test_a_named_estimate_gets_the_t_interval_of_a_mean():
    from scipy import stats

    class MeanResponse(mbench.Metric):
        def evaluate(self, source, target, splits, protocol):
            layers, values = {"layer": source["layer"].values}, target.values[:, 0]
            ones = np.ones((len(source), 1))
            coords = layers | {"unit": target["unit"].values}
            influence = xr.DataArray(ones * (values - values.mean()) / len(values), coords)
            level = mbench.Estimate(
                influence, value=xr.DataArray(ones[:, 0] * values.mean(), layers)
            )
            return mbench.Outcome(xr.DataArray(ones, layers, ("layer", "fold")), {"level": level})

    found = mbench.score(Hashed(), table(), metric=MeanResponse())
    expected = stats.ttest_1samp(table()["left"], 0).confidence_interval()
    assert found.estimates["level"].ci == pytest.approx(expected)
    assert (found.ci, "level" in str(found)) == (None, True)


def test_the_engine_takes_plain_arrays():
    rows, groups = table(), np.arange(48)
    features, responses = features_of(rows["text"]), rows[["left", "right"]].to_numpy()
    splits = [(groups[groups % 6 != k], groups[k::6]) for k in range(6)]
    found = mbench.cross_validate_ridge(features[None], responses, splits, np.logspace(-2, 3, 11))
    np.testing.assert_allclose(
        found.r[0], reference.scores(features, responses, groups)[0], atol=1e-5
    )


@pytest.mark.parametrize("name", sorted(set(mbench.__all__) - {"hookimpl"}))
def test_a_public_name_is_documented_and_its_signatures_are_public(name):
    item, manual = (
        getattr(mbench, name),
        "".join(map(Path.read_text, SOURCE.parent.glob("docs/*.md"))),
    )
    assert re.search(rf"(`|mbench\.){name}\b", manual)
    assert item.__doc__ and not item.__doc__.startswith(f"{name}(")
    own = [item] if inspect.isfunction(item) else [item, *vars(item).values()]
    own = [one for one in own if not getattr(one, "__name__", "_").startswith("_")]
    written = " ".join(str(getattr(one, "__annotations__", "")) for one in own)
    classes = set(
        re.findall(r"^class (\w+)", "".join(map(Path.read_text, SOURCE.rglob("*.py"))), re.M)
    )
    assert classes & set(re.findall(r"\w+", written)) <= {
        *mbench.__all__,
        "ModelFacts",
        "BenchmarkFacts",
    }  # plain dicts
    if inspect.isfunction(item):
        assert all(
            word.lstrip("more_") in item.__doc__ for word in inspect.signature(item).parameters
        )


def test_core_and_the_workflows_name_no_plugin():
    registry, found = default_registry(), set()
    names = {entry.name for kind in KINDS for entry in registry.entries(kind)}
    for folder in ("core", "scoring", "training", "study"):
        for path in (SOURCE / folder).glob("*.py"):
            code = re.sub(r'""".*?"""', "", path.read_text(), flags=re.DOTALL)
            found |= {
                (path.stem, word) for word in re.findall(r'"([^"\n]+)"', code) if word in names
            }
    defaults_and_migration = {("protocols", "standard"), ("result", "head"), ("result", "probe")}
    namesakes = {
        ("recipes", "paper"),
        ("plan", "paper"),
        ("defaults", "paper"),
        ("loop", "head"),
        ("curve", "head"),
        ("prompts", "answer"),
        ("objectives", "accuracy"),
    }
    assert found - defaults_and_migration - namesakes == set()


class Lesioned(mbench.HuggingFaceModel):
    class Options(BaseModel):
        layer: int = 0

    def edit(self, network):
        network.encoder.layer[self.options.layer].output.dense.weight.data.zero_()


def test_an_edit_follows_its_options_and_is_never_taken_for_another(bert_folder):
    model = Lesioned(bert_folder)
    assert model.fingerprint() is None
    first, second = (mbench.score(model, "demo.tom", layer=n).layers for n in (0, 1))
    assert first["1"] != second["1"]


def test_a_hook_that_an_edit_adds_shows_in_its_own_layer(tmp_path):
    class Shifted(mbench.HuggingFaceModel):
        def edit(self, network):
            network.layers[0].register_forward_hook(lambda _, __, states: states + 5)

    states = mbench.activations(Shifted(save(tmp_path, *tiny("llama"))), ["You open the door."])
    assert states.mean(["presentation", "neuroid"]).round().values.tolist()[:2] == [0, 5]


def test_options_that_differ_by_prefix_are_recorded_apart():
    class Seeded(mbench.ResponseOptions):
        seed: int = 0

    metric = mbench.create("metric", "ridge-pearson")
    metric.Options = Seeded
    demo = mbench.create("benchmark", "demo.tom").load()
    data = mbench.ResponseBenchmark(lambda _: demo, options=Seeded)
    for seed in (0, 3):
        mbench.score("length", data, metric=metric, options={"benchmark.seed": seed})
    assert len(mbench.leaderboard().rankings) == 2


def test_a_readout_may_need_all_texts_and_their_coordinates():
    class Together(mbench.Readout):
        needs_all_texts = True

        def read(self, model, stimuli, extraction, task):
            seen.append((len(stimuli), "kind" in stimuli.coords))
            return super().read(model, stimuli, extraction, task)

    seen, model = [], Hashed()
    model.reads_text_only = True
    rows = learnable.sentences(90).assign(split=["train", "test"] * 45, kind=list("abc") * 30)
    mbench.score(model, rows, readout=Together())
    assert seen == [(90, True)]


def test_changed_protocols_are_ranked_apart():
    for n_folds in (7, 12):
        protocol = mbench.create("protocol", "standard")
        protocol.splitter = mbench.GroupFolds(n_folds)
        mbench.score("length", "demo.tom", protocol=protocol)
    assert [ranking.terms["protocol"] for ranking in mbench.leaderboard().rankings] == ["live"] * 2


@pytest.mark.parametrize(
    ("score", "influence", "n_units", "message"),
    [
        (59, 0.1, 36, "outside its own bounds"),
        (0.5, np.nan, 36, "not finite"),
        (0.5, 0.1, 18, "lacks some"),
    ],
)
def test_a_broken_outcome_is_refused(score, influence, n_units, message):
    class Broken(mbench.Metric):
        bounds = (-1, 1)

        def evaluate(self, source, target, splits, protocol):
            units = {"layer": ["x"], "unit": np.unique(target["unit"])[:n_units]}
            estimate = mbench.Estimate(xr.DataArray(np.full((1, n_units), influence), units))
            return mbench.Outcome(
                xr.DataArray([[score]], {"layer": ["x"], "fold": [0]}), {"score": estimate}
            )

    with pytest.raises(mbench.MbenchError, match=message):
        mbench.score("length", "demo.tom", metric=Broken())
