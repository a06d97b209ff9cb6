"""Real weights on real data, against an independent scikit-learn implementation."""

import pytest

import mbench

TUCKUTE = "tuckute2024/bold_response_LH.csv"


@pytest.fixture(autouse=True)
def weights(real_data, monkeypatch):
    """Allow the models' download; the data still comes from MBENCH_DATA."""
    monkeypatch.delenv("MBENCH_OFFLINE")


@pytest.mark.parametrize(
    ("name", "precision", "tolerance", "expected"),
    [
        ("koster-hale.behavior", "fp32", 0.001, [0.5576, 0.6178, 0.5867, 0.5916]),
        (TUCKUTE, "auto", 0.005, [0.2652, 0.3523, 0.3094, 0.3216]),
    ],
)
def test_bert_base(name, expected, precision, tolerance, real_data):
    benchmark = real_data / name if name == TUCKUTE else name
    result = mbench.score("bert-base-cased", benchmark, precision=precision)
    found = [*(result.layers[layer] for layer in ("0", "6", "12")), result.score]
    assert found == pytest.approx(expected, abs=tolerance)


def test_a_planted_signal_is_found_only_where_it_is(planted_folder, noise_folder, monkeypatch):
    def scores(folder):
        monkeypatch.setenv("MBENCH_DATA", str(folder))
        return [
            mbench.score("bert-base-cased", f"koster-hale.{r}").score for r in ("tom", "vision")
        ]

    tom, *controls = scores(planted_folder) + scores(noise_folder)
    assert tom > 0.4
    assert controls == pytest.approx([0, 0, 0], abs=0.03)


def test_brain_scores_published_figure(real_data):
    settings = {"protocol": "brain-score", "layers": 12, "targets": "lang_LH_netw"}
    result = mbench.score("openai-community/openai-gpt", real_data / TUCKUTE, **settings)
    assert result.score == pytest.approx(0.337, abs=0.002)
