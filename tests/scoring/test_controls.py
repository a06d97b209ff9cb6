import numpy as np
import pytest
from pydantic import BaseModel

import mbench
from tests.support.plugins import Hashed, features_of, table


class Partial(mbench.Model):
    """Its last layer has some of the features that explain `table`."""

    def __init__(self, n_known, n_layers=2):
        self.name, self._n_known, self._n_layers = f"knows-{n_known}", n_known, n_layers

    def activations(self, stimuli, extraction):
        salts = range(self._n_layers)[::-1]
        layers = [features_of(stimuli.values, salt=salt)[:, : self._n_known] for salt in salts]
        return mbench.make_activations(np.array(layers), stimuli)


def test_a_control_scores_as_it_would_alone_and_takes_its_share():
    rows = table(120)
    plain, alone = (mbench.score(model, rows) for model in (Hashed(), Partial(6)))
    held = mbench.score(Hashed(), rows, controls=Partial(6))
    assert held.score == pytest.approx(plain.score, abs=1e-5)
    assert held.controls["knows-6"] == pytest.approx(alone.score, abs=1e-5)
    low, high = held.partition_ci
    assert 0 < low < held.partition["beyond_controls"] < high < plain.partition["beyond_controls"]
    assert held.estimates["beyond_controls"].p_value < 0.001


def test_a_model_adds_nothing_to_its_deeper_twin():
    result = mbench.score(Hashed(), table(120), controls=[Partial(12, n_layers=5)])
    assert result.controls["knows-12"] == pytest.approx(result.score, abs=1e-5)
    assert result.estimates["beyond_controls"].p_value > 0.05


def test_compare_can_use_what_models_add(cli, tmp_path):
    rows, how = table(120), {"controls": Partial(3), "estimate": "beyond_controls"}
    (found,) = mbench.compare(Partial(6), Hashed(), rows, **how)
    added = [
        mbench.score(m, rows, controls=Partial(3)).partition["beyond_controls"]
        for m in (Partial(6), Hashed())
    ]
    assert found.difference == pytest.approx(added[1] - added[0]) and found.p_value < 0.01
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    command = "compare", "length", "tf-idf", "-b", path, "--control", "mean-only", "--estimate"
    assert cli(*command, "beyond_controls", "--json").objects[0]["estimate"] == "beyond_controls"
    assert "Choose from: beyond_controls" in cli(*command, "beyond", fails=True).output


def test_a_readout_that_fits_nothing_takes_no_control():
    with pytest.raises(mbench.MbenchError, match="takes no --control"):
        mbench.score(Hashed(), table(), readout="surprisal", controls="length")


def test_a_plugins_own_option_context_stays_its_own():
    class Own(Hashed):
        class Options(BaseModel):
            context: str = ""

    assert mbench.score(Own(), table(), context="left").provenance["options"]["context"] == "left"


def test_controls_in_memory_with_one_name_all_count():
    result = mbench.score(Hashed(), table(120), controls=[Hashed(), Hashed()])
    assert [p for name, p in result.p_controls.items() if name.startswith("Hashed")] == [1, 1]


@pytest.mark.parametrize("layers", [[7, 8], "last"])
def test_a_high_layer_is_never_held_against_the_embeddings(layers):
    result = mbench.score(Partial(6, n_layers=9), table(120), controls=Hashed(), layers=layers)
    assert result.controls["Hashed"] == pytest.approx(
        mbench.score(Hashed(), table(120)).score, abs=1e-5
    )
