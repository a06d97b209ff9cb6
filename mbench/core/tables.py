"""Reading tables as people save them: any common separator, a title, empty rows, any case."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd

from mbench.core.columns import column_key
from mbench.core.errors import MbenchError, listing, one_line
from mbench.core.limits import within_limit
from mbench.core.numbers import is_word

SEPARATORS = ",\t;|"
HEADER_WITHIN_ROWS = 50
ERROR_CELL = "e"  # openpyxl's type of #DIV/0! and the like

Row = tuple[int, list[str]]  # the line number and the cells
csv.field_size_limit(max(csv.field_size_limit(), 2**20))


def read_table(
    path: Path,
    key_columns: Collection[str],
    encoding: str = "utf-8-sig",
    hint: str = "",
    first_rows: int | None = None,
) -> pd.DataFrame:
    """Every cell as a string, indexed by line number.

    The header is the row that names one of `key_columns`. `hint` is the way out if none does.
    """
    within_limit("bytes of table", path.stat().st_size, path, "Use netCDF.")
    wanted = {column_key(name) for name in key_columns}
    if path.suffix.lower() == ".xlsx":
        rows = _sheet_rows(path, wanted, first_rows)
    else:
        rows = list(islice(_text_rows(path, wanted, encoding), first_rows))
    if not rows:
        raise MbenchError(f"{path} is empty.")
    if not (header := _find_header(rows, wanted)):
        seen = listing((repr(cell[:80]) for cell in rows[0][1]), 10)
        raise MbenchError(
            f"{path} has no column named {' or '.join(key_columns)}; it starts with {seen}. {hint}"
        )
    _, header_line, names = header
    body = [(line, cells) for line, cells in rows if line > header_line and cells != names]
    if not body:
        raise MbenchError(f"{path} has a header but no rows.")
    within_limit("cells of table", len(body) * len(names), path, "Use netCDF.")
    width = max(position for position, name in enumerate(names, 1) if name)
    for line, cells in body:
        if len(cells) < width or any(cells[len(names) :]):
            raise MbenchError(
                f"{path}, line {line}: {len(cells)} cell(s), but the header has {len(names)}. The "
                "file may be cut short, a column may lack a name, or a text may lack quotes."
            )
    filled = [(cells + [""] * len(names))[: len(names)] for _, cells in body]
    return pd.DataFrame(filled, [line for line, _ in body], names, dtype=object)


def named_columns(table: pd.DataFrame, names: Collection[str], path: Path) -> pd.DataFrame:
    """Exactly these columns, under these names."""
    keys = [column_key(column) for column in table.columns]
    if wrong := [name for name in names if keys.count(column_key(name)) != 1]:
        raise MbenchError(f"{path} needs one column each named {listing(wrong, 10)}.")
    return table.iloc[:, [keys.index(column_key(n)) for n in names]].set_axis(list(names), axis=1)


def _find_header(rows: Iterable[Row], wanted: set[str]) -> tuple[int, int, list[str]] | None:
    """Of the early rows with a wanted name, the one with most words: (words, line, cells)."""
    candidates = [
        (sum(map(is_word, cells)), line, cells)
        for line, cells in islice(rows, HEADER_WITHIN_ROWS)
        if any(column_key(cell) in wanted for cell in cells)
    ]
    return max(candidates, key=lambda candidate: candidate[0], default=None)


def _text_rows(path: Path, wanted: set[str], encoding: str) -> Iterator[Row]:
    try:
        text = path.read_text(encoding)
    except (UnicodeError, LookupError) as error:
        raise MbenchError(
            f"Cannot read {path} as {encoding.removesuffix('-sig')} text ({one_line(error)}). Save "
            "it as UTF-8, or name its encoding, as in --option encoding=cp1252."
        ) from error

    def header_words(separator: str) -> int:
        header = _find_header(_split(path, text[: 2**23], separator, strict=False), wanted)
        return header[0] if header else 0

    within_limit("rows", text.count("\n") - 1, path, "Use netCDF.")
    return _split(path, text, max(SEPARATORS, key=header_words), strict=True)


def _split(path: Path, text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if strict and _swallows_rows(cells, separator):
                raise csv.Error(f"a quotation runs on to line {reader.line_num}, over other rows")
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise MbenchError(
                f"{path}, line {line}: {str(error)!r}. Unless the file is cut short, a text with "
                'quotation marks must be in quotes, with its own marks doubled ("").'
            ) from error


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a row spans several lines, each of which looks like a row of its own."""
    lines = [line.split(separator) for line in separator.join(cells).split("\n") if line.strip()]
    if len(lines) < 2 or any(len(line) != len(cells) for line in lines):
        return False
    words = [list(map(is_word, line)) for line in lines]
    return separator == "\t" or any(not any(column) for column in zip(*words, strict=True))


def _sheet_rows(path: Path, wanted: set[str], first_rows: int | None) -> list[Row]:
    """The rows of the one sheet that holds such a table."""
    import openpyxl

    try:
        with ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        within_limit("bytes of table", unpacked, f"Unpacked, {path}", "Use netCDF.")
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheets = {s.title: list(islice(_filled_rows(s, path), first_rows)) for s in book}
    except MbenchError:
        raise
    except Exception as error:  # a damaged workbook can raise almost anything
        raise MbenchError(f"Cannot read {path} ({one_line(error)}). Save it again.") from error
    with_table = [name for name, rows in sheets.items() if _find_header(rows, wanted)]
    if len(with_table) > 1:
        raise MbenchError(f"{path} has several tables, on {listing(with_table)}. Save one alone.")
    rows = sheets[with_table[0]] if with_table else next(iter(sheets.values()), [])
    width = max((len(cells) for _, cells in rows), default=0)
    within_limit("cells of table", len(rows) * width, path, "Remove stray cells, or use netCDF.")
    return [(line, cells + [""] * (width - len(cells))) for line, cells in rows]


def _filled_rows(sheet: Any, path: Path) -> Iterator[Row]:
    sheet.reset_dimensions()  # programs write wrong ones, to which every row would be padded
    n_cells = 0
    for line, row in enumerate(sheet.rows, 1):
        within_limit("rows", line, path)
        within_limit("cells of table", n_cells := n_cells + len(row), path)
        cells = [
            "" if c.value is None or c.data_type == ERROR_CELL else str(c.value).strip()
            for c in row
        ]
        if any(cells):
            yield line, cells
