"""Going through a wide array a few columns at a time, so that working memory stays bounded."""

CELLS_AT_ONCE = 2**23


def column_chunks(shape: tuple[int, ...], cells: int | None = None) -> list[slice]:
    n_rows, n_columns = shape
    step = max(1, (cells or CELLS_AT_ONCE) // n_rows)
    return [slice(start, start + step) for start in range(0, n_columns, step)]
