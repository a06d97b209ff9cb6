"""Real weights on real data, against an independent scikit-learn implementation."""

import pytest

import mbench


@pytest.fixture(autouse=True)
def weights(real_data, monkeypatch):
    """Allow the models' download; the data still comes from MBENCH_DATA."""
    monkeypatch.delenv("MBENCH_OFFLINE")


def test_bert_base_on_the_ratings():
    result = mbench.score("bert-base-cased", "koster-hale.behavior", precision="fp32")
    found = [*(result.layers[layer] for layer in ("0", "6", "12")), result.score]
    assert found == pytest.approx([0.5576, 0.6178, 0.5867, 0.5916], abs=0.001)


def test_a_planted_signal_is_found_only_where_it_is(planted_folder, noise_folder, monkeypatch):
    states = mbench.activations("bert-base-cased", "koster-hale.behavior", layers=[2, 4])

    def scores(folder):
        monkeypatch.setenv("MBENCH_DATA", str(folder))
        return [mbench.score(states, f"koster-hale.{r}").score for r in ("tom", "vision")]

    tom, *controls = scores(planted_folder) + scores(noise_folder)
    assert tom > 0.4
    assert controls == pytest.approx([0, 0, 0], abs=0.03)
