"""From a term or a user's map to a weight for each parcel of an atlas."""

import base64
import gzip
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.image import resample_to_img

from mbench.core.errors import MbenchError
from mbench.neuro.images import load_image, volumes

MIN_SHARE = 0.1
MAX_BRAIN_SHARE = 0.5  # a graded map that covers more has not been thresholded


def read_mask(
    path: Path, labels: nib.Nifti1Image, threshold: float | None = None
) -> nib.Nifti1Image:
    """The voxels above the threshold, or above 0."""
    if (image := load_image(path)).shape[3:] > (1,):
        raise MbenchError(f"{path} holds {image.shape[3]} maps. Save the one that is meant.")
    values = np.asarray(next(volumes(image)).dataobj)[..., 0]
    if threshold is None and len(np.unique(values)) > 2:
        covered = _on_grid(_mask(values != 0, image.affine), labels)[np.asarray(labels.dataobj) > 0]
        if covered.mean() > MAX_BRAIN_SHARE:
            raise MbenchError(
                f"{path} has values in {covered.mean():.0%} of the atlas, so it needs a threshold. "
                f"Make a mask of it with: mbench roi {path.name} --threshold VALUE"
            )
    return _mask(values > (threshold or 0), image.affine)


def parcel_shares(labels: nib.Nifti1Image, mask: nib.Nifti1Image) -> pd.Series:
    """By parcel number, the share of its voxels that lie in the mask."""
    parcel = np.asarray(labels.dataobj).ravel()
    return pd.Series(_on_grid(mask, labels).ravel()[parcel > 0]).groupby(parcel[parcel > 0]).mean()


def parcel_weights(labels: nib.Nifti1Image, mask: nib.Nifti1Image, name: str) -> pd.Series:
    """The shares that are large enough to count."""
    shares = parcel_shares(labels, mask)
    if shares.max() < MIN_SHARE:
        raise MbenchError(
            f"The region {name} has {np.count_nonzero(mask.dataobj):,} voxels, and covers a tenth "
            "of no parcel. Take a broader term or a larger map, in the space of the atlas."
        )
    return shares[shares >= MIN_SHARE]


def packed(image: nib.Nifti1Image) -> str:
    """An image as text, to travel in a netCDF attribute."""
    return base64.b64encode(gzip.compress(image.to_bytes(), 6, mtime=0)).decode()


def _mask(inside: np.ndarray, affine: np.ndarray) -> nib.Nifti1Image:
    return nib.Nifti1Image(inside.astype(np.uint8), affine)


def _on_grid(mask: nib.Nifti1Image, labels: nib.Nifti1Image) -> np.ndarray:
    return np.asarray(resample_to_img(mask, labels, "nearest").dataobj) > 0
