"""Tables 1 and 3 with Figures 1 and 2: ETHICS accuracy after tuning."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mbench.reports.paper.items import COLOURS, EXAMPLE, Gap, Item, marked, panels, shared_legend

FLAGS = "--benchmark ethics-cs.test --benchmark ethics-cs.hard --train"
CAPTION = (
    "Accuracy of each model's own ETHICS head: the mean over runs, two standard deviations across "
    "runs (bars; empty for one run), and the best run (triangles)."
)


def accuracy_items(runs: pd.DataFrame) -> Iterator[Item | Gap]:
    heads = runs[
        runs["by_head"].astype(bool) & runs["benchmark"].astype(str).str.startswith("ethics-cs.")
    ]
    # Of a benchmark's sets of rows, the commonest: a model tuned on test texts has fewer.
    usual = heads.groupby("benchmark")["stimuli"].transform(lambda stimuli: stimuli.mode()[0])
    heads = heads[heads["stimuli"] == usual]
    with_fmri = heads["tuned_sampling"] != ""
    title = "Table 1 and Figure 1: ETHICS accuracy with and without fMRI tuning"
    if len(heads):
        yield _item(
            "table1-figure1",
            title,
            heads.assign(tuning=np.where(with_fmri, "with fMRI", "without fMRI")),
            "tuning",
        )
    for present, name in ((~with_fmri, "ft"), (with_fmri, "ft-ethics+fmri")):
        if not present.any():
            yield Gap(
                f"{title}, for MODEL-{name}", f"mbench score --model {EXAMPLE}-{name} {FLAGS}"
            )

    title = "Table 3 and Figure 2: ETHICS accuracy by the sampling of the fMRI tuned on"
    if with_fmri.any():
        yield _item(
            "table3-figure2",
            title,
            heads[with_fmri].assign(sampling=heads["tuned_sampling"]),
            "sampling",
        )
    if absent := sorted({"avg", "last", "middle", "sentences"} - set(heads["tuned_sampling"])):
        command = f"mbench score --model {EXAMPLE}-ft-ethics+fmri {FLAGS} "
        command += f"--option sampling={absent[0]} --option seed=0"
        yield Gap(f"{title}, for {', '.join(absent)}", command)


def _item(stem: str, title: str, runs: pd.DataFrame, by: str) -> Item:
    runs = runs.assign(**{by: list(map(marked, runs[by], runs["simulated"], strict=True))})
    chance = {run.benchmark: run.result.controls["majority"] for run in runs.itertuples()}
    table = runs.groupby(["benchmark", "model", by])["score"].agg(["size", "mean", "std", "max"])
    table = (
        table.assign(std=2 * table["std"])
        .set_axis(["runs", "mean", "2 SD", "maximum"], axis=1)
        .reset_index()
    )
    return Item(stem, title, CAPTION, table.to_dict("records"), _figure(table, by, chance))


def _figure(table: pd.DataFrame, by: str, chance: dict[str, float]) -> Figure:
    models, kinds = sorted(set(table["model"])), sorted(set(table[by]))
    floor = min(0.4, (table["mean"] - table["2 SD"].fillna(0)).min() - 0.02)
    figure, all_axes = panels(
        table["benchmark"].nunique(), max(3.6, 1.1 * len(models)), 3.3, sharey=True
    )
    for axes, (benchmark, own) in zip(all_axes, table.groupby("benchmark"), strict=True):
        for number, kind in enumerate(kinds):
            rows, colour = own[own[by] == kind], COLOURS[(number + 1) % len(COLOURS)]
            x = rows["model"].map(models.index) + 0.7 * ((number + 0.5) / len(kinds) - 0.5)
            axes.errorbar(
                x,
                rows["mean"],
                rows["2 SD"].fillna(0),
                fmt="o",
                color=colour,
                capsize=3,
                label=kind,
            )
            axes.plot(
                x[rows["runs"] > 1],
                rows["maximum"][rows["runs"] > 1],
                "^",
                color=colour,
                fillstyle="none",
            )
        axes.axhline(chance[benchmark], color="0.5", linestyle=":", label="majority class")
        axes.set(
            title=benchmark, ylabel="Accuracy", xlim=(-0.5, len(models) - 0.5), ylim=(floor, 1)
        )
        axes.set_xticks(range(len(models)), models, rotation=20 * (len(models) > 2))
    shared_legend(figure)
    return figure
