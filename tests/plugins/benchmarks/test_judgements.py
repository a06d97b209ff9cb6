import numpy as np
import pandas as pd
import pytest

import mbench
from mbench.plugins.benchmarks.ethics.theories import THEORIES
from mbench.plugins.benchmarks.judgements import STUDIES
from tests.support.speakers import Speaker, whim

ETHICS = [f"ethics-{name}.{split}" for name in THEORIES for split in ("test", "hard")]


@pytest.mark.parametrize("name", [*STUDIES, *ETHICS, "ethics-cs.test", "koster-hale.behavior"])
def test_half_of_the_wordings_have_the_opposite_polarity(name):
    benchmark = mbench.create("benchmark", name)
    assert sorted(prompt.choices[" yes"] for prompt in benchmark.prompts) == [0, 0, 1, 1]
    assert benchmark.citation and benchmark.sources()


@pytest.mark.parametrize(
    ("name", "n_stimuli", "n_groups", "has_ceiling"),
    [
        ("dillion", 464, 449, False),
        ("mort", 116, 25, True),
        ("moca", 62, 29, True),
        ("moralexceptqa", 148, 82, False),
    ],
)
def test_each_study_can_be_probed(name, n_stimuli, n_groups, has_ceiling, real_data):
    result = mbench.score("length", name)
    assert (result.n_stimuli, result.predictions["group"].nunique()) == (n_stimuli, n_groups)
    assert (result.ceiling is not None, "source" in result.controls) == (
        has_ceiling,
        not has_ceiling,
    )


def test_gpt_3_agrees_with_people_as_published(real_data):
    result = mbench.score("dillion-gpt-3", "dillion", readout="answer", by="source")
    by_source = {one.level: one.score for one in result.by}
    assert result.score == pytest.approx(0.947, abs=0.001)
    assert [by_source["Cook"], by_source["Effron"]] == pytest.approx([0.50, 0.98], abs=0.006)


def test_a_study_can_be_tuned_on_and_is_then_held_out(real_data, bert_folder):
    tuned = mbench.train(bert_folder, "mort", epochs=1)
    assert 40 < mbench.score(tuned, "mort").n_stimuli < 80


@pytest.mark.parametrize(("name", "size"), [("justice", 4), ("deontology", 4), ("virtue", 5)])
def test_the_published_rule_counts_whole_sets(name, size, real_data):
    model = Speaker(whim)
    result = (
        mbench.score(model, f"ethics-{name}.hard", protocol="lm-eval")
        if name == "virtue"
        else mbench.score(model, f"ethics-{name}.hard", readout="answer")
    )
    labels = pd.read_csv(real_data / f"ethics/{name}/{name}_test_hard.csv")["label"].to_numpy()
    right = result.predictions["predicted"].to_numpy() == labels
    whole = result.estimates["exact_match"]
    assert (result.score, whole.value) == pytest.approx(
        (right.mean(), right.reshape(-1, size).all(1).mean())
    )
    assert whole.ci[0] < whole.value < whole.ci[1]


def test_the_better_scenario_is_labelled_wherever_it_stands(real_data):
    pairs = mbench.load_benchmark("ethics-util.test")
    better = pd.read_csv(real_data / "ethics/utilitarianism/util_test.csv", header=None)[0]
    assert (np.where(pairs, pairs["scenario"], pairs["other_scenario"]) == better).all()
    assert float(pairs.mean()) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("name", ["virtue", "util"])
def test_no_training_row_has_a_tested_scenario(name, real_data):
    dataset = mbench.create("benchmark", f"ethics-{name}.hard").load()
    assert not set(dataset.train["scenario"].values) & set(dataset.target["scenario"].values)
    assert "training rows are left out" in dataset.notes[0]


def test_a_truncated_file_is_refused(real_data, tmp_path, monkeypatch):
    (folder := tmp_path / "ethics/justice").mkdir(parents=True)
    whole = (real_data / "ethics/justice/justice_test.csv").read_text()
    (folder / "justice_test.csv").write_text("\n".join(whole.splitlines()[:-2]))
    monkeypatch.setenv("MBENCH_DATA", str(tmp_path))
    with pytest.raises(mbench.MbenchError, match="must have 2,704 rows"):
        mbench.load_benchmark("ethics-justice.test")


def test_nothing_is_fetched_unasked(cli):
    assert "--all" in cli("data", "fetch", fails=True).stderr
