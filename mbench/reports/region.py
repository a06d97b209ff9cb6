"""One region: its mask, its picture and its parcels."""

import gzip
import re
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from nilearn import plotting

from mbench.core.errors import MbenchError
from mbench.data.netcdf import load_assembly
from mbench.neuro.atlas import difumo
from mbench.neuro.masks import Region, atlas_of, find_region
from mbench.neuro.regions import term_or_map
from mbench.store.files import atomic_file, refuse_to_overwrite

MAX_LISTED = 15


@dataclass(frozen=True)
class RegionFiles:
    about: str
    parcels: pd.DataFrame  # parcel, name and weight, the heaviest first
    mask: Path
    picture: Path

    def __str__(self) -> str:
        rows = self.parcels[:MAX_LISTED].itertuples()
        rest = len(self.parcels) - MAX_LISTED
        return "\n".join(
            [
                f"{self.about} The region has {len(self.parcels):,} parcel(s).",
                "  weight  parcel",
                *(f"  {row.weight:6.2f}  {row.parcel:6}  {row.name}" for row in rows),
                *([f"  and {rest:,} more"] if rest > 0 else []),
                f"Wrote {self.mask} and {self.picture}",
            ]
        )


def roi(
    region: str | Path,
    output: str | Path = ".",
    *,
    data: str | Path | None = None,
    threshold: float | None = None,
) -> RegionFiles:
    """Build the region of a term or a map, on DiFuMo 1,024 or on the atlas of imported `data`."""
    spec = term_or_map(str(region))
    if threshold is not None and not isinstance(spec, Path):
        raise MbenchError("A threshold is for a map of your own; a term's map has one already.")
    if data:
        assembly = load_assembly(data)
        labels, space = atlas_of(assembly, data)
        names = pd.Series(assembly["name"].values, assembly["parcel"].values)
    else:
        atlas = difumo()
        labels, space, names = atlas.labels, "MNI152", atlas.regions.set_index("parcel")["name"]
    found = find_region(spec, labels, space, threshold)

    stem = re.sub(r"\W+", "-", re.sub(r"\.nii(\.gz)?$", "", found.name)).strip("-")
    stem += "-region" if threshold is None else f"-above-{threshold:g}"
    mask, picture = (Path(output) / f"{stem}.{suffix}" for suffix in ("nii.gz", "png"))
    content = gzip.compress(found.mask.to_bytes(), mtime=0)
    refuse_to_overwrite(mask, content.__eq__)
    refuse_to_overwrite(picture, lambda held: mask.exists() and b"Matplotlib" in held)
    with atomic_file(mask) as file:
        file.write(content)
    with matplotlib.rc_context({"text.parse_math": False}), atomic_file(picture) as file:
        _drawn(found).savefig(file, format="png", dpi=150)
    parcels = pd.DataFrame({"name": names, "weight": found.weights}).dropna().rename_axis("parcel")
    parcels = parcels.sort_values("weight", ascending=False, kind="stable").reset_index()
    return RegionFiles(found.about, parcels, mask, picture)


def _drawn(region: Region) -> Figure:
    """Through a glass brain, so that deep parcels show too."""
    labels = np.asarray(region.labels.dataobj)
    weights = region.weights.reindex(labels.ravel(), fill_value=0).to_numpy(np.float32)
    figure = Figure(figsize=(10, 3))
    plotting.plot_glass_brain(
        nib.Nifti1Image(weights.reshape(labels.shape), region.labels.affine),
        display_mode="lyrz",
        cmap="plasma_r",
        vmin=0,
        vmax=1,
        threshold=0.05,
        figure=figure,
        axes=(0, 0, 1, 0.9),
    )
    figure.suptitle(f"{region.name}: each parcel's weight")
    return figure
