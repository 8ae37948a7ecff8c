"""Functions as people write them give NumPy's answers: recorded, compiled and in PyTensor."""

import math

import numpy as np
import pytest
import scipy.special
from expressions import every_output
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, log_ndtr, log_softmax, logsumexp, ndtr, softmax
from scipy.stats import norm, vonmises

from observerzoo.compiler import compile_function, concentration, fingerprint, log_i0

pytestmark = pytest.mark.filterwarnings("error::observerzoo.compiler.SlowFunctionWarning")

GRID = np.linspace(-6, 6, 61)
UNEVEN = np.sinh(np.linspace(-2, 2, 23))
LEVELS = np.array([[0.5, 1], [2, 3], [4, 9]])


def loop(x, w):
    total = 0
    for i in range(len(x)):
        total += math.exp(-0.5 * w[i] * x[i] ** 2) * math.sqrt(w[i])
    return math.log(total / len(x) + 0.01)


def in_place(x, w):
    alias, head = x, x[:1]
    x -= x.mean()
    head *= 2
    return alias[0] + x[-1]


def filled(x, w):
    local, stored = np.zeros(len(x), dtype=float), np.zeros(len(x), bool)
    for i, (value, weight) in enumerate(zip(x, w, strict=True)):
        local[i] = value * weight
    local[local < 0] = -1
    local[np.argmin(x)] = 0.5
    stored[np.argsort(x)[:2]] = True
    return local.sum() + np.where(stored, x, 0).sum()


def branches(x, w):
    if w[0] > 1.5 or x[0] > 2:
        return 1.0
    return float(x[-1]) if abs(x[0]) < 1 else -2


def first_passage(x, w):
    total = 0
    for step in range(40):
        total = total + abs(x[0]) / 3 + 0.05
        if total > 1:
            return step
    return -1


def scaled_by(scale):
    def helper(value):
        return math.tanh(value / scale)

    return lambda x, w: sum(helper(value) for value in x)


def posterior(x, w):
    belief = softmax(-((x[:, None] - GRID) ** 2 * w[:, None]).sum(0) / 2 - abs(GRID) / w[0])
    median = np.interp(0.5, np.cumsum(belief), GRID)
    return belief @ GRID, GRID[np.argmax(belief)], median, np.trapezoid(belief, GRID)


def gaussian(x, w):
    covariance = np.diag(w) + 0.5 * np.outer(x, x)
    sign, log_determinant = np.linalg.slogdet(covariance)
    factor = np.linalg.cholesky(covariance)
    return x @ np.linalg.solve(covariance, w), sign * log_determinant, factor[-1].sum()


def pivoted(x, w):
    matrix = np.array([[0, x[0], 1], [x[-1], 0, 2], [1, w[0], 0]]) + np.eye(3)[::-1] * 9
    return np.linalg.inv(matrix).ravel(), np.linalg.det(matrix), *np.linalg.slogdet(matrix)


