"""The DiFuMo atlas as a label image, and a map's share of each parcel."""

import nibabel as nib
import numpy as np
from nilearn import datasets

from mbench.core.digests import digest
from mbench.core.errors import MbenchError
from mbench.core.paths import cache_dir, data_dir, offline
from mbench.neuro.regions import N_PARCELS

MAPS_PATH = f"difumo_atlases/{N_PARCELS}/2mm/maps.nii.gz"
LABELS_PATH = "difumo-labels/DiFuMo1024.nii.gz"


def difumo_maps_or_labels() -> nib.Nifti1Image:
    """The soft maps; or the label image, if only that is at hand."""
    for path in (MAPS_PATH, LABELS_PATH):
        if (folder := data_dir()) and (folder / path).is_file():
            return nib.load(folder / path, keep_file_open=True)
    downloads = cache_dir() / "downloads" / digest("nilearn")
    if offline() and not (downloads / MAPS_PATH).is_file():
        raise MbenchError(
            f"The atlas is missing, and MBENCH_OFFLINE is set. Save DiFuMo's {N_PARCELS} maps "
            f"(nilearn.datasets.fetch_atlas_difumo) as $MBENCH_DATA/{MAPS_PATH}."
        )
    atlas = datasets.fetch_atlas_difumo(N_PARCELS, resolution_mm=2, data_dir=downloads, verbose=0)
    return nib.load(atlas.maps, keep_file_open=True)


def difumo_labels() -> nib.Nifti1Image:
    """Each voxel labelled with its strongest component, from 1; 0 where there is none."""
    atlas = difumo_maps_or_labels()
    return winner_take_all(atlas) if atlas.ndim == 4 else atlas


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
