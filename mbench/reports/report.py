"""The study's tables and figures, as one page and as files."""

import base64
import shlex
from itertools import chain
from pathlib import Path

import matplotlib

from mbench.core.files import atomic_file
from mbench.core.progress import progress
from mbench.reports import brain_items, formats
from mbench.reports.accuracy_items import accuracy_items
from mbench.reports.cortex_items import cortex_items
from mbench.reports.items import EXAMPLE, Gap, Item, runs_of
from mbench.reports.public import public_results

MAKERS = (
    accuracy_items,
    brain_items.brain_score_table,
    brain_items.layer_curves,
    cortex_items,
    brain_items.region_changes,
    brain_items.unpaired,
)
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "text.parse_math": False,  # a $ in a model's name is a $
}


def write_report(folder: Path) -> list[Gap]:
    """Write index.html and each item's files; return what lacks results."""
    runs, items, gaps = runs_of(public_results()), [], []
    with matplotlib.rc_context(STYLE), progress("Drawing") as update:  # type: ignore[arg-type]
        for made in chain.from_iterable(make(runs) for make in MAKERS):
            if isinstance(made, Gap):
                gaps.append(made)
            else:
                update(description=f"Drawing {made.stem}")
                items.append((made, _write_files(made, folder)))
    own = shlex.quote(runs["model"].mode()[0]) if len(runs) else "bert-base-cased"
    gaps = [Gap(gap.title, gap.way_out.replace(EXAMPLE, own)) for gap in gaps]
    formats.write_text(folder / "index.html", formats.page("report.html", items=items, gaps=gaps))
    return gaps


def _write_files(item: Item, folder: Path) -> str | None:
    """Return the figure as base64 PNG, for the page."""
    formats.write_text(folder / f"{item.stem}.csv", formats.to_csv(item.rows))
    if item.shows_table:
        formats.write_text(folder / f"{item.stem}.tex", formats.to_latex(item.rows))
    if item.figure is None:
        return None
    for kind in ("png", "pdf"):
        with atomic_file(folder / f"{item.stem}.{kind}") as file:
            item.figure.savefig(file, format=kind)
    item.figure.clear()
    return base64.b64encode((folder / f"{item.stem}.png").read_bytes()).decode()
