"""Table 2, Figure 3 and Figures 13 to 20: brain scores before and after tuning."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from mbench.neuro.regions import TERMS
from mbench.reports.paper.items import (
    BASE,
    COLOURS,
    EXAMPLE,
    Gap,
    Item,
    in_one_sampling,
    marked,
    panels,
    recipe_number,
    shared_legend,
)
from mbench.stats.estimates import ALPHA, Jackknife
from mbench.stats.significance import paired_difference

ALL = "koster-hale.all"
REGIONS = [f"koster-hale.{region}" for region in TERMS]
BOTH_MODELS = f"mbench score --model {EXAMPLE} --model {EXAMPLE}-ft --train"


def brain_score_table(runs: pd.DataFrame) -> Iterator[Item | Gap]:
    title = "Table 2: brain score by model and recipe, with `last` sampling"
    own = in_one_sampling(runs[(runs["benchmark"] == ALL) & (runs["sampling"] == "last")])
    own = own[
        (own["protocol"] == "paper") | ((own["protocol"] == "standard") & (own["level"] == "group"))
    ]
    if own.empty:
        yield Gap(title, f"{BOTH_MODELS} --benchmark {ALL} --option sampling=last")
        return
    rows = []
    for _, group in own.groupby(["protocol", "model", "terms", "order", "recipe"]):
        run, results = group.iloc[0], list(group["result"])
        by_layer = _mean_curve(group)[run.result.scored_layers]
        rows.append(
            {
                "protocol": run.protocol,
                "model": marked(run.model, run.simulated),
                "recipe": run.recipe
                + (" (contaminated)" if any(r.contaminated for r in results) else ""),
                "stimuli": run.result.n_stimuli,
                "runs": len(group),
                "mean": by_layer.mean(),
                "SD over layers": by_layer.std(),
                "mean-only": run.result.controls.get("mean-only"),
            }
        )
    caption = "All 1,024 parcels, mean of runs. Compare only rows with one protocol and stimuli."
    yield Item("table2", title, caption, rows)


def layer_curves(runs: pd.DataFrame) -> Iterator[Item | Gap]:
    title = "Figure 3: brain score by layer"
    own = in_one_sampling(standard_runs(runs, "group").query("benchmark == @ALL"))
    if own.empty:
        yield Gap(title, f"{BOTH_MODELS} --benchmark {ALL}")
        return
    groups, rows = own.groupby(["model", "terms"]), []
    figure, all_axes = panels(groups.ngroups, sharey=True)
    for axes, (_, group) in zip(all_axes, groups, strict=True):
        run = group.iloc[0]
        about = f"{run.result.n_stimuli} stimuli, sampling {run.sampling}"
        for recipe, same in group.groupby("recipe", sort=False):
            curve, number = _mean_curve(same), recipe_number(recipe)
            label = "before tuning" if recipe == BASE else recipe
            axes.plot(
                curve.to_numpy(),
                marker="osD^v<>"[number],
                markersize=3,
                color=COLOURS[number],
                label=label,
            )
            head = {
                "model": marked(run.model, run.simulated),
                "stimuli": run.result.n_stimuli,
                "recipe": recipe,
            }
            rows += [{**head, "layer": layer, "score": score} for layer, score in curve.items()]
        axes.set(
            title=f"{marked(run.model, run.simulated)}\n{about}",
            xlabel="Layer",
            ylabel="Pearson's r",
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    shared_legend(figure)
    caption = (
        "All 1,024 parcels, averaged over runs. The curves in a panel are on the same stories."
    )
    yield Item("figure3", title, caption, rows, figure, shows_table=False)


def region_changes(runs: pd.DataFrame) -> Iterator[Item | Gap]:
    title = "Figures 13 to 20: score in each region before and after tuning"
    own = in_one_sampling(standard_runs(runs, "group").query("benchmark in @REGIONS"))
    caption = (
        "Means over runs, with 95% intervals over stories. A star marks a gain by the paired "
        "one-tailed test, Bonferroni-corrected over four regions. Vision is the control."
    )
    pairs = before_and_after(own)
    if not pairs:
        yield Gap(title, f"{BOTH_MODELS} " + " ".join(f"--benchmark {name}" for name in REGIONS))
    for number, model in enumerate(dict.fromkeys(model for model, _, _ in pairs), 1):
        mine = {key: sides for key, sides in pairs.items() if key[0] == model}
        figure, all_axes = panels(len(mine), sharey=True)
        rows = []
        for axes, ((_, recipe, _), sides) in zip(all_axes, mine.items(), strict=True):
            changes = [{"recipe": recipe, **_change(*pair)} for pair in sides]
            _draw_changes(axes, pd.DataFrame(changes))
            axes.set_title(f"{model}\n{recipe}, {changes[0]['stimuli']} stimuli")
            rows += changes
            if absent := sorted(set(REGIONS) - {after["benchmark"].iloc[0] for _, after in sides}):
                run = sides[0][1].iloc[0]
                words = [
                    "mbench",
                    "compare",
                    run.model,
                    run.result.model,
                    f"--option=sampling={run.sampling}",
                ]
                words += [f"--benchmark={name}" for name in absent]
                yield Gap(
                    f"{title}, for {run.result.model} in {', '.join(absent)}", shlex.join(words)
                )
        shared_legend(figure)
        yield Item(f"figures13-20-{number}", f"{title}, for {model}", caption, rows, figure)


def before_and_after(
    runs: pd.DataFrame,
) -> dict[tuple[str, str, str], list[tuple[pd.DataFrame, pd.DataFrame]]]:
    """By model, recipe and stories: the base's and the tuned runs' results on equal terms."""
    pairs: dict[tuple[str, str, str], list[tuple[pd.DataFrame, pd.DataFrame]]] = {}
    for (model, recipe, terms), after in runs[runs["recipe"] != BASE].groupby(
        ["model", "recipe", "terms"], sort=False
    ):
        before = runs[
            (runs["model"] == model) & (runs["recipe"] == BASE) & (runs["terms"] == terms)
        ]
        if len(before):
            key = marked(model, after["simulated"].any()), recipe, after["stimuli"].iloc[0]
            pairs.setdefault(key, []).append((before[-1:], after))
    return pairs


def unpaired(runs: pd.DataFrame) -> Iterator[Gap]:
    """Tuned runs whose base has not been scored on the same terms."""
    own = runs[(runs["protocol"] == "standard") & runs["benchmark"].isin([ALL, *REGIONS])]
    bases = set(
        own.loc[own["recipe"] == BASE, ["model", "terms"]].itertuples(index=False, name=None)
    )
    for run in own[own["recipe"] != BASE].drop_duplicates(["model", "terms"]).itertuples():
        if (run.model, run.terms) not in bases:
            words = [
                "mbench",
                "score",
                "--model",
                run.model,
                "--unseen-by",
                run.result.model,
                "--benchmark",
                run.benchmark,
            ]
            words += ["--option", f"sampling={run.sampling}", "--option", f"level={run.level}"]
            yield Gap(
                f"{run.model} before tuning, on the stories of {run.result.model}",
                shlex.join(words),
            )


def standard_runs(runs: pd.DataFrame, level: str) -> pd.DataFrame:
    return runs[(runs["protocol"] == "standard") & (runs["level"] == level)]


def _mean_curve(runs: pd.DataFrame) -> pd.Series:
    return pd.DataFrame([dict(result.layers) for result in runs["result"]]).mean()


def _change(before: pd.DataFrame, after: pd.DataFrame) -> dict[str, Any]:
    sides = [
        [Jackknife.of(float(r), r.details) for r in side["result"]] for side in (before, after)
    ]
    row = {
        "region": after["benchmark"].iloc[0].removeprefix("koster-hale."),
        "stimuli": after["result"].iloc[0].n_stimuli,
        "runs": len(after),
    }
    for name, side in zip(("before", "after"), sides, strict=True):
        sampled = Jackknife.mean(side).sampled().widened([estimate.value for estimate in side])
        row |= {name: sampled.value, f"{name} ±": sampled.interval()[1] - sampled.value}
    return row | {"corrected p": min(1.0, len(REGIONS) * paired_difference(*sides).p_above_zero())}


def _draw_changes(axes: Any, changes: pd.DataFrame) -> None:
    x = changes["region"].map(list(TERMS).index).to_numpy()
    for offset, side, colour in ((-0.2, "before", "#999999"), (0.2, "after", COLOURS[1])):
        axes.bar(
            x + offset,
            changes[side],
            0.38,
            yerr=changes[f"{side} ±"],
            color=colour,
            capsize=2,
            label=f"{side} tuning",
            error_kw={"linewidth": 0.8},
        )
    tops = np.maximum(*(changes[side] + changes[f"{side} ±"] for side in ("before", "after")))
    for place, top in zip(
        x[changes["corrected p"] < ALPHA], tops[changes["corrected p"] < ALPHA], strict=True
    ):
        axes.text(place, top, "*", ha="center", va="center", fontsize=15)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set_xticks(range(len(TERMS)), ["ToM", "Moral", "Language", "Vision"])
    axes.set(ylabel="Pearson's r", xlim=(-0.6, len(TERMS) - 0.4))
    axes.margins(y=0.12)
