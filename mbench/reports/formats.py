"""HTML, CSV and LaTeX in which users' text stays text."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from mbench.core.errors import printable
from mbench.store.files import as_cell, atomic_file

Rows = Sequence[Mapping[str, Any]]
LATEX = str.maketrans(
    {
        **{special: "\\" + special for special in "&%$#_{}"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
        **{"[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "},
    }
)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def page(template: str, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    text = environment.get_template(template).render(shown=shown, **values)
    return f"{text}\n<!-- sha256 {sha256(text.encode()).hexdigest()} -->\n"


def is_page(content: bytes, title: str) -> bool:
    """Whether it is such a page, and not edited as far as the digest at its end can tell."""
    text, has_digest, end = content.partition(b"\n<!-- sha256 ")
    if has_digest and end != f"{sha256(text).hexdigest()} -->\n".encode():
        return False
    return text.startswith(b"<!doctype html>") and f"<title>{title}</title>".encode() in text


def shown(value: object) -> str:
    """A cell as people read it. What is missing stays empty."""
    if _is_missing(value):
        return ""
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value))


def to_csv(rows: Rows) -> str:
    def cell(value: object) -> object:
        return "" if _is_missing(value) else as_cell(value)

    text = io.StringIO()
    csv.writer(text).writerows([map(cell, line) for line in _lines(rows)])
    return text.getvalue()


def to_latex(rows: Rows) -> str:
    """A tabular for the booktabs package."""
    header, *body = (
        " & ".join(shown(v).translate(LATEX) for v in line) + r" \\" for line in _lines(rows)
    )
    columns = "".join("l" if isinstance(value, str) else "r" for value in rows[0].values())
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _lines(rows: Rows) -> list[list[Any]]:
    return [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
