"""mbench cache"""

import click

from mbench.cli.failures import Group
from mbench.cli.shared import echo, megabytes
from mbench.store import cache as store
from mbench.store.paths import cache_dir, home_dir


@click.group(cls=Group)
def cache() -> None:
    """Show or free the space that downloads and activations take."""


@cache.command()
def info() -> None:
    """Show where the cache is, and its size."""
    echo(f"Cache: {cache_dir()}")
    for section in store.SECTIONS:
        echo(f"  {section:12} {megabytes(store.size(section)):>12}")
    echo(f"Results are kept apart, in {home_dir()}")


@cache.command()
@click.argument("section", type=click.Choice(store.SECTIONS), required=False)
def clear(section: str | None) -> None:
    """Empty the cache, or one part of it. Results and trained models are not touched."""
    sections = [section] if section else store.SECTIONS
    freed = sum(map(store.size, sections))
    for name in sections:
        store.clear(name)
    echo(f"Freed {megabytes(freed)} in {cache_dir()}")
