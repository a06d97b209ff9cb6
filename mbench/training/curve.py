"""The loss curve, as a table and a figure."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mbench.core.records import TrainingRecord

SMOOTH_OVER_SHARE = 0.02


def save_curve(points: Sequence[Mapping[str, Any]], folder: Path, record: TrainingRecord) -> None:
    curve = pd.DataFrame(points)
    curve.to_csv(folder / "loss.csv", index=False)
    heads = curve.groupby("head", sort=False)
    figure = Figure(figsize=(4.5 * heads.ngroups, 3.2), layout="constrained")
    for axes, (head, own) in zip(
        figure.subplots(1, heads.ngroups, squeeze=False)[0], heads, strict=True
    ):
        training, validation = (own[own["split"] == split] for split in ("training", "validation"))
        window = max(1, round(SMOOTH_OVER_SHARE * len(training)))
        smooth = training["loss"].rolling(window, min_periods=1, center=True).mean()
        axes.plot(training["step"], smooth, color="#0072B2", label="training")
        axes.plot(validation["step"], validation["loss"], "o-", color="#D55E00", label="validation")
        kept_epochs = validation["stage"].map(lambda stage: record.stages[stage - 1]["kept_epoch"])
        kept = validation[validation["epoch"] == kept_epochs]
        axes.plot(kept["step"], kept["loss"], "k*", markersize=12, label="kept")
        axes.set(xlabel="step", ylabel="loss")
        axes.set_title(Path(head).name, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    label = ", tuned with simulated data" if record.simulated else ""
    figure.suptitle(f"{Path(record.base).name}, recipe {record.recipe}{label}", parse_math=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # of a file's name
        figure.savefig(folder / "loss.png", dpi=150)
