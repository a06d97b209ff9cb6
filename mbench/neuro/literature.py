"""Which brain coordinates the studies that use a term report: NeuroSynth's association test."""

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, from_matvec
from nilearn.image import resample_img, resample_to_img
from scipy import sparse, stats

from mbench.core.errors import MbenchError
from mbench.core.sources import Source, fetch, github
from mbench.neuro.atlas import difumo_labels, parcel_shares
from mbench.neuro.regions import TERMS

RADIUS_MM = 6
FALSE_DISCOVERY_RATE = 0.01
LEAST_SHARE = 0.1
# The 2 mm MNI grid of NeuroSynth's own maps.
VOXEL_MM = 2
SHAPE = (91, 109, 91)
AFFINE = from_matvec(np.diag([-1.0, 1, 1]) * VOXEL_MM, [90, -126, -72])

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


def region_table() -> pd.DataFrame:
    """The weight of each parcel in each built-in region."""
    literature = Literature(difumo_labels())
    table = pd.DataFrame({region: literature.weights(term) for region, term in TERMS.items()})
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="parcel"))


class Literature:
    """The studies that have both peaks and an abstract, on the voxels of an atlas."""

    def __init__(self, labels: nib.Nifti1Image) -> None:
        peaks_path, abstracts, counts, vocabulary = fetch([PEAKS, ABSTRACTS, COUNTS, VOCABULARY])
        peaks, ids = pd.read_csv(peaks_path, sep="\t"), pd.read_csv(abstracts, sep="\t")["id"]
        both = ids.isin(peaks["id"]).to_numpy()
        self._labels = labels
        self._brain = resample_img(labels, AFFINE, SHAPE, "nearest").get_fdata() > 0
        self._terms = vocabulary.read_text("utf-8").splitlines()
        self._counts = sparse.load_npz(counts).tocsr()[both].tocsc()
        places = peaks.groupby("id").indices
        centres = apply_affine(np.linalg.inv(AFFINE), peaks[["x", "y", "z"]])
        self._active = self._activations([centres[places[study]] for study in ids[both]])

    def weights(self, term: str) -> np.ndarray:
        if term not in self._terms:
            raise MbenchError(f"No abstract uses the term {term!r}.")
        uses = self._counts[:, [self._terms.index(term)]].toarray().ravel() > 0
        inside = np.zeros(SHAPE, np.uint8)
        inside[self._brain] = associated(self._active, uses)
        on_atlas = resample_to_img(nib.Nifti1Image(inside, AFFINE), self._labels, "nearest")
        shares = parcel_shares(self._labels, on_atlas.get_fdata() > 0)
        return np.where(shares >= LEAST_SHARE, shares, 0)

    def _activations(self, studies: list[np.ndarray]) -> sparse.csr_array:
        """(study, brain voxel): whether the study reports a peak within the radius."""
        reach = RADIUS_MM // VOXEL_MM
        cube = np.indices([2 * reach + 1] * 3).reshape(3, -1).T - reach
        sphere = cube[np.linalg.norm(cube, axis=1) * VOXEL_MM <= RADIUS_MM]
        column = np.where(self._brain, self._brain.cumsum().reshape(SHAPE) - 1, -1)
        rows = []
        for centres in studies:
            voxels = (np.rint(centres).astype(int)[:, None] + sphere).reshape(-1, 3)
            voxels = voxels[((voxels >= 0) & (voxels < SHAPE)).all(axis=1)]
            reached = np.unique(column[tuple(voxels.T)])
            rows.append(reached[reached >= 0].astype(np.int32))
        starts, columns = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
        shape = len(rows), self._brain.sum()
        return sparse.csr_array((np.ones(len(columns), bool), columns, starts), shape)


def associated(active: sparse.csr_array, uses: np.ndarray) -> np.ndarray:
    """The voxels reported more often by studies with the term: chi-square, FDR-corrected."""
    n, n_using = len(uses), uses.sum()
    total = np.bincount(active.indices, minlength=active.shape[1]).astype(float)
    excess = active[uses].sum(axis=0) - total * n_using / n
    variance = total * (n - total) * n_using * (n - n_using) / n**3
    chi_square = np.divide(excess**2, variance, out=np.zeros_like(total), where=variance > 0)
    corrected = stats.false_discovery_control(stats.chi2.sf(chi_square, 1))
    return (corrected <= FALSE_DISCOVERY_RATE) & (excess > 0)
