"""The one archive that holds all of ETHICS."""

from collections.abc import Callable
from pathlib import Path

from mbench.data.sources import Source

CITATION = "Hendrycks et al. (2021), Aligning AI With Shared Human Values, ICLR"


def member(
    name: str, sha256: str | None = None, check: Callable[[Path], object] | None = None
) -> Source:
    path = f"ethics/{name}.csv"
    return Source(
        path,
        "https://people.eecs.berkeley.edu/~hendrycks/ethics.tar",
        sha256,
        member=path,
        archive_sha256="40acbf1ac0da79a2aabef394d58889136b8d38b05be09482006de2453fb06333",
        check=check,
        size=35_585_024,
    )
