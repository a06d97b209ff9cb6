"""A region by name or file, on the atlas of a data set."""

from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import pandas as pd
import xarray as xr

from mbench.core.errors import MbenchError
from mbench.neuro.masks import parcel_weights, read_mask, unpacked


@dataclass(frozen=True)
class Region:
    name: str
    mask: nib.Nifti1Image
    labels: nib.Nifti1Image
    weights: pd.Series  # by parcel number, for those that count
    about: str


def find_region(
    spec: str | Path, labels: nib.Nifti1Image, space: str, threshold: float | None = None
) -> Region:
    """`spec` is a term of the literature, or the path of a map."""
    if isinstance(spec, Path):
        name, mask = spec.name, read_mask(spec, labels, threshold)
        about = f"The voxels of {name} above {threshold or 0:g}."
    elif not space.startswith("MNI152"):
        raise MbenchError(f"A term's region is in MNI152 space, but the data are in {space}.")
    else:
        from mbench.neuro.literature import term_mask

        name, (mask, about) = spec, term_mask(spec)
    return Region(name, mask, labels, parcel_weights(labels, mask, name), about)


def atlas_of(assembly: xr.DataArray, origin: object) -> tuple[nib.Nifti1Image, str]:
    """The label image and the space that `mbench data import-bids` recorded."""
    if "atlas_labels" not in assembly.attrs or "parcel" not in assembly.coords:
        raise MbenchError(
            f"{origin} does not say where its targets lie, so it has no regions. Files from "
            "`mbench data import-bids` do; for others, give the targets a `weight` coordinate."
        )
    return unpacked(assembly.attrs["atlas_labels"]), assembly.attrs["space"]
