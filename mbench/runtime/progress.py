"""Progress bars on stderr, shown only where someone is watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from mbench.core.errors import printable


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yield `update(advance=, total=, description=)` for a bar that disappears when done."""
    from rich.progress import (
        BarColumn,
        Progress,
        TaskProgressColumn,
        TextColumn,
        TimeRemainingColumn,
    )

    console = _console()
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
    ) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda **changes: bar.update(task, **changes)


@cache
def _console() -> Any:
    """One for all bars, so that a bar within another is drawn below it."""
    from rich.console import Console

    return Console(stderr=True)
