"""From voxels to regions, in the memory of a few volumes.

These are the steps of nilearn's maskers. Those hold a whole run, and soft maps as a dense array
that they decompose again for each run. Here the maps are sparse, and are solved once.
"""

import threading
from collections.abc import Callable

import nibabel as nib
import numpy as np
from nilearn.image import resample_img, smooth_img
from scipy import sparse

from mbench.neuro.atlas import AtlasFile
from mbench.neuro.images import volumes
from mbench.runtime.progress import progress

Reader = Callable[[np.ndarray], np.ndarray]  # from (voxels, volumes) to (regions, volumes)


class Parcellation:
    def __init__(self, atlas: AtlasFile) -> None:
        self._atlas, self._lock = atlas, threading.Lock()
        self._readers: dict[object, Reader] = {}

    def series(self, bold: nib.Nifti1Image, smoothing: float) -> np.ndarray:
        """(volumes, regions). A region that has no voxel in the image is 0."""
        grid = bold.shape[:3], bold.affine.tobytes()
        with self._lock:
            if grid not in self._readers:
                build = self._least_squares if self._atlas.is_soft else self._means
                self._readers[grid] = build(bold)
        blocks = (smooth_img(block, smoothing) if smoothing else block for block in volumes(bold))
        return np.hstack([self._readers[grid](_by_voxel(block)) for block in blocks]).T

    def _means(self, bold: nib.Nifti1Image) -> Reader:
        numbers = self._atlas.regions["parcel"].to_numpy()
        labels = _by_voxel(_resampled(self._atlas.labels, bold, "nearest")).ravel()
        voxels = np.flatnonzero(labels)
        region = np.searchsorted(numbers, labels[voxels])
        shares = 1 / np.bincount(region, minlength=len(numbers))[region]
        means = sparse.csr_array(
            (shares, (region, np.arange(len(voxels)))), (len(numbers), len(voxels))
        )
        return lambda values: means @ values[voxels]

    def _least_squares(self, bold: nib.Nifti1Image) -> Reader:
        rows = []
        with progress("Fitting the atlas to the images", len(self._atlas.regions)) as update:
            for one in volumes(self._atlas.image, at_once=1):
                rows.append(sparse.csr_array(_by_voxel(_resampled(one, bold, "linear")).T))
                update(advance=1)
        maps = sparse.vstack(rows, "csr", float)
        voxels = np.unique(maps.indices)
        maps = maps[:, voxels]
        gram = (maps @ maps.T).toarray()
        present = np.diag(gram) > 0
        inverse = np.linalg.pinv(gram, hermitian=True) * present[:, None]
        return lambda values: inverse @ (maps @ values[voxels])


def _resampled(image: nib.Nifti1Image, like: nib.Nifti1Image, how: str) -> nib.Nifti1Image:
    return resample_img(image, like.affine, like.shape[:3], how)


def _by_voxel(image: nib.Nifti1Image) -> np.ndarray:
    return np.asarray(image.dataobj).reshape(np.prod(image.shape[:3]), -1, order="F")
