"""Log marginal likelihoods, each with its standard error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from observerzoo.inference.bridging import log_ratio_of_constants
from observerzoo.inference.checking import POINTS, Check, check_table
from observerzoo.inference.locating import Located
from observerzoo.inference.mixture import Mixture
from observerzoo.inference.nuts import Run
from observerzoo.inference.posterior import Posterior
from observerzoo.likelihood.draws import generator
from observerzoo.likelihood.table import Table

type Array = NDArray[np.float64]

_IMPORTANCE_DRAWS = 16384


@dataclass(frozen=True)
class Estimate:
    """A value in nats, and its standard error."""

    value: float
    error: float

    def __add__(self, other: "Estimate") -> "Estimate":
        """The sum of independent estimates."""
        return Estimate(self.value + other.value, float(np.hypot(self.error, other.error)))


def bridge(
    log_density: Callable[[Array], Array],
    draws: Array,
    blocks: Sequence[int],
    rng: np.random.Generator,
) -> Estimate:
    """log ∫ density, from its draws [chain, draw, coordinate], by the optimal bridge.

    The first half of each chain fits the proposal, which is normal and independent between `blocks`
    of coordinates.
    """
    fitting, held = (half.reshape(-1, draws.shape[2]) for half in np.array_split(draws, 2, axis=1))
    edges = np.cumsum(blocks)[:-1]
    normals = [
        Mixture.normal(part.mean(0), np.atleast_2d(np.cov(part.T)))
        for part in np.split(fitting, edges, axis=1)
    ]

    def log_ratio(points: Array) -> Array:
        parts = zip(normals, np.split(points, edges, axis=1), strict=True)
        return log_density(points) - sum(normal.log_density(part) for normal, part in parts)

    inside = log_ratio(held)
    outside = log_ratio(np.hstack([normal.sample(len(held), rng) for normal in normals]))
    return Estimate(*log_ratio_of_constants(inside.reshape(len(draws), -1), outside[None]))


def table_evidence(posterior: Posterior, run: Run, seed: int) -> Estimate:
    """The hierarchy's log evidence, taking the table for the likelihood."""
    rng = generator("bridge", seed)
    return bridge(lambda x: posterior.evaluate(x, rng)[0], run.positions, posterior.blocks, rng)


def correction(checks: Sequence[Check]) -> Estimate:
    """What direct simulation adds to an evidence computed from the tables."""
    return sum((Estimate(*check.correction) for check in checks), Estimate(0, 0))


def subject_evidence(alone: Located, table: Table) -> tuple[Estimate, Array]:
    """One subject's log evidence under the fixed prior, by importance sampling.

    Also, for each value, the share of that prior's variance which the subject's data remove.
    """
    layout, rng = table.cells[0].layout, generator("alone", table.cells[0].subject, table.seed)
    modes = alone.modes
    for final in (False, True):
        proposal = modes.defensive()
        latent = proposal.sample(_IMPORTANCE_DRAWS // (1 if final else 2), rng)
        log_weights = table.log_likelihood(layout.to_bounds(latent))[0]
        log_weights += alone.prior.log_density(latent) - proposal.log_density(latent)
        weights = softmax(log_weights)
        drawn = latent[rng.choice(len(latent), 1024, p=weights)]
        if not final and 1 / (weights @ weights) > 300:
            modes = Mixture.fit(drawn)
    estimate = Estimate(
        float(logsumexp(log_weights) - np.log(len(weights))),
        float(np.sqrt(max(weights @ weights - 1 / len(weights), 0))),
    )
    check = check_table(table, layout.to_bounds(drawn[:POINTS]), ("alone", table.seed), 0.25, 1)
    return estimate + correction([check]), 1 - drawn.var(0) / alone.prior.covariances[0].diagonal()
