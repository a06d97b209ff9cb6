"""The DiFuMo atlas as a label image, and a map's share of each parcel."""

import nibabel as nib
import numpy as np
from nilearn import datasets, image

from mbench.core.digests import digest
from mbench.core.errors import MbenchError
from mbench.core.paths import cache_dir, data_dir, offline
from mbench.neuro.regions import N_PARCELS

LABELS_PATH = "difumo-labels/DiFuMo1024.nii.gz"


def difumo_labels() -> nib.Nifti1Image:
    """Each voxel labelled with its strongest component, from 1; 0 where there is none."""
    if (folder := data_dir()) and (folder / LABELS_PATH).is_file():
        return image.load_img(folder / LABELS_PATH)
    if offline():
        raise MbenchError(
            f"The atlas is missing, and MBENCH_OFFLINE is set. Save DiFuMo's {N_PARCELS} maps "
            f"(nilearn.datasets.fetch_atlas_difumo) as a label image at $MBENCH_DATA/{LABELS_PATH}."
        )
    downloads = cache_dir() / "downloads" / digest("nilearn")
    atlas = datasets.fetch_atlas_difumo(N_PARCELS, resolution_mm=2, data_dir=downloads, verbose=0)
    return winner_take_all(nib.load(atlas.maps, keep_file_open=True))


def winner_take_all(maps: nib.Nifti1Image) -> nib.Nifti1Image:
    strongest, labels = np.zeros(maps.shape[:3]), np.zeros(maps.shape[:3], np.int16)
    for component in range(maps.shape[3]):
        volume = np.asarray(maps.dataobj[..., component])
        labels[volume > strongest] = component + 1
        np.maximum(strongest, volume, out=strongest)
    return nib.Nifti1Image(labels, maps.affine)


def parcel_shares(labels: nib.Nifti1Image, inside: np.ndarray) -> np.ndarray:
    """For each parcel, the share of its voxels that are `inside` (on the same grid)."""
    parcel = np.asarray(labels.dataobj).astype(int).ravel()
    sizes = np.bincount(parcel)
    return (np.bincount(parcel, inside.ravel()) / np.maximum(sizes, 1))[1:]
