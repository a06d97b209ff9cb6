"""The study's tables and figures, as one page and as files."""

import base64
import io
import re
import shlex
from hashlib import sha256
from itertools import chain
from pathlib import Path

import matplotlib

from mbench.reports import formats
from mbench.reports.export import public_results
from mbench.reports.paper import brain_items
from mbench.reports.paper.accuracy_items import accuracy_items
from mbench.reports.paper.cortex_items import cortex_items
from mbench.reports.paper.items import EXAMPLE, Gap, Item, runs_of
from mbench.runtime.progress import progress
from mbench.store.digests import file_digest
from mbench.store.files import atomic_file, refuse_to_overwrite

INDEX = "index.html"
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
    """Write index.html and each item's files in place of an earlier report; return the gaps."""
    earlier = _earlier_files(folder)
    runs, items, gaps, files = runs_of(public_results()), [], [], dict[str, bytes]()
    with matplotlib.rc_context(STYLE), progress("Drawing") as update:  # type: ignore[arg-type]
        for made in chain.from_iterable(make(runs) for make in MAKERS):
            if isinstance(made, Gap):
                gaps.append(made)
            else:
                update(description=f"Drawing {made.stem}")
                files |= _files_of(made)
                items.append((made, base64.b64encode(files.get(f"{made.stem}.png", b"")).decode()))
    own = shlex.quote(runs["model"].mode()[0]) if len(runs) else "bert-base-cased"
    gaps = [Gap(gap.title, gap.way_out.replace(EXAMPLE, own)) for gap in gaps]

    for name in files.keys() - earlier:
        refuse_to_overwrite(folder / name, files[name].__eq__)
    for name in earlier:
        (folder / name).unlink()
    digests = {name: sha256(content).hexdigest() for name, content in files.items()}
    page = formats.page("report.html", items=items, gaps=gaps, digests=digests)
    for name, content in {INDEX: page.encode(), **files}.items():
        with atomic_file(folder / name) as file:
            file.write(content)
    return gaps


def _earlier_files(folder: Path) -> set[str]:
    """The files that an earlier report's page lists, unless they have been edited since."""
    refuse_to_overwrite(folder / INDEX, lambda content: formats.is_page(content, "mbench report"))
    page = (folder / INDEX).read_text("utf-8", "replace") if (folder / INDEX).exists() else ""
    there = {path.name: path for path in folder.glob("*") if path.is_file()}
    if listed := dict(re.findall(r'<meta name="file" content="(\S+) (\w+)">', page)):
        return {n for n in listed if n in there and file_digest(there[n]) == listed[n]}
    # A page without digests has the files' stems, and was written after the files.
    stems = re.findall(r"Files: <code>(\S+)\.\*</code>", page)
    names = {f"{stem}.{suffix}" for stem in stems for suffix in ("csv", "tex", "png")}
    names |= {f"{stem}.pdf" for stem in stems if f"{stem}.png" in there}
    return {
        n for n in names & set(there) if there[n].stat().st_mtime <= there[INDEX].stat().st_mtime
    }


def _files_of(item: Item) -> dict[str, bytes]:
    files = {"csv": formats.to_csv(item.rows).encode()}
    if item.shows_table:
        files["tex"] = formats.to_latex(item.rows).encode()
    if item.figure is not None:
        for kind in ("png", "pdf"):
            item.figure.savefig(content := io.BytesIO(), format=kind)
            files[kind] = content.getvalue()
        item.figure.clear()
    return {f"{item.stem}.{suffix}": content for suffix, content in files.items()}
