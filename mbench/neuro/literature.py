"""Which brain coordinates the studies that use a term report: NeuroSynth's association test."""

import re
from difflib import get_close_matches
from functools import cached_property, lru_cache
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, from_matvec
from nilearn.image import resample_img
from scipy import sparse, stats

from mbench.core.errors import MbenchError, listing
from mbench.data.sources import fetch
from mbench.neuro.atlas import AtlasFile, difumo
from mbench.neuro.masks import parcel_weights
from mbench.neuro.regions import FILES, N_PARCELS, TERMS
from mbench.store import cache
from mbench.store.code import code_digest
from mbench.store.digests import digest

RADIUS_MM = 6
FALSE_DISCOVERY_RATE = 0.01
MIN_STUDIES = 20
STOP_WORDS = {"a", "and", "for", "in", "of", "on", "the", "to"}
# The 2 mm MNI grid of NeuroSynth's own maps.
VOXEL_MM = 2
SHAPE = (91, 109, 91)
AFFINE = from_matvec(np.diag([-1.0, 1, 1]) * VOXEL_MM, [90, -126, -72])


def region_table() -> pd.DataFrame:
    """The weight of each parcel in each built-in region."""
    labels = difumo().labels
    table = pd.DataFrame({name: parcel_weights(labels, term_mask(name)[0], name) for name in TERMS})
    return table.reindex(pd.RangeIndex(1, N_PARCELS + 1, name="parcel")).fillna(0)


def term_mask(name: str) -> tuple[nib.Nifti1Image, str]:
    """A term's association map, and a sentence on where it comes from."""
    paths, atlas, code = fetch(FILES), difumo(), code_digest(__name__)
    words = " ".join(re.findall(r"[^\W_]+", name.casefold()))
    key = digest(words, atlas.digest, [source.sha256 for source in FILES], code)
    if not (found := code and cache.load_array(key, "imaging")):
        literature = _literature(*paths, atlas.path, atlas.digest)
        term, uses = literature.studies_using(TERMS.get(words, words))
        about = f"The term {term!r} is in {uses.sum():,} of {len(uses):,} NeuroSynth abstracts."
        found = literature.association_map(uses), {"note": about}
        cache.save_array(key, *found, "imaging")
    return nib.Nifti1Image(found[0], AFFINE), found[1]["note"]


class Literature:
    """The studies that have both peaks and an abstract, on the voxels of an atlas."""

    def __init__(
        self, peaks: Path, abstracts: Path, counts: Path, vocabulary: Path, atlas: Path, _: str
    ) -> None:
        self._peaks, ids = pd.read_csv(peaks, sep="\t"), pd.read_csv(abstracts, sep="\t")["id"]
        both = ids.isin(self._peaks["id"]).to_numpy()
        self._ids, self._atlas = ids[both], AtlasFile(atlas)
        self._terms = pd.Index(vocabulary.read_text("utf-8").splitlines())
        self._counts = sparse.load_npz(counts).tocsr()[both].tocsc()

    def studies_using(self, words: str) -> tuple[str, np.ndarray]:
        """The vocabulary's spelling, which has no stop words, and which studies use it."""
        n_studies = pd.Series(np.diff(self._counts.indptr), self._terms)
        brief = " ".join(word for word in words.split() if word not in STOP_WORDS)
        term = max([words, brief], key=lambda term: n_studies.get(term, 0))
        if (found := n_studies.get(term, 0)) < MIN_STUDIES:
            common = n_studies[n_studies >= MIN_STUDIES].sort_values(ascending=False).index
            related = [other for other in common if set(other.split()) & set(brief.split())]
            nearest = dict.fromkeys([*related[:4], *get_close_matches(brief, common, 4, 0.66)])
            raise MbenchError(
                f"The term {words!r} is in {found} abstract(s); a region needs {MIN_STUDIES}. "
                + (f"The nearest terms are: {listing(nearest, 8)}." if nearest else "None is near.")
            )
        return term, self._counts[:, [self._terms.get_loc(term)]].toarray().ravel() > 0

    def association_map(self, uses: np.ndarray) -> np.ndarray:
        inside = np.zeros(SHAPE, np.uint8)
        inside[self._brain] = associated(self._active, uses)
        return inside

    @cached_property
    def _brain(self) -> np.ndarray:
        return resample_img(self._atlas.labels, AFFINE, SHAPE, "nearest").get_fdata() > 0

    @cached_property
    def _active(self) -> sparse.csr_array:
        """(study, brain voxel): whether the study reports a peak within the radius."""
        places = self._peaks.groupby("id").indices
        centres = np.rint(apply_affine(np.linalg.inv(AFFINE), self._peaks[["x", "y", "z"]]))
        reach = RADIUS_MM // VOXEL_MM
        cube = np.indices([2 * reach + 1] * 3).reshape(3, -1).T - reach
        sphere = cube[np.linalg.norm(cube, axis=1) * VOXEL_MM <= RADIUS_MM]
        column = np.where(self._brain, self._brain.cumsum().reshape(SHAPE) - 1, -1)
        rows = []
        for study in self._ids:
            voxels = (centres[places[study]].astype(int)[:, None] + sphere).reshape(-1, 3)
            voxels = voxels[((voxels >= 0) & (voxels < SHAPE)).all(axis=1)]
            reached = np.unique(column[tuple(voxels.T)])
            rows.append(reached[reached >= 0].astype(np.int32))
        starts, columns = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
        shape = len(rows), self._brain.sum()
        return sparse.csr_array((np.ones(len(columns), bool), columns, starts), shape)


_literature = lru_cache(1)(Literature)  # its last argument tells when the atlas has changed


def associated(active: sparse.csr_array, uses: np.ndarray) -> np.ndarray:
    """The voxels reported more often by studies with the term: chi-square, FDR-corrected."""
    n, n_using = len(uses), uses.sum()
    total = np.bincount(active.indices, minlength=active.shape[1]).astype(float)
    excess = active[uses].sum(axis=0) - total * n_using / n
    variance = total * (n - total) * n_using * (n - n_using) / n**3
    chi_square = np.divide(excess**2, variance, out=np.zeros_like(total), where=variance > 0)
    corrected = stats.false_discovery_control(stats.chi2.sf(chi_square, 1))
    return (corrected <= FALSE_DISCOVERY_RATE) & (excess > 0)
