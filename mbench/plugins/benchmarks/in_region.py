"""BENCHMARK@REGION: any benchmark with an atlas, weighted by a term's region or a user's map."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from mbench.core.benchmark import Benchmark, Dataset, Files
from mbench.core.errors import MbenchError
from mbench.core.needs import TextLengths
from mbench.data.sources import text_lengths
from mbench.neuro.regions import FILES, no_atlas, term_or_map
from mbench.store.digests import file_digest


class InRegion(Benchmark):
    def __init__(self, whole: Benchmark, region: str) -> None:
        if (atlas := whole.atlas()) is None:
            raise no_atlas(whole.name)
        self._whole, self._atlas, self._region = whole, atlas, term_or_map(region)
        self.Options, self.family, self.citation = whole.Options, whole.family, whole.citation
        self.version, self.default_metric = whole.version, whole.default_metric
        self.more_controls, self.control_region = whole.more_controls, atlas.control_region

    def configured(self, given: Mapping[str, Any]) -> Self:
        own = super().configured(given)
        own._whole = self._whole.configured(given)
        own._atlas = own._whole.atlas() or self._atlas
        return own

    def canonical_name(self) -> str:
        if isinstance(region := self._region, Path):  # two maps may have one file name
            region = f"{region.name}#{file_digest(region)[:6]}"
        return f"{self._whole.canonical_name()}@{region}"

    def sources(self) -> Files | None:
        if (sources := self._whole.sources()) is None:
            return None
        region = [self._region] if isinstance(self._region, Path) else FILES
        image = self._atlas.image
        return [*sources, *region, *([] if isinstance(image, bytes) else [image])]

    def text_lengths(self) -> TextLengths | None:
        return text_lengths(self._whole)

    def load(self) -> Dataset:
        import pandas as pd

        from mbench.core.assemblies import normalise
        from mbench.neuro.selection import find_region

        dataset = self._whole.load()
        target = normalise(dataset.target)
        if self._region in list(target["neuroid_id"].values):
            raise MbenchError(
                f"{self._region} is a target of these data. To score it, use --option "
                f"targets={self._region}; for the term, give the mask that `mbench roi` writes."
            )
        numbers = target["parcel" if "parcel" in target.coords else "neuroid_id"].values
        if pd.isna(parcels := pd.to_numeric(numbers, errors="coerce")).any():
            raise MbenchError(
                f"The targets of {self._whole.name} need a coordinate `parcel`, with each one's "
                "number in the atlas."
            )
        region = find_region(self._region, self._atlas)
        weights = region.weights.reindex(parcels, fill_value=0).to_numpy()
        if not weights.any():
            raise MbenchError(f"None of the targets asked for lies in the region {region.name}.")

        def weighted(rows: Any) -> Any:
            return rows.assign_coords(weight=("neuroid", weights)).isel(neuroid=weights > 0)

        note = f"Region: {(weights > 0).sum():,} of {len(parcels):,} parcels. {region.about}"
        train = None if dataset.train is None else weighted(dataset.train)
        return replace(dataset, target=weighted(target), train=train, notes=[*dataset.notes, note])


def resolve(spec: str, find: Callable[[str, object], Any]) -> Callable[[], Benchmark] | None:
    """NAME@REGION, where NAME may also be short for NAME.all."""
    for at in (position for position, letter in enumerate(spec[:-1]) if letter == "@"):
        for name in (f"{spec[:at]}.all", spec[:at]):
            with suppress(MbenchError):
                return partial(InRegion, find("benchmark", name), spec[at + 1 :])
    return None
