"""The readout `answer`: what a model says when it is asked."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from mbench.core.benchmark import Benchmark, Dataset
from mbench.core.errors import MbenchError, suggestion
from mbench.core.features import Extraction, Features
from mbench.core.model import Model
from mbench.core.needs import Workload
from mbench.core.prompts import TEXT, Prompt, Question
from mbench.core.readout import Predictions, Readout
from mbench.data.columns import present
from mbench.plugins.readouts.prompt_files import EXAMPLE, read_prompts
from mbench.store.digests import digest

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from mbench.plugins.readouts.scales import Scale

Examples = list[tuple[Mapping[str, str], str]]  # each one's fields and answer


class Answer(Readout):
    gives = "predictions"
    meaning = "How well what the model itself says agrees with people. Nothing is fitted."

    class Options(BaseModel):
        prompt: Path | Prompt | list[Prompt] | None = Field(
            None, description="A TOML file of wordings"
        )
        shots: int = Field(0, ge=0, le=100, description="Worked examples before each question")
        shots_seed: int = Field(0, ge=0, lt=2**32, description="Picks those examples")

    prompts: Sequence[Prompt] = ()
    _asks = True  # False for a model whose answers were collected elsewhere
    _examples: Sequence[Examples] = ()  # for each prompt
    _scale: Scale

    @property
    def needs_training_split(self) -> bool:
        return self.options.shots > 0

    def set_for(self, model: Model, benchmark: Benchmark) -> Readout:
        own = copy.copy(self)
        own._asks = not model.has_answers
        if own._asks or self.options.prompt:
            own.prompts = self._prompts_for(benchmark)
            own.reads_text_only = all(prompt.fields == {TEXT} for prompt in own.prompts)
        return own

    def prepared(self, dataset: Dataset) -> tuple[Readout, Dataset]:
        from mbench.core.assemblies import presentations_of, stimuli_of
        from mbench.plugins.readouts.examples import draw_examples
        from mbench.plugins.readouts.scales import scale_of

        if dataset.stimuli is not None:
            raise MbenchError(
                "A model is asked about whole texts, each alone, and not about words or sentences "
                "in their context. Leave out the readout, or any option context."
            )
        own = copy.copy(self)
        own._scale, own._examples = scale_of(dataset.target, self.prompts), [[]] * len(self.prompts)
        self._fields(presentations_of(stimuli_of(dataset.target)))  # a wrong name shows now
        if n := self.options.shots:
            rows, values, dataset = draw_examples(dataset, n, self.options.shots_seed)
            worked = list(zip(self._fields(rows), values, strict=True))
            own._examples = [
                [(fields, own._scale.choice_for(value, prompt)) for fields, value in worked]
                for prompt in self.prompts
            ]
        return own, dataset

    def read(
        self, model: Model, stimuli: xr.DataArray, extraction: Extraction, task: str
    ) -> Features:
        """The log-probability of each choice, as (wording, stimulus, choice)."""
        import numpy as np

        from mbench.core.assemblies import make_activations, presentations_of
        from mbench.plugins.readouts.likelihoods import log_probabilities

        if model.has_answers:
            return Features.of(model.predictions(stimuli, task, extraction))
        rows = self._fields(presentations_of(stimuli))
        contexts, continuations = list[str](), list[str]()
        for prompt, examples in zip(self.prompts, self._examples, strict=True):
            for fields in rows:
                contexts += [Question.of(prompt, fields, examples)] * len(prompt.choices)
                continuations += prompt.choices
        found = log_probabilities(model, contexts, continuations, extraction)

        widths = np.array([len(prompt.choices) for prompt in self.prompts])
        values = np.full((len(widths), len(rows), widths.max()), -np.inf)
        is_choice = np.arange(widths.max()) < widths[:, None, None]
        values[np.broadcast_to(is_choice, values.shape)] = found.assembly.values
        if np.isinf(values).all(axis=2).any():
            raise MbenchError(f"{model.name} gives no probability to any choice of some question.")
        return replace(found, assembly=make_activations(values, stimuli, _names(self.prompts)))

    def predict(self, assembly: xr.DataArray) -> Predictions:
        if not self._asks:
            return Predictions(self._scale.collected(assembly.isel(layer=0, drop=True)))
        return self._scale.answers(assembly, self.prompts)

    def provenance(self) -> dict[str, Any]:
        prompts = [prompt.model_dump() for prompt in self.prompts]
        # A dict's order is lost in a digest, and that of the choices matters.
        return {"prompts": prompts, "key": digest(list(map(str, prompts)), self._examples)}

    def terms(self) -> dict[str, Any]:
        terms = super().terms()
        if "prompt" in terms:  # by content, whatever the file is called
            terms["prompt"] = digest([prompt.model_dump() for prompt in self.prompts])[:6]
        return terms

    def workload(self, work: Workload) -> Workload:
        if not self._asks:
            return work
        frame = max(len(prompt.template) for prompt in self.prompts)
        examples = self.options.shots * (frame + min(work.lengths))
        lengths = [length + frame + examples for length in work.lengths]
        precision = "fp32" if work.precision == "auto" else work.precision
        n_steps = work.n_steps * len(self.prompts)
        return replace(work, lengths=lengths, n_steps=n_steps, precision=precision)

    def _prompts_for(self, benchmark: Benchmark) -> Sequence[Prompt]:
        if not (asked := self.options.prompt):
            if not benchmark.prompts:
                raise MbenchError(
                    f"{benchmark.name} has no question of its own to ask. Write the one that "
                    f"people answered in a file, and add --option prompt=FILE.toml:\n{EXAMPLE}\n"
                    "The values must rise as the responses do, or be the labels."
                )
            return benchmark.prompts
        if not isinstance(asked, Path):
            return [asked] if isinstance(asked, Prompt) else asked
        if published := benchmark.published_prompts.get(str(asked)):
            return [published]
        if not asked.expanduser().is_file():
            named = f", and {benchmark.name} has no such prompt" if not asked.suffix else ""
            raise MbenchError(f"There is no file {asked}{named}.")
        return read_prompts(asked.expanduser())

    def _fields(self, rows: pd.DataFrame) -> list[dict[str, str]]:
        """For each row, what the templates name."""
        from mbench.core.assemblies import as_strings

        columns = {TEXT: as_strings(rows["stimulus"])}
        for name in {name for prompt in self.prompts for name in prompt.fields} - {TEXT}:
            if not (found := present(rows, [name])):
                raise MbenchError(
                    f"A prompt has {{{name}}}, but no such column describes the texts; a response "
                    f"does not. Write {{{{ and }}}} for braces. {suggestion(name, [TEXT, *rows])}"
                )
            columns[name] = as_strings(rows[found[0]])
            if blank := list(columns[TEXT][columns[name] == ""]):
                raise MbenchError(f"A prompt has {{{name}}}, which is empty for {blank[0][:80]!r}.")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _names(prompts: Sequence[Prompt]) -> list[str]:
    """Each one's template, numbered if that occurs twice."""
    names = [re.sub(r"^\{\w+\}", "", p.template).partition("{answer}")[0].strip() for p in prompts]
    return [
        f"{name} #{n}" if names.count(name) > 1 or not name else name
        for n, name in enumerate(names, 1)
    ]