RECORDABLE = {
    "loop": loop,
    "in place": in_place,
    "filled": filled,
    "branches": branches,
    "first passage": first_passage,
    "closure": scaled_by(7),
    "posterior": posterior,
    "gaussian": gaussian,
    "pivoted": pivoted,
    "array": lambda x, w: np.array([abs(value) for value in x]).min() - np.mean([x[0], 1]),
    "builtins": lambda x, w: max(v for v in x) + min(x[0], 0) + sorted(x, reverse=True)[0],
    "whole": lambda x, w: (int(x[0]), x.astype(int), round(x[0]), x // 2, np.sign(x)),
    "order": lambda x, w: (np.sort(x), np.median(abs(x)), np.ptp(x), w[np.argsort(-x)]),
    "ties": lambda x, w: (np.argsort(np.rint(x / 4), kind="stable"), np.argmax(x > 0)),
    "axes": lambda x, w: (np.sort(np.outer(x, w - 1), 0), np.outer(x, w - 1).argmax(axis=1)),
    "dot": lambda x, w: np.dot(x, w) + x @ np.eye(len(x)) @ x + x.dot(x.T),
    "pairs": lambda x, w: abs(x[:, None] - x).mean() + np.outer(x, x).sum(axis=0).max(),
    "rearranged": lambda x, w: (np.cumsum(np.roll(x, 1)), np.diff(np.append(x, 1), prepend=0)),
    "logsumexp": lambda x, w: logsumexp(-(x**2)) + scipy.special.logsumexp([x[0], 0], b=0.5),
    "logaddexp": lambda x, w: np.logaddexp.reduce(x) - np.logaddexp(0, x).sum(),
    "masked": lambda x, w: (expit(logsumexp(np.where(x > 0, x, -np.inf))), x[x > 0].sum()),
    "special": lambda x, w: (softmax(x), log_softmax(x), 1 - ndtr(x), log_ndtr(9 * x)),
    "densities": lambda x, w: (norm.logpdf(x, 0, scale=w), norm.sf(x), vonmises.pdf(x, w)),
    "von Mises": lambda x, w: (log_i0(x), concentration(x**2), np.i0(x)),
    "counts": lambda x, w: ((x > 0) + (x > 2)).sum() + np.count_nonzero(~(x > 1)) - np.any(x > 3),
    "chosen": lambda x, w: x[np.argmax(w)] + x[w.argmin() - 1] + [3, 5, 7, 2][np.argmax(x)],
    "constants": lambda x, w: (LEVELS[(x > 0).sum() % 3], LEVELS[1, int(x[0] > 0)]),
    "slice": lambda x, w: x[: (x > 0).sum()].sum(),
    "search": lambda x, w: (np.searchsorted(UNEVEN, x), np.digitize(x, [-1, 0, 2])),
    "bounds": lambda x, w: np.searchsorted(np.sort(w), x[0], side="right"),
    "interp": lambda x, w: (np.interp(x, UNEVEN, UNEVEN**2), np.interp(x * 3, GRID, GRID**2, -1)),
    "knots": lambda x, w: np.interp(x, [-1, 0, 2], [w[0], 1, w[-1]]),
    "moments": lambda x, w: np.average(x, weights=w) + x.std() + x.var(),
    "circular": lambda x, w: np.arctan2(np.sin(np.deg2rad((x + 90) % 180)).sum(), np.cos(x).sum()),
    "powers": lambda x, w: (x**3, w**-1.5, w**x, 2**x, (-1.0) ** np.rint(x), (x**4).clip(max=2)),
    "copies": lambda x, w: (x.copy() + np.ones_like(x) + (x > 0).astype(float)).reshape(-1, 1),
    "constant": lambda x, w: 1.5,
}


def cases(size, count=12):
    rng = np.random.default_rng(size)
    return rng.normal(0, 2, (count, size)), rng.uniform(0.3, 2, (count, size))


def by_numpy(function, x, w):
    def flat(result):
        parts = result if isinstance(result, tuple) else [result]
        return np.concatenate([np.ravel(part) for part in parts]).astype(float)

    with np.errstate(all="ignore"):
        return np.array([flat(function(a.copy(), b.copy())) for a, b in zip(x, w, strict=True)])


def as_parameters(function, x, w):
    """Parameters cannot be seen while it is recorded, as columns can."""
    trials, examples = {"trial": np.arange(len(x))}, {"x": x, "w": w}
    return compile_function(
        lambda random, trial, x, w: function(x, w), trials, examples, verify=False
    )


def by_kernel(function, x, w):
    """A draw that is too small to matter makes it run as machine code."""

    def noisy(random, trial, x, w):
        return function(x + 1e-30 * random.random(), w)

    program = compile_function(noisy, {"trial": [0]}, {"x": x, "w": w}, verify=False)
    return program.mean({"x": x, "w": w}, 128, 0)[:, 0]


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("name", RECORDABLE)
def test_a_record_equals_numpy(name, size):
    x, w = cases(size)
    outputs = as_parameters(RECORDABLE[name], x, w).evaluate({"x": x, "w": w})
    np.testing.assert_allclose(outputs, by_numpy(RECORDABLE[name], x, w), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", RECORDABLE)
def test_machine_code_equals_numpy(name):
    x, w = cases(2)
    expected = by_numpy(RECORDABLE[name], x, w)
    np.testing.assert_allclose(by_kernel(RECORDABLE[name], x, w), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", RECORDABLE)
def test_an_expression_equals_numpy(name):
    import pytensor
    import pytensor.tensor as pt

    x, w = cases(2)
    inputs = {"x": pt.dmatrix(), "w": pt.dmatrix()}
    expression = every_output(as_parameters(RECORDABLE[name], x, w), inputs)
    mode = pytensor.compile.Mode("py", None)
    run = pytensor.function(list(inputs.values()), expression, mode, on_unused_input="ignore")
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(run(x, w), by_numpy(RECORDABLE[name], x, w), 1e-9, 1e-12)


UNARY = ["abs({})", "np.exp({})", "np.log({})", "np.sqrt({})", "np.sort(abs(x)) * {}", "({}) ** 3"]
UNARY += ["({}) ** -1", "({}).mean() + x", "({}).max() - x", "np.cumsum({})"]
UNARY += ["np.cos(({})[:, None] * GRID).mean(1)", "(({})[:, None] * GRID - GRID**2).max(1)"]
BINARY = ["({}) + ({})", "({}) * ({})", "({}) / ({})", "np.minimum({}, {})", "np.logaddexp({}, {})"]
BINARY += ["np.where({} > 1.1, {}, 0)", "1.0 * (np.log(abs({})) - 0.1 < {})"]
EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "w", "x[::-1]", "x * w[0]", "x * 0 + 2"]),
    lambda inner: st.one_of(
        st.tuples(st.sampled_from(UNARY), inner), st.tuples(st.sampled_from(BINARY), inner, inner)
    ).map(lambda parts: parts[0].format(*parts[1:])),
    max_leaves=4,
)


