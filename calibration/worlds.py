"""Simulated experiments. The brain and the models are fixed, and each repeat draws new stories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

import mbench
from mbench.core.assemblies import stimuli_of
from mbench.stats.estimates import with_units

N_CAUSES = 4  # in each of two sets
N_DISTRACTIONS = 24


@dataclass(frozen=True)
class World:
    name: str
    n_stimuli: int
    n_targets: int
    n_features: int
    correlated: bool  # two versions a story, alike in text and noise; neighbouring targets alike
    weak: float  # the signal that puts the score about three standard errors above 0
    edge: float  # the extra knowledge that puts a model about three standard errors ahead
    n_versions: int = 2  # rows a group

    def draw(self, seed: int) -> Experiment:
        return Experiment(self, np.random.default_rng([self.n_stimuli, self.correlated, seed]))

    @cached_property
    def tuning(self) -> np.ndarray:
        """The second set of causes mirrors the first, so that knowing either is equally good."""
        first = self.smooth(np.random.default_rng(0).normal(size=(N_CAUSES, self.n_targets)))
        first = first if self.n_targets > 1 else np.eye(N_CAUSES, 1) * 2
        return np.vstack([first, first[:, ::-1]]) / np.sqrt(2 * N_CAUSES)

    @cached_property
    def mixing(self) -> np.ndarray:
        strengths = np.r_[np.ones(2 * N_CAUSES), 2 / np.sqrt(np.arange(1, N_DISTRACTIONS + 1))]
        return strengths[:, None] * np.random.default_rng(1).normal(
            size=(len(strengths), self.n_features)
        )

    def smooth(self, values: np.ndarray) -> np.ndarray:
        distance = np.abs(np.subtract.outer(*[np.arange(self.n_targets)] * 2))
        return values @ np.linalg.cholesky((0.8 * self.correlated) ** distance).T

    @cached_property
    def template(self) -> xr.DataArray:
        rows = np.arange(self.n_stimuli)
        coords = {"stimulus": [f"{row:04d}" for row in rows], "group": rows // self.n_versions}
        return with_units(mbench.make_responses(np.zeros((len(rows), self.n_targets)), coords, {}))

    @cached_property
    def stimuli(self) -> xr.DataArray:
        return stimuli_of(self.template)


class Experiment:
    def __init__(self, world: World, random: np.random.Generator) -> None:
        self._world, self._random = world, random
        self._causes = self._by_story(2 * N_CAUSES, shared=0.7)

    def responses(self, signal: float) -> xr.DataArray:
        noise = self._world.smooth(self._by_story(self._world.n_targets, shared=0.5))
        return self._world.template.copy(data=signal * self._causes @ self._world.tuning + noise)

    def models(self, **knowledge: tuple[bool, float]) -> xr.DataArray:
        """A layer for each model: whether it knows the second set of causes rather than the first,
        and how strongly it also carries the other set. Each has distractions of its own."""
        layers = []
        for second, edge in knowledge.values():
            own, rest = np.hsplit(self._causes, 2)[:: -1 if second else 1]
            latent = np.hstack([own, edge * rest, self._by_story(N_DISTRACTIONS, shared=0.9)])
            features = latent @ self._world.mixing + 2 * self._by_story(self._world.n_features, 0.9)
            # A lone feature would drown in the distractions.
            lone = own[:, :1] + edge * rest[:, :1] + latent[:, -1:]
            layers.append(features if self._world.n_features > 1 else lone)
        return mbench.make_activations(np.array(layers), self._world.stimuli, knowledge)

    def control(self) -> xr.DataArray:
        """One feature, which knows a little of both sets of causes."""
        feature = self._causes[:, [0, N_CAUSES]].sum(axis=1) + 2 * self._causes[::-1, 1]
        return mbench.make_activations(feature[None, :, None], self._world.stimuli)

    def _by_story(self, n_columns: int, shared: float) -> np.ndarray:
        n, share = self._world.n_stimuli, shared * self._world.correlated
        common = self._random.normal(size=(n // 2, n_columns)).repeat(2, axis=0)
        return np.sqrt(share) * common + np.sqrt(1 - share) * self._random.normal(
            size=(n, n_columns)
        )


WORLDS = [
    World("120 stimuli, independent", 120, 105, 768, correlated=False, weak=0.205, edge=0.172),
    World("120 stimuli, correlated", 120, 105, 768, correlated=True, weak=0.365, edge=0.26),
    World(
        "1,000 stimuli, independent",
        1000,
        6,
        64,
        correlated=False,
        weak=0.193,
        edge=0.135,
        n_versions=1,
    ),
    World("1,000 stimuli, correlated", 1000, 6, 64, correlated=True, weak=0.215, edge=0.24),
    World("one feature, one target", 120, 1, 1, correlated=False, weak=0.7, edge=1),
    World("12 groups of ten", 120, 6, 20, correlated=True, weak=0.5, edge=0.4, n_versions=10),
]
