"""Reading NIfTI images, a few volumes at a time."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from mbench.core.errors import MbenchError, one_line
from mbench.core.limits import within_limit
from mbench.runtime.parallel import column_chunks


def load_image(path: Path) -> nib.Nifti1Image:
    """Only the header is read. The file stays open, so that gzip need not start over each time."""
    with _reading(path):
        image = nib.load(path, keep_file_open=True)
    if not isinstance(image, nib.Nifti1Image) or image.ndim not in {3, 4} or min(image.shape) < 1:
        raise MbenchError(f"{path} is not a NIfTI image of three or four dimensions.")
    within_limit("voxels in a volume", int(np.prod(image.shape[:3])), path, "Resample it.")
    return image


def volumes(image: nib.Nifti1Image, at_once: int | None = None) -> Iterator[nib.Nifti1Image]:
    """Four-dimensional float32 blocks, in order, with 0 for whatever is not finite."""
    n_voxels, n_volumes = int(np.prod(image.shape[:3])), int(np.prod(image.shape[3:]))
    for block in column_chunks((n_voxels, n_volumes), at_once and at_once * n_voxels):
        with _reading(image.get_filename()):
            values = image.dataobj[..., block] if image.ndim == 4 else image.dataobj[..., None]
        yield nib.Nifti1Image(
            np.nan_to_num(values.astype(np.float32), False, 0, 0, 0), image.affine
        )


@contextmanager
def _reading(path: object) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, ImageFileError, HeaderDataError, zlib.error) as error:
        raise MbenchError(
            f"Cannot read {path} ({one_line(error)}). Copy it again; if it is a link of DataLad's, "
            "get its content."
        ) from error
