"""Files pass between mbench and the real Brain-Score package. Run by `make interop`, not by CI."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mbench
from tests.support import bids
from tests.support.plugins import Hashed, table

PYTHON = Path(__file__).parents[2] / ".peers/bin/python"
IMPORTS = """
import json, sys, numpy as np, pandas as pd
from brainscore_core.supported_data_standards.brainio.assemblies import NeuroidAssembly
from brainscore_core.supported_data_standards.brainio.packaging import write_netcdf
"""
WRITE = """
rows = pd.read_csv(sys.argv[1])
values = np.vstack([rows[["left", "right"]], np.full((2, 2), np.nan)])
texts = [*rows["text"], "Of another experiment.", "And so is this."]
along = {
    "presentation": {
        "stimulus_id": [f"243sentences.{n}" for n in range(50)],
        "stimulus": texts, "sentence": texts,
        "passage_label": [f"p{n // 4:02d}" for n in range(50)],
        "experiment": ["a"] * 48 + ["b"] * 2,
    },
    "neuroid": {"neuroid_id": [1, 2], "subject": ["018", "199"], "atlas": ["language", "visual"]},
    "time_bin": {"time_bin_start": [0], "time_bin_end": [1]},
}
coords = {name: (dim, own) for dim, columns in along.items() for name, own in columns.items()}
write_netcdf(NeuroidAssembly(values[..., None], coords=coords, dims=list(along)), sys.argv[2])
"""
READ = """
from brainscore_language import load_metric
data = NeuroidAssembly.from_files(sys.argv[1])
ids = {name: data[name].values.tolist() for name in ("stimulus_id", "stimulus", "neuroid_id")}
itself = float(load_metric("linear_pearsonr")(data, data))
print(json.dumps({"values": data.values.tolist(), "itself": itself, **ids}))
"""


def in_brain_score(program, *arguments):
    done = subprocess.run(
        [PYTHON, "-c", IMPORTS + program, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_their_assembly_scores_as_it_is(tmp_path):
    table().to_csv(tmp_path / "rows.csv")
    in_brain_score(WRITE, tmp_path / "rows.csv", tmp_path / "theirs.nc")
    grouped = table().assign(group=np.arange(48) // 4)
    for ours, theirs in ({}, {}), ({"targets": "left"}, {"where": "experiment=a,atlas=language"}):
        assert mbench.score(Hashed(), tmp_path / "theirs.nc", **theirs).score == pytest.approx(
            mbench.score(Hashed(), grouped, **ours).score, abs=1e-5
        )


@pytest.mark.parametrize("kind", ["saved", "imported"])
def test_our_assembly_loads_in_their_reader(kind, tmp_path):
    path = tmp_path / "ours.nc"
    if kind == "imported":
        root = bids.write_dataset(tmp_path, n_subjects=1)
        mbench.import_bids(root, path, atlas=root / "atlas.nii.gz", group="text")
    else:
        rows, names = table(), ["left", "right"]
        made = mbench.make_responses(rows[names], {"stimulus": rows["text"]}, {"neuroid_id": names})
        mbench.save_assembly(made, path)
    ours, theirs = (
        mbench.load_assembly(path),
        json.loads(in_brain_score(READ, path).splitlines()[-1]),
    )
    np.testing.assert_array_equal(theirs["values"], ours)
    for name in ("stimulus_id", "stimulus", "neuroid_id"):
        assert theirs[name] == pd.Series(ours[name]).tolist()
    assert theirs["itself"] == pytest.approx(1, abs=1e-4)
