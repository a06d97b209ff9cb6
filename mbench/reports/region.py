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

from mbench.core.benchmark import Atlas
from mbench.core.errors import MbenchError
from mbench.data.netcdf import load_assembly
from mbench.neuro.atlas import difumo
from mbench.neuro.regions import no_atlas, term_or_map
from mbench.neuro.selection import Region, find_region
from mbench.registry import default_registry
from mbench.store.files import atomic_file, refuse_to_overwrite

MAX_LISTED = 15


@dataclass(frozen=True)
class RegionFiles:
    """What `roi` found and wrote.

    Attributes:
        about: A sentence on where the region comes from.
        parcels: Each one's `parcel` number, `name` and `weight`, the heaviest first.
        mask, picture: The NIfTI file and the PNG file.
    """

    about: str
    parcels: pd.DataFrame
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
    """Build the region of a term or a map, and write its mask and its picture.

    Args:
        region: A term of the NeuroSynth literature, or the path of a NIfTI map.
        output: The folder to write in.
        data: A file from `import_bids`, whose atlas is used in place of DiFuMo's 1,024 parcels.
        threshold: For a map, the value above which a voxel counts.

    Example:
        mbench.roi("theory mind").parcels
    """
    spec = term_or_map(str(region))
    if threshold is not None and not isinstance(spec, Path):
        raise MbenchError("A threshold is for a map of your own; a term's map has one already.")
    if data:
        if (atlas := default_registry().create("benchmark", Path(data)).atlas()) is None:
            raise no_atlas(data)
        assembly = load_assembly(data)
        names = pd.Series(assembly["name"].values, assembly["parcel"].values)
    else:
        atlas, names = Atlas(difumo().path), difumo().regions.set_index("parcel")["name"]
    found = find_region(spec, atlas, threshold)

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
