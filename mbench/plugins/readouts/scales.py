"""From the probabilities of choices to answers: a number for responses, or a label."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from mbench.core.errors import MbenchError, listing
from mbench.core.prompts import Prompt
from mbench.core.readout import Predictions
from mbench.data.columns import label_key

DECIMALS = 12  # so that opposite wordings which cancel leave a tie, and no rounding error


class Scale(ABC):
    @abstractmethod
    def choice_for(self, value: Any, prompt: Prompt) -> str:
        """The answer to show for an example."""

    @abstractmethod
    def collected(self, answers: xr.DataArray) -> xr.DataArray:
        """Answers from a file, as the target has them."""

    @abstractmethod
    def _weights(self, prompt: Prompt) -> np.ndarray:
        """(choice, outcome): what each choice's probability adds to each outcome."""

    @abstractmethod
    def _decided(self, outcomes: np.ndarray) -> np.ndarray: ...

    def answers(self, logs: xr.DataArray, prompts: Sequence[Prompt]) -> Predictions:
        """From (wording, stimulus, choice)."""
        values, by_wording = logs.values.astype(float), logs.isel(neuroid=0, drop=True)
        outcomes = np.array(
            [
                softmax(own[:, : len(prompt.choices)], axis=1) @ self._weights(prompt)
                for own, prompt in zip(values, prompts, strict=True)
            ]
        )
        mean = self._decided(outcomes.mean(axis=0).round(DECIMALS))
        return Predictions(
            by_wording.isel(layer=0, drop=True).copy(data=mean),
            by_wording.copy(data=self._decided(outcomes.round(DECIMALS))),
            by_wording.copy(data=np.exp(values).sum(axis=2)),
        )


class Numbers(Scale):
    """The answer is the expected value of the choices."""

    def __init__(self, prompts: Sequence[Prompt]) -> None:
        values = [value for prompt in prompts for value in prompt.choices.values()]
        if words := [repr(value) for value in values if isinstance(value, str)]:
            raise MbenchError(
                f"The responses are numbers, so each choice needs a number, not {listing(words)}."
            )
        ranges = {(own.min(), own.max()) for own in map(self._weights, prompts)}
        if len(ranges) > 1:
            spans = listing(f"{low:g} to {high:g}" for low, high in sorted(ranges))
            raise MbenchError(
                f"The wordings' values have different ranges ({spans}), so the widest would count "
                "most in their mean. Give all the same lowest and highest value."
            )

    def choice_for(self, value: float, prompt: Prompt) -> str:
        own = self._weights(prompt).ravel()
        return list(prompt.choices)[np.abs(own - own.min() - value * np.ptp(own)).argmin()]

    def collected(self, answers: xr.DataArray) -> xr.DataArray:
        numbers = pd.to_numeric(answers.values, errors="coerce").astype(float)
        if (wrong := ~np.isfinite(numbers)).any():
            raise _unreadable(answers, wrong, "a number, rising as the responses do")
        return answers.copy(data=numbers)

    def _weights(self, prompt: Prompt) -> np.ndarray:
        return np.array([[value] for value in prompt.choices.values()], float)

    def _decided(self, outcomes: np.ndarray) -> np.ndarray:
        return outcomes[..., 0]


class Labels(Scale):
    """The answer is the likeliest label."""

    def __init__(self, labels: np.ndarray, prompts: Sequence[Prompt]) -> None:
        self._labels = np.unique(labels)
        self._keys = [label_key(label) for label in self._labels.tolist()]
        for prompt in prompts:
            if (own := set(map(label_key, prompt.choices.values()))) != set(self._keys):
                raise MbenchError(
                    f"A prompt's choices have the values {listing(sorted(own))}, but the labels "
                    f"are {listing(self._keys)}. Give each label a choice, and each choice a label."
                )

    def choice_for(self, value: object, prompt: Prompt) -> str:
        for choice, own in prompt.choices.items():
            if label_key(own) == label_key(value):
                return choice
        raise MbenchError(f"An example has the label {value}, which no tested row has.")

    def collected(self, answers: xr.DataArray) -> xr.DataArray:
        keys = np.array([label_key(answer) for answer in answers.values.tolist()])
        if (wrong := (places := pd.Index(self._keys).get_indexer(keys)) < 0).any():
            raise _unreadable(answers, wrong, f"one of the labels {listing(self._keys)}")
        return answers.copy(data=self._labels[places])

    def _weights(self, prompt: Prompt) -> np.ndarray:
        return np.equal.outer([*map(label_key, prompt.choices.values())], self._keys) * 1.0

    def _decided(self, outcomes: np.ndarray) -> np.ndarray:
        return self._labels[outcomes.argmax(axis=-1)]


def _unreadable(answers: xr.DataArray, wrong: np.ndarray, needed: str) -> MbenchError:
    shown = listing(map(repr, pd.unique(answers.values[wrong]).tolist()), 3)
    text = answers["stimulus"].values[wrong][0][:80]
    return MbenchError(f"The answers include {shown}, first for {text!r}. Write each as {needed}.")


def scale_of(target: xr.DataArray, prompts: Sequence[Prompt]) -> Scale:
    return Numbers(prompts) if "neuroid" in target.dims else Labels(target.values, prompts)
