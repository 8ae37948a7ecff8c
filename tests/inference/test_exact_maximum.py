"""The search of a closed form, where it has plateaus and many peaks."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import observerzoo as oz
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.exact_maximum import exact_maximum
from observerzoo.inference.subject.search import search
from observerzoo.likelihood.cells import split
from observerzoo.models.layout import Layout


def cells_of(model, table):
    model = oz.observer(model)
    trials = oz.read_trials(table, needs=model.needs)
    (cells,) = split(Layout.of(model, trials), trials).values()
    return cells


def simulated_ratings(noises, boundaries, slope):
    """Of an observer whose boundaries spread with its noise, otherwise than a Bayesian's."""
    rng, level = np.random.default_rng(0), np.repeat(range(len(noises)), 1000)
    s, noise = np.resize([0, 3, 7, 14, 25], len(level)), np.take(noises, level)
    edges = boundaries + np.outer(noise**2, slope * np.arange(-2, 5))
    response = 1 + (abs(rng.normal(s, noise))[:, None] > edges).sum(1)
    response = np.where(rng.random(len(s)) < 0.03, rng.integers(1, 9, len(s)), response)
    columns = {"s": s, "noise_level": level, "response": response}
    return pd.DataFrame(columns).assign(subject=1, task="B")


def bayesian_log_likelihood(table, noises, boundaries, lapse):
    noise, s = np.take(noises, table["noise_level"])[:, None], table[["s"]].to_numpy()
    narrow, wide = noise**2 + 3**2, noise**2 + 12**2
    squares = (2 * np.r_[-99, boundaries, 1e9] + np.log(wide / narrow)) / (1 / narrow - 1 / wide)
    below = stats.foldnorm.cdf(np.sqrt(squares.clip(0)), s / noise, scale=noise)
    p = np.diff(below)[table.index, table["response"] - 1]
    return np.log(lapse / 8 + (1 - lapse) * p).sum()


def test_the_maximum_is_the_highest_of_many_peaks():
    """A single climb from the best of a tempered population ends 2 nats below this one."""
    table = simulated_ratings([6, 10, 18], [-1, 0, 3, 6, 9, 12, 26], 0.08)
    boundaries = [-0.7402, -0.7402, -0.5171, 0.2094, 1.812, 3.868, 12.23]
    known = bayesian_log_likelihood(table, [5.568, 7.76, 20.33], boundaries, 0.0981)
    *_, height = exact_maximum(cells_of("confidence_bayes", table), seed=0)
    assert height == pytest.approx(known, abs=0.1)


def test_the_population_of_a_posterior_reaches_the_highest_peak():
    """Tempering alone leaves it 90 nats below."""
    table = simulated_ratings([4, 8, 16], [1, 3, 5, 7, 9, 12, 16], 0.04)
    boundaries = [-1.042, -0.759, -0.338, 0.048, 0.68, 1.855, 3.519]
    highest = bayesian_log_likelihood(table, [4.514, 7.375, 10.88], boundaries, 0.0533)
    known = search(cells_of("confidence_bayes", table), Settings(), seed=1)
    heights = known.likelihood(known.layout.to_bounds(known.wide.latent))
    # At a quarter of its power, a normal likelihood's draws lie 2 nats down for each value.
    assert 1 < (highest - np.median(heights)) / len(known.layout.free_values) < 3


def test_the_best_whole_number_is_found_along_a_ridge():
    photons, seen = np.array([24, 37, 58, 90, 140, 220]), np.array([1, 9, 61, 190, 338, 396])
    table = pd.DataFrame(
        [
            {"subject": 1, "intensity": x, "response": int(trial < count)}
            for x, count in zip(photons, seen, strict=True)
            for trial in range(400)
        ]
    )

    def highest(threshold):
        def loss(log_efficiency):
            p = stats.poisson.sf(threshold - 1, np.exp(log_efficiency) * photons)
            return -(seen @ np.log(p) + (400 - seen) @ np.log1p(-p))

        start = np.log(threshold / 90)
        return -optimize.minimize_scalar(loss, bounds=(start - 0.5, start + 0.5)).fun

    heights = {threshold: highest(threshold) for threshold in range(1, 15)}
    *_, (whole,), height = exact_maximum(cells_of("frequency_of_seeing", table), seed=0)
    assert list(whole.values()) == [max(heights, key=heights.get)]
    assert height == pytest.approx(max(heights.values()), abs=1e-3)
