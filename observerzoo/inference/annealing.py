"""A global search of one subject's table, by sequential Monte Carlo (Del Moral et al. 2006).

Particles start from the prior, and the likelihood is brought in gradually, so they end in every
mode in proportion to its mass. They move by differential evolution (ter Braak 2006), within one
condition's values or all of them, which also carries them between modes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import softmax

from observerzoo.compiler.compiled import inline, jit
from observerzoo.inference.mixture import Mixture
from observerzoo.likelihood.lookup import (
    Surface,
    Workspace,
    cell_log_likelihood,
    to_bounds,
    workspace,
)
from observerzoo.likelihood.table import Table

type Array = NDArray[np.float64]

PARTICLES = 1024
_SURVIVING = 0.5


class Population:
    """Latent values [particle, value], distributed as prior × likelihood ** power."""

    def __init__(
        self, table: Table, prior: Mixture, rng: np.random.Generator, size: int = PARTICLES
    ) -> None:
        self.prior, self.rng, self.power = prior, rng, 0.0
        self.latent = prior.sample(size, rng)
        self.use(table)

    def use(self, table: Table) -> None:
        self.table = table
        self._work = workspace(table.surface)
        self._by_cell = self._evaluate(self.latent)
        involved = table.surface.mapping[:, :, :-1].any(1)
        private = involved & (involved.sum(0) == 1)
        size = involved.shape[1]
        blocks = np.vstack([np.eye(size, dtype=bool), private[private.sum(1) > 1]])
        self._blocks = np.vstack([blocks, np.ones((1 + size // 3, size), bool)])
        self._affected = self._blocks @ involved.T

    @property
    def link_values(self) -> Array:
        return self.table.cells[0].layout.to_bounds(self.latent)

    @property
    def log_likelihood(self) -> Array:
        return self._by_cell.sum(1)

    def anneal(self, power: float) -> None:
        """Raise the power in steps that each keep half of the effective sample."""
        while self.power < power:
            step = power - self.power
            if self._surviving(step) < 0:
                step = brentq(self._surviving, 0, step, rtol=1e-3)
            self.power = min(self.power + step * (1 + 1e-12), power)
            count = len(self.latent)
            marks = (self.rng.random() + np.arange(count)) / count
            cumulative = softmax(step * self.log_likelihood).cumsum()
            chosen = np.searchsorted(cumulative, marks).clip(max=count - 1)
            self.latent, self._by_cell = self.latent[chosen], self._by_cell[chosen]
            self.move()

    def _surviving(self, step: float) -> float:
        weights = softmax(step * self.log_likelihood)
        return 1 / (weights @ weights) / len(weights) - _SURVIVING

    def move(self, sweeps: int = 1) -> None:
        count, size = self.latent.shape
        shape = (sweeps * len(self._blocks), count)
        partners = self.rng.integers(count, size=(*shape, 2))
        # Long steps cross between modes, and short ones follow a narrow ridge.
        lengths = np.minimum(1, np.exp(self.rng.uniform(-2.5, 0.5, shape)))
        random = partners, lengths, np.log(self.rng.random(shape)), self.rng.normal(0, 1e-5, shape)
        prior = self.prior.means[0], np.linalg.inv(self.prior.covariances[0])
        state = self.latent, self._by_cell, np.empty((3, max(size, self._by_cell.shape[1])))
        plan = self._blocks, self._affected
        _sweep(self.table.surface, self._work, prior, self.power, plan, random, state)

    def jump(self, modes: Mixture, rounds: int = 4) -> None:
        """Metropolis jumps to known modes, which bring each to its right weight."""
        proposal = modes.defensive()

        def weight(latent: Array, by_cell: Array) -> Array:
            posterior = self.prior.log_density(latent) + self.power * by_cell.sum(1)
            return posterior - proposal.log_density(latent)

        current = weight(self.latent, self._by_cell)
        for _ in range(rounds):
            latent = proposal.sample(len(self.latent), self.rng)
            by_cell = self._evaluate(latent)
            offered = weight(latent, by_cell)
            taken = np.log(self.rng.random(len(latent))) < offered - current
            self.latent[taken], self._by_cell[taken] = latent[taken], by_cell[taken]
            current[taken] = offered[taken]

    def _evaluate(self, latent: Array) -> Array:
        by_cell = np.empty((len(latent), len(self.table.cells)))
        _fill(self.table.surface, self._work, self.table.cells[0].layout.to_bounds(latent), by_cell)
        return by_cell


@jit
def _fill(surface: Surface, work: Workspace, link_values: Any, by_cell: Any) -> None:
    for i in range(len(link_values)):
        for cell in range(by_cell.shape[1]):
            by_cell[i, cell] = cell_log_likelihood(
                surface, work, cell, link_values[i], link_values[i, :0]
            )


@inline
def _log_prior(prior: Any, latent: Any) -> float:
    mean, precision = prior
    total = 0.0
    for i in range(len(mean)):
        for j in range(len(mean)):
            total -= (latent[i] - mean[i]) * precision[i, j] * (latent[j] - mean[j]) / 2
    return total


@jit
def _sweep(
    surface: Surface, work: Workspace, prior: Any, power: float, plan: Any, random: Any, state: Any
) -> None:
    (blocks, affected), (partners, lengths, thresholds, jitter) = plan, random
    latent, by_cell, scratch = state
    size, cells = latent.shape[1], by_cell.shape[1]
    offered, link_values, values = scratch[0, :size], scratch[1, :size], scratch[2]
    for move in range(len(lengths)):
        block = move % len(blocks)
        for i in range(len(latent)):
            first, second = partners[move, i, 0], partners[move, i, 1]
            for free_value in range(size):
                step = lengths[move, i] * (latent[first, free_value] - latent[second, free_value])
                offered[free_value] = latent[i, free_value] + blocks[block, free_value] * (
                    step + jitter[move, i]
                )
                link_values[free_value] = to_bounds(
                    surface.bounds, free_value, offered[free_value]
                )[0]
            gain = _log_prior(prior, offered) - _log_prior(prior, latent[i])
            for cell in range(cells):
                values[cell] = by_cell[i, cell]
                if affected[block, cell]:
                    values[cell] = cell_log_likelihood(
                        surface, work, cell, link_values, link_values[:0]
                    )
                    gain += power * (values[cell] - by_cell[i, cell])
            if thresholds[move, i] < gain and first != i and second != i:
                for free_value in range(size):
                    latent[i, free_value] = offered[free_value]
                for cell in range(cells):
                    by_cell[i, cell] = values[cell]