@given(EXPRESSIONS, st.integers(1, 3))
@settings(max_examples=40)
def test_any_expression_is_recorded_as_numpy_computes_it(text, size):
    function, (x, w) = eval(f"lambda x, w: {text}", {"np": np, "GRID": GRID}), cases(size)
    outputs = as_parameters(function, x, w).evaluate({"x": x, "w": w})
    expected = by_numpy(function, x, w)
    # NumPy hides a NaN that it compares, and a record does not.
    hidden = np.isnan(outputs) & ("<" in text or ">" in text)
    np.testing.assert_allclose(outputs[~hidden], expected[~hidden], rtol=1e-6, atol=1e-6)


@given(EXPRESSIONS.filter(lambda text: text.count("GRID") < 3))
@settings(max_examples=20)
def test_any_expression_compiles_to_its_records_answers(text):
    function, (x, w) = eval(f"lambda x, w: {text}", {"np": np, "GRID": GRID}), cases(2, 40)
    expected = as_parameters(function, x, w).evaluate({"x": x, "w": w})
    defined = (abs(expected) < 1e3).all(1)
    if defined.any():
        outputs = by_kernel(function, x[defined], w[defined])
        assert np.isclose(outputs, expected[defined], 1e-3, 1e-3).mean() > 0.9


SCRIPT = """
from types import SimpleNamespace
WEIGHTS, options = {"far": [2.0]}, SimpleNamespace(limit=3)
def helper(x):
    return sum(abs(value) * WEIGHTS["far"][0] for value in x)
def mine(x):
    "Its description."
    return helper(x) - (options.limit if len(x) > 20 else 1)
"""


def fingerprint_of(script):
    exec(script, scope := {})
    return fingerprint(scope["mine"])


@pytest.mark.parametrize(
    ("old", "new"), [("2.0", "2.0000001"), ("abs", "float"), ("> 20", "> 21"), ("=3", "=4")]
)
def test_an_edit_to_a_function_a_helper_or_a_constant_changes_its_fingerprint(old, new):
    assert fingerprint_of(SCRIPT.replace(old, new)) != fingerprint_of(SCRIPT)


def test_comments_and_layout_leave_its_fingerprint_alone():
    assert fingerprint_of(f"# A comment\n\n{SCRIPT.replace('Its', 'A')}") == fingerprint_of(SCRIPT)
