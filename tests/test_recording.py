"""Rules as people write them give NumPy's answers, by the fastest method that can."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logsumexp, ndtr, softmax
from scipy.stats import norm

import observerzoo as oz
from observerzoo.likelihood.probes import Form, Probes
from observerzoo.likelihood.program import _recorded, rule_hash, verified


def declared(function):
    function.__name__ = function.__name__.strip("<>")
    return oz.rule(function)


def loop(x, precision):
    total = 0
    for i in range(len(x)):
        total += math.exp(-0.5 * precision[i] * x[i] ** 2) * math.sqrt(precision[i])
    return math.log(total / len(x) + 0.01)


def in_place(x):
    alias, head = x, x[:1]
    x -= x.mean()
    head *= 2
    return alias[0] + x[-1]


def filled(x, precision):
    local = np.zeros(len(x), dtype=float)
    for i, (value, weight) in enumerate(zip(x, precision, strict=True)):
        local[i] = value * weight
    local[local < 0] = -1
    local[np.argmin(x)] = 0.5
    return local.sum()


def branches(x, rho):
    if rho == 0.3 or x[0] > 5:
        return 1.0
    return float(x[-1]) if abs(x[0]) < 3 else -2


def scaled_by(scale):
    def helper(value):
        return math.tanh(value / scale)

    return lambda x: sum(helper(value) for value in x)


RECORDABLE = {
    "loop": loop,
    "in place": in_place,
    "filled": filled,
    "branches": branches,
    "closure": scaled_by(7),
    "array": lambda x: np.array([abs(value) for value in x]).min() - np.mean([x[0], 1]),
    "builtins": lambda x: max(v for v in x) + min(x[0], 0) + sorted(x, reverse=True)[0],
    "order": lambda x: np.sort(x)[0] + np.median(abs(x)) + np.ptp(x),
    "dot": lambda x, precision: np.dot(x, precision) + x @ np.eye(len(x)) @ x + x.dot(x.T),
    "pairs": lambda x: abs(x[:, None] - x).mean() + np.outer(x, x).sum(axis=0).max(),
    "rearranged": lambda x: np.cumsum(np.roll(x, 1))[0] + np.diff(np.append(x, 1)).sum(),
    "logsumexp": lambda x: logsumexp(-(x**2)) + scipy.special.logsumexp([x[0], 0], b=0.5),
    "logaddexp": lambda x: np.logaddexp.reduce(x) - np.logaddexp(0, x).sum(),
    "masked": lambda x: logsumexp(np.where(x > 0, x, -np.inf)),
    "special": lambda x: (softmax(x) * expit(x) + ndtr(x)).sum() + math.erf(x[0]),
    "normal": lambda x, sigma_s: (norm.logpdf(x, 0, scale=sigma_s) + norm.cdf(x)).sum(),
    "counts": lambda x: ((x > 0) + (x > 2)).sum() + np.count_nonzero(~(x > 1)) - np.any(x > 9),
    "chosen": lambda x, precision: x[np.argmax(precision)] + x[precision.argmin() - 1],
    "moments": lambda x, precision: np.average(x, weights=precision) + x.std() + x.var(),
    "circular": lambda x: np.cos(np.deg2rad((x + 90) % 180 - 90)).sum() + (x**3).clip(max=2)[0],
    "copies": lambda x: (x.copy() + np.ones_like(x) + (x > 0).astype(float)).reshape(-1, 1).sum(),
    "constant": lambda x: 1.5,
}


@pytest.mark.parametrize("size", [1, 4, 5])
@pytest.mark.parametrize("name", RECORDABLE)
def test_a_record_equals_numpy(name, size):
    probes = Probes(Form(declared(RECORDABLE[name]), size), points=32)
    answers = probes.by_record(*_recorded(probes.form))[:, :2]
    assert not probes.failures and not np.isnan(probes.answers).any()
    np.testing.assert_allclose(answers, probes.answers, rtol=1e-7, atol=1e-7)


STEPS = st.recursive(
    st.sampled_from(["x", "precision", "x[::-1]", "x * sigma_s", "x * 0 + 2"]),
    lambda inner: st.one_of(
        st.tuples(
            st.sampled_from(
                [
                    *("abs({})", "np.exp({})", "np.log({})", "np.sqrt({})", "np.sort(abs(x)) * {}"),
                    *(
                        "({}) ** 3",
                        "({}) ** -1",
                        "({}).mean() + x",
                        "({}).max() - x",
                        "np.cumsum({})",
                    ),
                ]
            ),
            inner,
        ),
        st.tuples(
            st.sampled_from(
                [
                    *("({}) + ({})", "({}) * ({})", "({}) / ({})", "np.minimum({}, {})"),
                    *("np.where({} > 1, {}, 0)", "np.logaddexp({}, {})"),
                ]
            ),
            inner,
            inner,
        ),
    ).map(lambda parts: parts[0].format(*parts[1:])),
    max_leaves=5,
)


def from_text(expression):
    return declared(eval(f"lambda x, precision, sigma_s: ({expression}).sum()", {"np": np}))


@given(STEPS, st.integers(1, 5))
@settings(max_examples=60)
def test_any_expression_is_recorded_as_numpy_computes_it(expression, size):
    probes = Probes(Form(from_text(expression), size), points=16)
    answers = probes.by_record(*_recorded(probes.form))[:, :2]
    np.testing.assert_allclose(answers, probes.answers, rtol=1e-6, atol=1e-6)


def assert_runs_as_numpy(rule, size, method=None):
    """On other displays than those that chose the method."""
    program = verified(Probes(Form(rule, size)))
    assert method in (None, program.method)
    fresh = Probes(Form(rule, size), sigma_s=11.0, points=50)
    answers = fresh.by_code(program.addresses(), program.rows)[:, :2].clip(-50, 50)
    np.testing.assert_allclose(answers, fresh.answers.clip(-50, 50), rtol=0.01, atol=1e-3)


@given(STEPS)
@settings(max_examples=6)
def test_any_expression_compiles_to_numpys_answers(expression):
    assert_runs_as_numpy(from_text(expression), 2)


def halving(x):
    size, steps = abs(x[0]), 0
    while size > 1:
        size, steps = size / 2, steps + 1
    return steps - 2


METHODS = {
    "loop": (loop, "float32"),
    "branches": (branches, "float32"),
    "special": (RECORDABLE["special"], "float32"),
    "overflow": (lambda x: np.log(np.exp((3 * x).clip(-600, 600)).sum()) / 10, "float64"),
    "log of 0": (lambda x, rho: np.log(np.maximum(x[0], 0)) / 10 + (rho == 0.3), "float64"),
    "product": (lambda x: np.log(np.prod(norm.pdf(x.clip(-15, 15)))) / 20 + 5, "float64"),
    "mask": (lambda x, rho: x[x > 0].sum() + logsumexp(x) + (rho == 0.3), "numba"),
    "while": (halving, "numba"),
    "library": (lambda x: scipy.special.i0e(x).sum() + np.polyval([1, 0], x[0]), "Python"),
}


@pytest.mark.parametrize("name", METHODS)
def test_a_rule_runs_by_the_fastest_method_that_is_right(name):
    function, method = METHODS[name]
    assert_runs_as_numpy(declared(function), 3, method)


def test_a_record_that_differs_from_its_rule_is_not_used():
    assert_runs_as_numpy(declared(lambda x: x.astype(np.int64).sum()), 2, "numba")


SCRIPT = """
WEIGHTS, options = {"far": [2.0]}, SimpleNamespace(limit=3)
def helper(x):
    return sum(abs(value) * WEIGHTS["far"][0] for value in x)
def mine(x):
    "Its description."
    return helper(x) - (options.limit if len(x) > 20 else 1)
"""


def hash_of(script):
    exec(script, scope := {"SimpleNamespace": SimpleNamespace})
    return rule_hash(oz.rule(scope["mine"]))


@pytest.mark.parametrize(
    ("old", "new"), [("2.0", "2.0000001"), ("abs", "float"), ("> 20", "> 21"), ("=3", "=4")]
)
def test_an_edit_to_a_rule_a_helper_or_a_constant_changes_its_hash(old, new):
    assert hash_of(SCRIPT.replace(old, new)) != hash_of(SCRIPT)


def test_comments_and_layout_leave_its_hash_alone():
    assert hash_of(f"# A comment\n\n{SCRIPT.replace('Its', 'A')}") == hash_of(SCRIPT)
