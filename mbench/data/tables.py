"""Reading the cells of a table from any common kind of file."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd
from pandas.io.common import get_handle

from mbench.core.errors import MbenchError, listing, one_line
from mbench.core.limits import LIMITS, within_limit
from mbench.data.columns import WORD_COLUMNS, column_key, present
from mbench.data.formats import JSON, suffix_of
from mbench.data.numbers import is_word

SEPARATORS = ",\t;|"
HEADER_WITHIN_ROWS = 50
READ_BYTES = 2**22
QUOTED = re.compile(r'"([^"]|"")*"')
SPACED_HEADER = re.compile(r'"[^"]*"( "[^"]*")+\n')  # as R's write.table has it by default
ERROR_CELL = "e"  # openpyxl's type of #DIV/0! and the like

Row = tuple[int, list[str]]  # the line number and the cells
csv.field_size_limit(max(csv.field_size_limit(), 2**20))


def read_table(
    path: str | os.PathLike[str],
    key_columns: Collection[str] = (),
    encoding: str = "utf-8-sig",
    hint: str = "",
    *,
    keys_needed: bool = True,
) -> pd.DataFrame:
    """Read a table as people save it: any common separator, a title, empty rows.

    Args:
        path: A CSV, TSV, Excel, Parquet or JSON file, which may be compressed.
        key_columns: The header is the row that names one of these, in any letter case; or without
            any, the first full row. The columns keep their names as they are written.
        encoding: That of a text file.
        hint: A sentence to add to the error if no row names a key column.
        keys_needed: If False, the first full row is then the header.

    Returns:
        Every cell as a string, indexed by line number. Parquet and JSON keep their fractions.

    Example:
        times = mbench.read_table("rt.csv", ["sentence"])["rt"].astype(float)
    """
    path = Path(path)
    within_limit("bytes of table", path.stat().st_size, path, "Use netCDF.")
    key_columns = [key_columns] if isinstance(key_columns, str) else key_columns
    wanted = {column_key(name) for name in key_columns}
    if suffix_of(path) in (".parquet", *JSON):
        return _records(path, encoding)
    if suffix_of(path) == ".xlsx":
        rows = _sheet_rows(path, wanted)
    else:
        rows = _text_rows(path, wanted, encoding)
    if not rows:
        raise MbenchError(f"{path} is empty.")
    if not (header := _find_header(rows, wanted)) and keys_needed and wanted:
        seen = listing((repr(cell[:80]) for cell in rows[0][1]), 10)
        raise MbenchError(
            f"{path} has no column named {' or '.join(key_columns)}; it starts with {seen}. {hint}"
        )
    header_line, names = _first_full_row(rows)
    # In a column of single words, one of them may be "text".
    if header and (keys_needed or not present(names, WORD_COLUMNS)):
        header_line, names = header[1:]
    body = [(line, cells) for line, cells in rows if line > header_line and cells != names]
    if body and "".join(body[-1][1]) == "END OF FILE":  # as Gorilla writes it
        body.pop()
    if not body:
        raise MbenchError(f"{path} has a header but no rows.")
    within_limit("cells of table", len(body) * len(names), path, "Use netCDF.")
    if all(len(cells) == len(names) + 1 and cells[0].isdigit() for _, cells in body):
        numbers = {cells[0] for _, cells in body}
        if len(numbers) == len(body) and any(cells[-1] for _, cells in body):
            names = ["", *names]  # R's write.table gives its row numbers no heading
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


def with_index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    named_levels = [name for name in table.index.names if name and name not in table.columns]
    return table.reset_index(named_levels).reset_index(drop=True)


def _find_header(rows: Iterable[Row], wanted: set[str]) -> tuple[int, int, list[str]] | None:
    """Of the early rows with a wanted name, the one with most words: (words, line, cells)."""
    candidates = [
        (sum(map(is_word, cells)), line, cells)
        for line, cells in islice(rows, HEADER_WITHIN_ROWS)
        if wanted and any(column_key(cell) in wanted for cell in cells)
    ]
    return max(candidates, key=lambda candidate: candidate[0], default=None)


def _first_full_row(rows: list[Row]) -> Row:
    filled = [sum(map(bool, cells)) for _, cells in rows[:HEADER_WITHIN_ROWS]]
    return next(row for row, n in zip(rows, filled, strict=False) if n > max(filled) / 2)


def _text(path: Path, encoding: str) -> str:
    try:
        with get_handle(path, "rb", compression="infer", is_text=False) as opened:
            # In steps, as asking for the limit at once would reserve that much memory.
            steps = iter(partial(opened.handle.read, READ_BYTES), b"")
            content = b"".join(islice(steps, LIMITS["bytes of table"] // READ_BYTES + 1))
    except Exception as error:  # a damaged archive can raise almost anything
        raise MbenchError(f"Cannot read {path} ({one_line(error)}). Copy it again.") from error
    within_limit("bytes of table", len(content), f"Unpacked, {path}", "Use netCDF.")
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except (UnicodeError, LookupError) as error:
        raise MbenchError(
            f"Cannot read {path} as {encoding.removesuffix('-sig')} text ({one_line(error)}). Save "
            "it as UTF-8, or name its encoding: --option encoding=utf-16 for Excel's Unicode text "
            "and Qualtrics' TSV, or --option encoding=cp1252 for Western European Windows."
        ) from error


def _text_rows(path: Path, wanted: set[str], encoding: str) -> list[Row]:
    text = _text(path, encoding)

    def fit(separator: str) -> tuple[int, int]:
        """The words in the header; failing that, how many rows are equally wide."""
        rows = list(
            islice(_split(path, text[: 2**23], separator, strict=False), HEADER_WITHIN_ROWS)
        )
        header = _find_header(rows, wanted)
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        return header[0] if header else 0, max(widths.values(), default=0)

    within_limit("rows", text.count("\n") - 1, path, "Use netCDF.")
    separator = " " if SPACED_HEADER.match(text) else max(SEPARATORS, key=fit)
    try:
        return list(_split(path, text, separator, strict=True))
    except MbenchError:
        if separator != "\t":
            raise
    # Between tabs, quotation marks are commonly left as they are, as in: "Go," she said.
    lines = ([_unquoted(cell.strip()) for cell in line.split("\t")] for line in text.split("\n"))
    return [(number, cells) for number, cells in enumerate(lines, 1) if any(cells)]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"').strip() if QUOTED.fullmatch(cell) else cell


def _split(path: Path, text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if strict and reader.line_num > line and _swallows_rows(cells, separator):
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


def _records(path: Path, encoding: str) -> pd.DataFrame:
    """Parquet, JSON lines, or a JSON list of rows."""
    try:
        if suffix_of(path) == ".parquet":
            from pyarrow.parquet import read_metadata

            size = read_metadata(path)
            within_limit("cells of table", size.num_rows * size.num_columns, path, "Use netCDF.")
            table = with_index_as_columns(pd.read_parquet(path))
        else:
            text = _text(path, encoding).strip()
            has_lines = re.match(r"\{.*\}\s*\n", text) is not None
            table = pd.read_json(
                io.StringIO(text), lines=has_lines, dtype=False, precise_float=True
            )
    except MbenchError:
        raise
    except Exception as error:
        raise MbenchError(f"Cannot read {path} ({one_line(error)}). Save it again.") from error
    if table.empty:
        raise MbenchError(f"{path} is empty.")
    columns = {str(name): _as_cells(column) for name, column in table.items()}
    return pd.DataFrame(columns).set_axis(range(1, len(table) + 1))


def _as_cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "f" and (column % 1 > 0).any():
        return column
    cells = column.astype(object).where(column.notna(), "")
    whole = column.dtype.kind == "f"  # a gap makes pandas hold whole numbers as floats
    return cells.map(lambda cell: str(cell).removesuffix(".0" if whole else "").strip())


def _sheet_rows(path: Path, wanted: set[str]) -> list[Row]:
    """The rows of the one sheet that holds such a table."""
    import openpyxl

    try:
        with ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        within_limit("bytes of table", unpacked, f"Unpacked, {path}", "Use netCDF.")
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheets = {s.title: list(_filled_rows(s, path)) for s in book}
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
