"""Figures 4 to 12: maps on the cortex."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from nilearn import plotting

from mbench.core.errors import MbenchError
from mbench.neuro.atlas import difumo
from mbench.neuro.cortex import Cortex
from mbench.neuro.regions import N_PARCELS, TABLE, TERMS
from mbench.reports.paper.brain_items import ALL, BOTH_MODELS, before_and_after, standard_runs
from mbench.reports.paper.items import Gap, Item, in_one_sampling

VIEWS = [("left", "lateral"), ("left", "medial"), ("right", "medial"), ("right", "lateral")]
VERTEX = "A vertex shows the weighted mean of the parcels that cover it, on fsaverage5."


class Strip(NamedTuple):
    label: str
    values: np.ndarray  # by parcel; NaN is not drawn
    limits: tuple[float, float]
    colours: str
    unit: str
    threshold: float | None = None


def cortex_items(runs: pd.DataFrame) -> Iterator[Item | Gap]:
    try:
        cortex = Cortex(difumo().image)
    except (MbenchError, OSError) as error:
        yield Gap("Figures 4 to 12: the cortical maps need the DiFuMo atlas", str(error))
        return
    title = "Figures 4 to 11: variance explained on the cortex"
    own = standard_runs(runs, "subject").query("benchmark == @ALL")
    pairs = before_and_after(in_one_sampling(own))
    if not pairs:
        yield Gap(title, f"{BOTH_MODELS} --benchmark {ALL} --option level=subject")
    caption = (
        "Out-of-sample R², fitted for each subject and averaged over subjects, layers and runs; "
        f"not transformed. Colours saturate at the 1st and 99th percentiles. {VERTEX}"
    )
    for number, ((model, recipe, _), (*_, sides)) in enumerate(pairs.items(), 1):
        before, after = map(_r2_by_parcel, sides)
        limits = tuple(np.nanpercentile([before, after], [1, 99]))
        reach = np.nanpercentile(np.abs(after - before), 99) or 1e-3
        strips = [
            Strip("Before", before, limits, "viridis", "R²"),
            Strip("After", after, limits, "viridis", "R²"),
            Strip("Difference", after - before, (-reach, reach), "RdBu_r", "After − before"),
        ]
        run = sides[1].iloc[0]
        name = f"{model}, {recipe}, {run.result.n_stimuli} stimuli, sampling {run.sampling}"
        yield Item(
            f"figures4-11-{number}",
            f"{title}, for {name}",
            caption,
            _rows(strips),
            _draw(cortex, strips, name),
            shows_table=False,
        )

    table = pd.read_csv(TABLE)
    strips = [
        Strip(
            TERMS[r].replace(" ", " of ").capitalize(),
            table[r].to_numpy(),
            (0, 1),
            "plasma_r",
            "Weight",
            0.05,
        )
        for r in TERMS
    ]
    caption = f"Each parcel's share of voxels inside the term's association map. {VERTEX}"
    title = "Figure 12: the four regions"
    yield Item(
        "figure12",
        title,
        caption,
        _rows(strips),
        _draw(cortex, strips, "Regions from the NeuroSynth literature"),
        shows_table=False,
    )


def _r2_by_parcel(runs: pd.DataFrame) -> np.ndarray:
    means = []
    for result in runs["result"]:
        r2 = result.details["r2"].sel(layer=result.scored_layers)
        mean = r2.mean([dim for dim in r2.dims if dim != "neuroid"])
        means.append(pd.Series(mean.values, mean["neuroid_id"].values.astype(int)))
    return pd.DataFrame(means).mean().reindex(range(1, N_PARCELS + 1)).to_numpy()


def _rows(strips: Sequence[Strip]) -> list[dict]:
    columns = {strip.label.lower(): strip.values for strip in strips}
    return pd.DataFrame({"parcel": range(1, N_PARCELS + 1), **columns}).to_dict("records")


def _draw(cortex: Cortex, strips: Sequence[Strip], title: str) -> Figure:
    height = 1.35 * len(strips) + 0.55
    figure = Figure(figsize=(8.4, height))
    figure.suptitle(title, y=1 - 0.08 / height)
    for row, strip in enumerate(strips):
        bottom, tall = 1.35 * (len(strips) - 1 - row) / height, 1.35 / height
        for column, (side, view) in enumerate(VIEWS):
            left = 0.045 + 0.21 * column
            axes = figure.add_axes(
                (left, bottom - 0.15 * tall, 0.21, 1.3 * tall), projection="3d", facecolor="none"
            )
            plotting.plot_surf(
                cortex.inflated[side],
                cortex.project(strip.values, side).clip(*strip.limits),
                np.interp(cortex.depth[side], (-0.5, 0.5), (0.12, 0.4)),  # pale gyri, darker sulci
                hemi=side,
                view=view,
                cmap=strip.colours,
                vmin=strip.limits[0],
                vmax=strip.limits[1],
                threshold=strip.threshold,
                colorbar=False,
                axes=axes,
                figure=figure,
            )
            axes.set_box_aspect(None, zoom=1.32)  # type: ignore[call-arg]
            for surface in axes.collections:
                surface.set_rasterized(True)
            if row == 0:
                figure.text(
                    left + 0.105,
                    bottom + tall,
                    f"{side.capitalize()} {view}",
                    ha="center",
                    fontsize=8,
                )
        figure.text(0.02, bottom + tall / 2, strip.label, rotation=90, ha="center", va="center")
        bar = figure.add_axes((0.895, bottom + 0.15 * tall, 0.012, 0.7 * tall))
        figure.colorbar(
            ScalarMappable(Normalize(*strip.limits), strip.colours), bar, label=strip.unit
        ).ax.tick_params(labelsize=7)
    return figure
