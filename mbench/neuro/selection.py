"""A region by term or by file, on the atlas of a data set."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import pandas as pd

from mbench.core.benchmark import Atlas
from mbench.core.errors import MbenchError
from mbench.neuro.atlas import AtlasFile
from mbench.neuro.masks import parcel_weights, read_mask


@dataclass(frozen=True)
class Region:
    name: str
    mask: nib.Nifti1Image
    labels: nib.Nifti1Image
    weights: pd.Series  # by parcel number, for those that count
    about: str


def labels_of(atlas: Atlas) -> nib.Nifti1Image:
    if isinstance(atlas.image, bytes):
        return nib.Nifti1Image.from_bytes(gzip.decompress(atlas.image))
    return AtlasFile(Path(atlas.image)).labels


def find_region(spec: str | Path, atlas: Atlas, threshold: float | None = None) -> Region:
    """`spec` is a term of the literature, or the path of a map."""
    labels, space = labels_of(atlas), atlas.space
    if isinstance(spec, Path):
        name, mask = spec.name, read_mask(spec, labels, threshold)
        about = f"The voxels of {name} above {threshold or 0:g}."
    elif not space.startswith("MNI152"):
        raise MbenchError(f"A term's region is in MNI152 space, but the data are in {space}.")
    else:
        from mbench.neuro.literature import term_mask

        name, (mask, about) = spec, term_mask(spec)
    return Region(name, mask, labels, parcel_weights(labels, mask, name), about)
