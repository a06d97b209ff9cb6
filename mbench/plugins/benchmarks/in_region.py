"""BENCHMARK@REGION: Koster-Hale or imported fMRI, weighted by a term's region or a user's map."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from mbench.core.contracts import Benchmark, Dataset
from mbench.core.errors import MbenchError
from mbench.data.sources import Source
from mbench.neuro.regions import FILES, term_or_map
from mbench.plugins.benchmarks import koster_hale, own_data
from mbench.store.digests import file_digest

KOSTER_HALE = "koster-hale.all"


class InRegion(Benchmark):
    def __init__(self, whole_name: str, region: str) -> None:
        self._is_built_in = whole_name == KOSTER_HALE
        if self._is_built_in:
            whole, self.control_region = koster_hale.fmri("all"), "koster-hale.vision"
        else:
            whole = own_data.from_file(Path(whole_name).expanduser().absolute())
        whole.name = whole_name
        self._whole, self._region = whole, term_or_map(region)
        self.Options, self.family, self.citation = whole.Options, whole.family, whole.citation
        self.controls = whole.controls  # type: ignore[method-assign]

    def canonical_name(self) -> str:
        if isinstance(region := self._region, Path):  # two maps may have one file name
            region = f"{region.name}#{file_digest(region)[:6]}"
        return f"{self._whole.canonical_name()}@{region}"

    def sources(self) -> list[Source | Path]:
        own = [self._region] if isinstance(self._region, Path) else FILES
        return [*(self._configured_whole().sources() or ()), *own]

    def digests(self) -> dict[str, str] | None:
        digests = super().digests()
        if digests is None or not self._is_built_in:  # an import holds its own atlas
            return digests
        from mbench.neuro.atlas import difumo

        return digests | {"atlas": difumo().digest}

    def load(self) -> Dataset:
        from mbench.neuro.atlas import difumo
        from mbench.neuro.masks import atlas_of, find_region

        dataset = self._configured_whole().load()
        target = dataset.target
        if self._region in list(target["neuroid_id"].values):
            raise MbenchError(
                f"{self._region} is a target of these data. To score it, use --option "
                f"targets={self._region}; for the term, give the mask that `mbench roi` writes."
            )
        labels, space = (
            (difumo().labels, "MNI152") if self._is_built_in else atlas_of(target, self._whole.name)
        )
        parcels = target["neuroid_id" if self._is_built_in else "parcel"].values.astype(int)
        region = find_region(self._region, labels, space)
        weights = region.weights.reindex(parcels, fill_value=0).to_numpy()
        if not weights.any():
            raise MbenchError(f"None of the targets asked for lies in the region {region.name}.")
        target = target.assign_coords(weight=("neuroid", weights)).isel(neuroid=weights > 0)
        note = f"Region: {target.sizes['neuroid']:,} of {len(parcels):,} parcels. {region.about}"
        return replace(dataset, target=target, notes=[*dataset.notes, note])

    def _configured_whole(self) -> Benchmark:
        return self._whole.configured(self.options.model_dump())


def resolve(spec: str) -> Callable[[], Benchmark] | None:
    for at in (position for position, letter in enumerate(spec) if letter == "@"):
        whole, region = spec[:at], spec[at + 1 :]
        if region and whole in {"koster-hale", KOSTER_HALE}:
            return partial(InRegion, KOSTER_HALE, region)
        if region and Path(whole).expanduser().is_file():
            return partial(InRegion, whole, region)
    return None
