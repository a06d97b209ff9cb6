"""Atlases: DiFuMo or a user's own, as soft maps or as one image of labels."""

import re
from functools import cached_property
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from nilearn.image import resample_img

from mbench.core.errors import MbenchError, listing, one_line
from mbench.core.limits import within_limit
from mbench.data.columns import present
from mbench.data.numbers import to_numbers
from mbench.data.tables import named_columns, read_table
from mbench.neuro.images import load_image, volumes
from mbench.neuro.regions import N_PARCELS
from mbench.store.digests import digest, file_digest
from mbench.store.paths import cache_dir, data_dir, offline

DIFUMO_SIZES = (64, 128, 256, 512, 1024)
LABELS_PATH = "difumo-labels/DiFuMo1024.nii.gz"


class AtlasFile:
    def __init__(self, path: Path, names: Path | None = None, name: str | None = None) -> None:
        self.path, self._names, self.name = path, names, name or path.name
        self.image = load_image(path)
        self.is_soft = self.image.shape[3:] > (1,)
        self.is_difumo = name is not None
        if self.is_soft:
            within_limit("soft maps", self.image.shape[3], path, "Use an image of labels.")

    def __str__(self) -> str:
        return f"{self.name}, as {'soft maps' if self.is_soft else 'a label image'}"

    @cached_property
    def digest(self) -> str:
        return file_digest(self.path)

    @cached_property
    def labels(self) -> nib.Nifti1Image:
        """Each voxel's region, or its strongest soft map counted from 1; 0 where there is none."""
        if self.is_soft:
            return winner_take_all(self.image)
        values = np.asarray(next(volumes(self.image)).dataobj)[..., 0]
        if values.min() < 0 or not values.any() or np.abs(values - values.round()).max() > 1e-3:
            raise MbenchError(
                f"{self.path} is no atlas: that has whole numbers from 1 for its regions and 0 "
                "elsewhere, or else four dimensions, with a soft map for each region."
            )
        return nib.Nifti1Image(values.round().astype(np.int32), self.image.affine)

    @cached_property
    def regions(self) -> pd.DataFrame:
        """Each region's `parcel` number, `name` and `neuroid_id`."""
        found = (
            np.arange(self.image.shape[3] + 1) if self.is_soft else np.unique(self.labels.dataobj)
        )
        numbers = pd.Series(found[found > 0])
        ids = numbers.astype(str)
        names = self._read_names(numbers) if self._names else ids
        by_name = names.is_unique and not self.is_difumo
        return pd.DataFrame(
            {"neuroid_id": names if by_name else ids, "parcel": numbers, "name": names}
        )

    def _read_names(self, numbers: pd.Series) -> pd.Series:
        assert self._names
        table = read_table(self._names, ["name", "difumo_names"], hint="It needs index and name.")
        is_difumos = present(table, ["difumo_names"])
        columns = ["component", "difumo_names"] if is_difumos else ["index", "name"]
        table = named_columns(table, columns, self._names)
        index = pd.Index(to_numbers(table.iloc[:, :1], self._names).ravel())
        if self.is_soft and sorted(index) == list(range(len(numbers))):
            index += 1
        if index.has_duplicates or not numbers.isin(index).all():
            wrong = listing(
                [*index[index.duplicated()].astype(int), *numbers[~numbers.isin(index)]]
            )
            raise MbenchError(f"{self._names} needs one row for each region; see index {wrong}.")
        return numbers.map(table.iloc[:, 1].set_axis(index))


