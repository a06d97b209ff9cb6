import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import mbench
from tests.support.plugins import Hashed, features_of, table

DATA = table().assign(id=[f"{n:03d}" for n in range(48)])
TEXTS, IDS = ["An extra text", *DATA["text"][::-1]], ["extra", *DATA["id"][::-1]]
LAYERS = np.array([features_of(TEXTS, salt=salt) for salt in (1, 0)])
ARRAY = xr.DataArray(
    LAYERS, {"stimulus": ("presentation", TEXTS)}, ("layer", "presentation", "neuroid")
)
FLAT = xr.DataArray(
    np.hstack(LAYERS),
    {"stimulus_id": ("presentation", IDS), "layer": ("neuroid", np.repeat(["0", "1"], 12))},
    ("presentation", "neuroid"),
)
WRITERS = {
    "all.nc": ARRAY.transpose("neuroid", ...).to_netcdf,
    "flat.nc": FLAT.to_netcdf,
    "all.npz": lambda path: np.savez(path, stimulus=TEXTS, activations=LAYERS),
    "one.npz": lambda path: np.savez(path, id=IDS, top=LAYERS[1]),
    "renumbered.npz": lambda path: np.savez(path, id=range(49), text=TEXTS, top=LAYERS[1]),
    "one.csv": lambda path: (
        pd.DataFrame(LAYERS[1])
        .assign(Text=TEXTS, left=[0, *DATA["left"][::-1]])
        .to_csv(path, sep=";", decimal=",")
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_scores_as_the_model_that_made_it(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert mbench.score(tmp_path / name, DATA).score == pytest.approx(
        mbench.score(Hashed(), DATA).score
    )


def test_an_array_in_memory_too():
    assert mbench.score(ARRAY, DATA).layers == mbench.score(Hashed(), DATA).layers


def test_the_stimuli_of_a_benchmark_can_be_listed(cli, tmp_path):
    rows = pd.DataFrame(map(json.loads, cli("data", "stimuli", "demo.tom").stdout.splitlines()))
    for salt in (0, 5):
        features = features_of(rows["stimulus"], salt=salt)
        np.savez(tmp_path / "a.npz", stimulus_id=list(rows["stimulus_id"]), features=features)
        (found,) = cli("score", "-m", tmp_path / "a.npz", "-b", "demo.tom", "--json").objects
        assert (found["score"] == mbench.score(Hashed(), "demo.tom").score) == (salt == 0)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": LAYERS[0]}, "`stimulus` .* or `stimulus_id`"),
        ({"stimulus": TEXTS[:-1], "a": LAYERS[0, :-1]}, "no activations for 'Sentence number 0"),
        ({"stimulus": [TEXTS[1], *TEXTS[1:]], "a": LAYERS[0]}, "different activations for one"),
        ({"stimulus": TEXTS, "a": LAYERS[0], "b": LAYERS[0, :, :3]}, r"b \(49, 3\)"),
        ({"stimulus": TEXTS, "a": LAYERS.swapaxes(0, 1)}, "one text for each row"),
        ({"stimulus": np.array(TEXTS, object), "a": LAYERS[0]}, "not of objects"),
        ({"stimulus": TEXTS, "a": LAYERS[0] * np.nan}, "NaN"),
    ],
)
def test_a_flawed_file_is_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(mbench.MbenchError, match=message):
        mbench.score(tmp_path / "a.npz", DATA)
