"""A benchmark's data and a model's activations, for a researcher's own analysis."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mbench.core.assemblies import align, make_labels, normalise
from mbench.core.benchmark import Benchmark, Dataset
from mbench.core.design import is_running
from mbench.core.errors import MbenchError
from mbench.core.features import Extraction, Pooling, Precision
from mbench.core.options import Router, parse_options, refuse_unknown
from mbench.core.protocols import DEFAULT_PROTOCOL
from mbench.data.folds import all_rows, checked
from mbench.data.stories.context import with_context
from mbench.registry import default_registry
from mbench.scoring.features import Reader
from mbench.scoring.score import extraction_of
from mbench.scoring.setup import context_of


def load_benchmark(
    benchmark: object, *, training_split: bool = False, **options: Any
) -> xr.DataArray:
    """A benchmark's responses (presentation, neuroid) or labels (presentation).

    There is a row for each trial, before subjects are averaged. `attrs` has the `citation`, the
    `notes`, and whether the data are `simulated`.

    Args:
        benchmark: As for `score`.
        training_split: Include the rows of any training split. Their `fold` is "train".
        **options: The benchmark's options.

    Example:
        ratings = mbench.load_benchmark("demo.tom")
        ratings.groupby("intent").mean()
    """
    own: Benchmark = default_registry().create("benchmark", benchmark, router := Router(options))
    refuse_unknown(options, router.declared)
    dataset = _dataset(own, training_split)
    about = {"citation": own.citation, "notes": "\n".join(dataset.notes)}
    return all_rows(dataset).assign_attrs(about, simulated=int(dataset.simulated))


def activations(
    model: object,
    stimuli: object,
    *,
    tokenizer: object = None,
    pooling: Pooling = "mean",
    layers: Sequence[int | str] | int | str | None = None,
    precision: Precision = "auto",
    device: object = "auto",
    training_split: bool = False,
    **options: Any,
) -> xr.DataArray:
    """A model's activations (layer, presentation, neuroid), from the cache that `score` uses.

    Args:
        model, tokenizer, pooling, layers, precision, device: As for `score`.
        stimuli: A list of texts, or an assembly from `load_benchmark`: either gets a row for each
            of its own. Or a benchmark, which gets one for each stimulus, sorted by id; or for each
            word of its stories, in order.
        training_split: For a benchmark, as in `load_benchmark`.
        **options: The options of the model and the benchmark.

    Example:
        states = mbench.activations("bert-base-cased", ["I lied.", "I helped."], layers=[4, 8])
        states.sel(layer="8").values  # (2, 768)
    """
    registry, router = default_registry(), Router(options)
    own = registry.create("model", model if tokenizer is None else (model, tokenizer), router)
    how = parse_options(Extraction, extraction_of(pooling, layers, precision, device))
    if isinstance(stimuli, list | tuple | np.ndarray | pd.Series):
        stimuli = make_labels(np.zeros(len(stimuli)), {"stimulus": list(stimuli)})
    if isinstance(stimuli, xr.DataArray):
        if is_running(stimuli):
            raise MbenchError("These rows are running text. Give the benchmark, to read its words.")
        dataset = Dataset(normalise(stimuli))
    else:
        dataset = _dataset(registry.create("benchmark", stimuli, router), training_split)
    dataset = with_context(dataset, context_of(router))
    refuse_unknown(options, router.declared)
    protocol = registry.create("protocol", DEFAULT_PROTOCOL)
    with registry.suggesting(own.name):
        found = Reader(registry.create("readout", protocol.readouts[-1]), own, how).read(dataset)
    own.release()
    assembly = found.assembly
    if isinstance(stimuli, xr.DataArray):
        assembly = align(assembly, dataset.target)
    return assembly.assign_attrs(notes="\n".join(found.notes))


def _dataset(benchmark: Benchmark, training_split: bool) -> Dataset:
    if training_split:
        return checked(benchmark.load())
    return replace(checked(benchmark.without_training_split().load()), train=None)
