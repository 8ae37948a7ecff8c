"""`random` has the distributions of NumPy's Generator, and the kernel's functions are SciPy's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from observerzoo.compiler import compile_function, concentration, log_i0, quantiles, sobol

LEVELS = np.array([1e-4, 0.01, 0.2, 0.5, 0.9, 1 - 1e-4])
DRAWS = {
    "normal": (lambda random, a: random.normal(1, a), lambda a: stats.norm(1, a)),
    "uniform": (lambda random, a: random.uniform(-a, 2), lambda a: stats.uniform(-a, 2 + a)),
    "lognormal": (lambda random, a: random.lognormal(0, a / 20), lambda a: stats.lognorm(a / 20)),
    "exponential": (lambda random, a: random.exponential(a), lambda a: stats.expon(0, a)),
    "gamma": (lambda random, a: random.gamma(a, 2), lambda a: stats.gamma(a, 0, 2)),
    "vonmises": (lambda random, a: random.vonmises(0, a), stats.vonmises),
    "poisson": (lambda random, a: random.poisson(a), stats.poisson),
    "integers": (lambda random, a: random.integers(-2, 5), lambda a: stats.randint(-2, 5)),
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_draw_has_its_distribution_far_into_the_tails(name):
    draw, distribution = DRAWS[name]
    a = np.array([0.4, 3.3, 57.0])
    limits = np.array([distribution(x).ppf(LEVELS) for x in a])
    below = np.array([distribution(x).cdf(row) for x, row in zip(a, limits, strict=True)])
    parameters = {"a": a, "limits": limits}
    program = compile_function(
        lambda random, trial, a, limits: draw(random, a) <= limits, {"trial": [0]}, parameters
    )
    estimate = program.mean(parameters, 1 << 24, name)[:, 0]
    assert program.method == "float32"
    assert (abs(estimate - below) <= 0.002 * np.minimum(below, 1 - below) + 4e-6).all()


@given(st.floats(-9, 17), st.floats(-4, 4))
@settings(max_examples=60)
def test_a_quantile_is_right_at_any_parameter(log_parameter, z):
    a, tail = np.exp(log_parameter), special.ndtr(-abs(z))
    x = quantiles.gamma_quantile(a, z)
    if x > 1e-15 * a:
        reached = (special.gammainc if z < 0 else special.gammaincc)(a, x)
        assert reached == pytest.approx(tail, rel=0.005)
    angle = quantiles.von_mises_quantile(a, z)
    assert stats.vonmises.cdf(-abs(angle), a) == pytest.approx(tail, rel=0.02)
    count = quantiles.poisson_quantile(a, z)
    low, high = special.ndtri(stats.poisson.cdf([count - 1, count], a))
    assert low - 0.002 <= z <= high + 0.002


def several(random, n, scale):
    sizes = random.gamma([1.0, 2.0], scale, size=(3, 2))
    order = random.permutation(3)
    angle = random.vonmises([3, -1], sizes[0])
    return (
        *(sizes.mean(0), order == 0, random.permutation([5, 1, 0])[order[0]], np.sin(angle)),
        *(abs(angle) <= np.pi, random.poisson(sizes[1]), random.integers(n, size=2)),
        *(random.standard_normal((1, 2)).max(), [1, 4, 9][random.integers(1, 2, endpoint=True)]),
    )


def test_draws_broadcast_and_combine_as_on_a_real_generator():
    rng = np.random.default_rng(0)
    real = np.array([np.hstack(several(rng, 4, 1.5)) for _ in range(4000)])
    program = compile_function(several, {"n": [4] * 4000}, {"scale": [1.5]})
    error = 4 * real.std(0) / np.sqrt(len(real)) + 1e-6
    assert program.method == "float32"
    assert (abs(program.take([0]).mean({"scale": 1.5}, 1 << 15, 0) - real.mean(0)) < error).all()
    (sample,) = program.sample({"scale": 1.5}, rng)
    assert (abs(sample.mean(0) - real.mean(0)) < 1.5 * error).all()
    np.testing.assert_allclose(sample.std(0), real.std(0), rtol=0.12)


def test_every_chunk_and_the_whole_set_are_evenly_spread():
    within, across = sobol.sobol_set(5)
    points = within.T ^ across[:, None]
    assert (
        np.arange(sobol.CHUNK)[:, None] == np.sort(points // (2**32 // sobol.CHUNK), axis=1).T
    ).all()
    assert (np.sort(points.reshape(-1, 5) >> 16, axis=0) == np.arange(1 << 16)[:, None]).all()


POSITIVE = np.geomspace(1e-6, 1e6, 500)
UNIT = special.expit(np.linspace(-14, 14, 500))
WIDE, NEAR = np.sinh(np.linspace(-5, 5, 500)), np.linspace(-12, 12, 500)
FUNCTIONS = {
    **dict.fromkeys((np.exp, np.expm1, np.sinh, np.cosh, np.tanh, np.arctan), WIDE),
    **dict.fromkeys((special.expit, special.log_expit, special.log_ndtr, special.i0e), WIDE),
    **dict.fromkeys((np.log, np.log1p, np.sqrt, special.i1e, concentration), POSITIVE),
    **dict.fromkeys((np.arcsin, np.arccos, np.arctanh, special.ndtri), UNIT),
    special.ndtr: NEAR,
    special.erfc: NEAR / 2,
    special.erfcx: WIDE[WIDE > -6],
    np.tan: NEAR / 8,
}
NEAR_ZERO = {np.sin: NEAR, np.cos: NEAR, special.erf: NEAR, special.gammaln: POSITIVE, log_i0: WIDE}
"""These are right to so many decimals, and not digits."""


@pytest.mark.parametrize("function", FUNCTIONS | NEAR_ZERO, ids=lambda f: f.__name__)
def test_the_kernels_functions_are_right_to_five_digits(function):
    x = (FUNCTIONS | NEAR_ZERO)[function].astype(np.float32).astype(float)
    program = compile_function(
        lambda random, x: (function(x), random.random()), {"x": x}, {}, verify=False
    )
    slack = 3e-6 if function in NEAR_ZERO else 1e-36
    np.testing.assert_allclose(program.mean({}, 128, 0)[0, :, 0], function(x), 1e-5, slack)


def test_limits_are_those_of_numpy():
    def limits(random, x):
        return np.exp(-1 / x), np.log(x), special.ndtr(np.log(x)), x**x, random.random()

    x = np.array([0, 1e-3, 1])
    outputs = compile_function(limits, {"x": x}, {}).mean({}, 128, 0)[0]
    with np.errstate(divide="ignore"):
        expected = np.column_stack(limits(np.random.default_rng(), x)[:4])
    np.testing.assert_allclose(outputs[:, :4], expected, rtol=1e-5)


@given(st.floats(-25, 25))
def test_a_concentration_has_its_precision(log_precision):
    kappa = concentration(np.exp(log_precision))
    reached = kappa * special.i1e(kappa) / special.i0e(kappa)
    assert reached == pytest.approx(np.exp(log_precision), rel=2e-6)
