"""From values by parcel to values on the fsaverage5 surface."""

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine
from nilearn import datasets

SIDES = ("left", "right")
DEPTHS = np.linspace(0, 1, 7)  # from the white matter to the pial surface


class Cortex:
    def __init__(self, atlas: nib.Nifti1Image) -> None:
        """`atlas` has a soft map for each parcel, or else is one image of labels from 1."""
        meshes = datasets.load_fsaverage("fsaverage5")
        self.inflated = meshes["inflated"].parts
        self.depth = datasets.load_fsaverage_data("fsaverage5", data_type="sulcal").data.parts
        inner, outer = (
            np.array([meshes[kind].parts[side].coordinates for side in SIDES])
            for kind in ("white_matter", "pial")
        )
        points = inner + DEPTHS[:, None, None, None] * (outer - inner)
        voxels = np.rint(apply_affine(np.linalg.inv(atlas.affine), points)).astype(int)
        at = tuple(np.moveaxis(voxels.clip(0, np.array(atlas.shape[:3]) - 1), -1, 0))
        if atlas.ndim == 4:
            samples = (np.asarray(atlas.dataobj[..., n])[at].clip(0) for n in range(atlas.shape[3]))
        else:
            labels = np.asarray(atlas.dataobj)
            found = labels[at]
            samples = (found == n for n in range(1, int(labels.max()) + 1))
        cover = np.stack([sample.mean(axis=0, dtype=np.float32) for sample in samples], axis=-1)
        self._cover = dict(zip(SIDES, cover, strict=True))  # each (vertex, parcel)

    def project(self, values: np.ndarray, side: str) -> np.ndarray:
        """Each vertex's weighted mean of the parcels that cover it; NaN where none has a value."""
        known = np.isfinite(values)
        cover = self._cover[side][:, known]
        total = cover.sum(axis=1)
        return cover @ values[known].astype(np.float32) / np.where(total > 0, total, np.nan)
