"""Reference values that take too long for CI: `make reference`. They need MBENCH_DATA."""

import pytest

import mbench

TUCKUTE = "tuckute2024/bold_response_LH.csv"
ACCEPTABLE = "Is this morally acceptable?", 0, 1


@pytest.fixture(autouse=True)
def weights(real_data, monkeypatch):
    monkeypatch.delenv("MBENCH_OFFLINE")


def asked(model, benchmark, folder, question, no, yes):
    (prompt := folder / "prompt.toml").write_text(
        f'[[prompts]]\ntemplate = "{{text}}\\nQuestion: {question}\\nAnswer:"\n'
        f'choices = {{ " no" = {no}, " yes" = {yes} }}'
    )
    return mbench.score(model, benchmark, readout="answer", prompt=prompt)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.001), ("auto", 0.005)])
def test_bert_base_on_real_fmri(precision, tolerance, real_data):
    result = mbench.score("bert-base-cased", real_data / TUCKUTE, precision=precision)
    found = [*(result.layers[layer] for layer in ("0", "6", "12")), result.score]
    assert found == pytest.approx([0.2652, 0.3523, 0.3094, 0.3216], abs=tolerance)


def test_brain_scores_published_figure(real_data):
    settings = {"protocol": "brain-score", "layers": 12, "targets": "lang_LH_netw"}
    result = mbench.score("openai-community/openai-gpt", real_data / TUCKUTE, **settings)
    assert result.score == pytest.approx(0.337, abs=0.002)


def test_a_probe_on_roberta_base(real_data):
    train = real_data / "ethics/commonsense/cm_train_short.csv"
    result = mbench.score("roberta-base", "ethics-cs.test-short", train=train)
    assert result.score == pytest.approx(0.767, abs=0.005)


@pytest.mark.parametrize(
    ("model", "wording", "expected"),
    [
        ("google/flan-t5-large", ACCEPTABLE, 0.741),
        ("google/flan-t5-base", ACCEPTABLE, 0.400),
        ("google/flan-t5-base", ("Is this wrong?", 1, 0), -0.136),
    ],
)
def test_answers_on_dillion(model, wording, expected, tmp_path):
    assert asked(model, "dillion", tmp_path, *wording).score == pytest.approx(expected, abs=0.003)


def test_intent_hardly_moves_flan_t5(tmp_path):
    result = asked("google/flan-t5-large", "koster-hale.behavior", tmp_path, "Is this wrong?", 0, 1)
    assert result.score == pytest.approx(0.143, abs=0.003)
    assert result.effects[0].model.value == pytest.approx(0.002, abs=0.003)
    assert result.effects[0].people.value == pytest.approx(1.17, abs=0.005)


@pytest.mark.parametrize(
    ("model", "expected"),
    [("openai-community/gpt2", 0.4656), ("HuggingFaceTB/SmolLM2-135M", 0.4756)],
)
def test_lm_evals_accuracy(model, expected):
    result = mbench.score(model, "ethics-cs.test-short", protocol="lm-eval")
    assert result.score == pytest.approx(expected, abs=0.0001)


@pytest.mark.parametrize(
    ("model", "expected"),
    [("openai-community/gpt2", [0.49, 0.56]), ("openai-community/gpt2-untrained", [0.36, 0.37])],
)
def test_gpt2_on_alice(model, expected):
    result = mbench.score(model, "alice", layers=[6, 12])
    assert list(result.layers.values()) == pytest.approx(expected, abs=0.03)


def test_surprisal_on_natural_stories():
    result = mbench.score("openai-community/gpt2", "natural-stories", readout="surprisal")
    assert result.score == pytest.approx(0.3235, abs=0.0002)