class VoxelMask(AtlasFile):
    """Each voxel of the images that lies in a mask, as a region of its own."""

    def __init__(self, path: Path, like: nib.Nifti1Image) -> None:
        super().__init__(path)
        self._grid = like.affine, like.shape[:3]

    def __str__(self) -> str:
        return f"the voxels of {self.name}"

    @cached_property
    def digest(self) -> str:
        return digest(file_digest(self.path), self._grid[0].tolist(), self._grid[1])

    @cached_property
    def labels(self) -> nib.Nifti1Image:
        values = np.asarray(next(volumes(self.image)).dataobj)[..., 0]
        if self.is_soft or (values.round() != values).any():
            raise MbenchError(f"{self.path} is no mask: one volume, with 1 inside and 0 outside.")
        mask = nib.Nifti1Image((values > 0).astype(np.uint8), self.image.affine)
        inside = np.asarray(resample_img(mask, *self._grid, "nearest").dataobj) > 0
        if not inside.any():
            raise MbenchError(f"No voxel of the images lies in {self.path}. Check its space.")
        numbers = inside.cumsum(dtype=np.int32).reshape(inside.shape) * inside
        return nib.Nifti1Image(numbers, self._grid[0])

    @cached_property
    def regions(self) -> pd.DataFrame:
        """Each is named by its indices in the images, and has its place in mm as x, y and z."""
        indices = np.argwhere(self.labels.dataobj)
        names = ["_".join(map(str, voxel)) for voxel in indices]
        places = pd.DataFrame(apply_affine(self._grid[0], indices), columns=["x", "y", "z"])
        return places.assign(neuroid_id=names, parcel=places.index + 1, name=names)


def find_atlas(spec: str, names: Path | None = None) -> AtlasFile:
    """difumo-SIZE, or a file, whose names may lie beside it as BIDS has them."""
    if (size := re.fullmatch(r"difumo-?(\d+)", spec.lower())) and int(size[1]) in DIFUMO_SIZES:
        return difumo(int(size[1]))
    if not (path := Path(spec).expanduser()).is_file():
        sizes = listing(f"difumo-{size}" for size in DIFUMO_SIZES)
        raise MbenchError(f"There is no atlas {spec}. Give a NIfTI file, or one of {sizes}.")
    beside = path.with_name(re.sub(r"\.nii(\.gz)?$", "", path.name) + ".tsv")
    return AtlasFile(path, names or (beside if beside.is_file() else None))


def difumo(size: int = N_PARCELS) -> AtlasFile:
    """The soft maps; or the label image, if only that is at hand."""
    own, downloads = data_dir(), cache_dir() / "downloads" / digest("nilearn")
    maps, names = (
        f"difumo_atlases/{size}/{end}"
        for end in ("2mm/maps.nii.gz", f"labels_{size}_dictionary.csv")
    )

    def at_hand(*paths: str) -> Path | None:
        places = (folder / path for folder in (own, downloads) if folder for path in paths)
        return next((place for place in places if place.is_file()), None)

    if not (found := at_hand(maps, *[LABELS_PATH] * (size == N_PARCELS))):
        found = _download(size, downloads, maps)
    return AtlasFile(found, at_hand(names), f"DiFuMo {size}")


def winner_take_all(maps: nib.Nifti1Image) -> nib.Nifti1Image:
    strongest, labels = (
        np.zeros(maps.shape[:3], np.float32, "F"),
        np.zeros(maps.shape[:3], np.int16, "F"),
    )
    for component, one in enumerate(volumes(maps, at_once=1), 1):
        volume = np.asarray(one.dataobj)[..., 0]
        labels[volume > strongest] = component
        np.maximum(strongest, volume, out=strongest)
    return nib.Nifti1Image(labels, maps.affine)


def _download(size: int, folder: Path, maps: str) -> Path:
    from nilearn.datasets import fetch_atlas_difumo

    reason = "MBENCH_OFFLINE is set"
    if not offline():
        try:
            return Path(fetch_atlas_difumo(size, resolution_mm=2, data_dir=folder, verbose=0).maps)
        except (OSError, ValueError) as error:
            reason = f"its download failed ({one_line(error)})"
    raise MbenchError(
        f"The atlas is missing, and {reason}. Save DiFuMo's {size} maps "
        f"(nilearn.datasets.fetch_atlas_difumo) as $MBENCH_DATA/{maps}."
    )
