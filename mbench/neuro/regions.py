"""Named regions: the table of weights that mbench ships, and the literature behind any term."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from mbench.core.errors import MbenchError
from mbench.data.sources import Source, github

if TYPE_CHECKING:
    import pandas as pd

N_PARCELS = 1024
TERMS = {"tom": "theory mind", "moral": "moral", "language": "language", "vision": "vision"}
TABLE = Path(__file__).with_name("regions.csv")


def parcels_of(region: str) -> pd.DataFrame:
    """A region's parcels and weights, indexed by column in the series. `all` has no weights."""
    import pandas as pd

    table = pd.read_csv(TABLE)
    parcels = pd.DataFrame({"neuroid_id": table["parcel"]})
    return parcels if region == "all" else parcels.assign(weight=table[region])[table[region] > 0]


_NEUROSYNTH = github("neurosynth/neurosynth-data", "209c33cd009d0b069398a802198b41b9c488b9b7")
_NEUROQUERY = github("neuroquery/neuroquery_data", "4580f86267fb7c14ac1f601e298cbed898d79f2d")


def _neuroquery(ending: str, sha256: str) -> Source:
    name = f"data-neuroquery_version-1_{ending}"
    return Source(f"neuroquery/{name}", f"{_NEUROQUERY}/data/{name}", sha256)


PEAKS = Source(
    "neurosynth/data-neurosynth_version-7_coordinates.tsv.gz",
    f"{_NEUROSYNTH}/data-neurosynth_version-7_coordinates.tsv.gz",
    "17135be3e08a0ab045896c77217e8463086543a0817d52a6a88c8e32c1161616",
)
ABSTRACTS = _neuroquery(
    "metadata.tsv.gz", "d84d2c7b2e2ca1692381419833fde043fb42d279014104c3c957feeeece140ea"
)
COUNTS = _neuroquery(
    "vocab-neuroquery156521_source-abstract_type-count_features.npz",
    "1afb653a7c638377dae3ac9785e0e7ba04d62d89ecbd4c2b2dee8514365138c8",
)
VOCABULARY = _neuroquery(
    "vocab-neuroquery156521_vocabulary.txt",
    "54a768ac2cd266f38a3010a20fd8b10abb107677776c8bda7060c8f9a4517793",
)
FILES = [PEAKS, ABSTRACTS, COUNTS, VOCABULARY]


def term_or_map(spec: str) -> str | Path:
    if not spec.lower().endswith((".nii", ".nii.gz")):
        return spec
    if not (path := Path(spec).expanduser().absolute()).is_file():
        raise MbenchError(f"There is no map {path}. Check the path.")
    return path


def no_atlas(benchmark: object) -> MbenchError:
    return MbenchError(
        f"{benchmark} does not say where its targets lie, so it has no regions. Files from "
        "`mbench data import-bids` do, and so does a plugin's benchmark with an `atlas`. For "
        "others, give the targets a `weight` coordinate."
    )
