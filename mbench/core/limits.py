"""The largest inputs that are taken. Each is checked before the work starts."""

from mbench.core.errors import MbenchError

LIMITS = {
    "rows": 10_000_000,
    "stimuli": 100_000,
    "words": 500_000,
    "targets": 1_000_000,
    "values": 2_000_000_000,
    "characters in a text": 100_000,
    "bytes of table": 2**29,
    "cells of table": 100_000_000,
    "voxels in a volume": 100_000_000,
    "soft maps": 5_000,
}
MAX_PREDICTIONS_HELD = 2**25  # by a metric, over all layers


def within_limit(what: str, count: int, origin: object, way_out: str = "Split it.") -> None:
    if count > LIMITS[what]:
        raise MbenchError(
            f"{origin} has {count:,} {what}; the limit is {LIMITS[what]:,}. {way_out}"
        )


def check_shape(n_rows: int, n_targets: int, origin: object) -> None:
    for what, count in {"rows": n_rows, "targets": n_targets, "values": n_rows * n_targets}.items():
        within_limit(what, count, origin)
