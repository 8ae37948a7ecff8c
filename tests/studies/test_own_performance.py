"""The performance of simulators, against closed forms."""

import numpy as np
import pytest
from scipy.special import i0e, i1e, ndtr

import observerzoo as oz

SIGMA = oz.Parameter("sigma", (0.2, 40), 4)


def declared(responses, design, **options):
    return oz.simulator(responses=responses, parameters=[SIGMA], design=design, **options)


def side(random, s, sigma):
    return random.normal(s, sigma) > 0


def test_proportion_correct_has_its_stated_error():
    model = declared([0, 1], lambda r: {"s": r.normal(0, 5)}, correct=lambda s: s > 0)(side)
    sigma = np.array([1, 5, 20])
    tables = [oz.performance(model, sigma=sigma, seed=seed).table for seed in range(12)]
    exact = 1 - np.arctan(sigma / 5) / np.pi
    scores = [(t.proportion_correct - exact) / t.proportion_correct_se for t in tables]
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.6
    assert tables[0].proportion_correct_se.max() < 0.01


def test_without_a_correct_response_it_gives_psychometric_curves():
    model = declared(["left", "right"], {"s": [0]})(side)
    t = oz.performance(model, s=[-3, 1], sigma=[2, 4], lapse=0.2).table
    assert t["p_right"].to_numpy() == pytest.approx(0.1 + 0.8 * ndtr(t.s / t.sigma), abs=0.002)
    with pytest.raises(oz.InputError, match="Use s, sigma, lapse"):
        oz.performance(model, tilt=1)


def test_errors_of_numbers_and_angles():
    options = {"design": {"s": [-30, 10, 85]}, "correct": lambda s: s}

    @declared(oz.Interval(-200, 200), **options)
    def number(random, s, sigma):
        return oz.Normal(random.normal(s, sigma) + 2, 3)

    @declared(oz.Circle(180), **options)
    def angle(s, sigma):
        return oz.VonMises(s + 10, sigma)

    errors = ["mean_error", "sd_error"]
    assert oz.performance(number).table.loc[0, errors].tolist() == pytest.approx([2, 5], abs=0.03)
    spread = np.sqrt(-2 * np.log(i1e(4) / i0e(4))) * 90 / np.pi
    assert oz.performance(angle).table.loc[0, errors].tolist() == pytest.approx([10, spread], 0.01)
