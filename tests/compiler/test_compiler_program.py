"""A program's means, draws, expressions and messages."""

import inspect
import math
import random as builtin_random
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
from expressions import every_output
from scipy import special, stats
from scipy.special import ndtr

from observerzoo.compiler import (
    FunctionError,
    SlowFunctionWarning,
    UndefinedError,
    compile_function,
    concentration,
    log_i0,
)

pytestmark = pytest.mark.filterwarnings("error::observerzoo.compiler.SlowFunctionWarning")

RNG = np.random.default_rng(0)
LENGTHS = RNG.choice([1, 2, 4], 90)
COLUMNS = {
    "s": np.where(np.arange(4) < LENGTHS[:, None], RNG.normal(0, 1, (90, 4)), np.nan),
    "level": RNG.integers(3, size=90),
}
POINT = {"sigma": [0.5, 1.0, 2.0], "criterion": 1.0}
EXAMPLES = {name: [value] for name, value in POINT.items()}


def all_below(random, s, level, sigma, criterion):
    return random.normal(s, sigma[level]).max() < criterion


def exactly(random, s, level, sigma, criterion):
    return ndtr((criterion - s) / sigma[level]).prod()


def unrecordable(random, s, level, sigma, criterion):
    return np.percentile(random.normal(s, sigma[level]), 100) < criterion


def truth(criterion=1.0):
    sd = np.array(POINT["sigma"])[COLUMNS["level"], None]
    return np.nanprod(ndtr((criterion - COLUMNS["s"]) / sd), axis=1)


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if text in line)


@pytest.fixture(scope="module")
def program():
    return compile_function(all_below, COLUMNS, EXAMPLES)


@pytest.mark.parametrize("criterion", [1.0, -1.5])
def test_means_are_unbiased_and_points_independent(program, criterion):
    points, p = POINT | {"criterion": np.full(3000, criterion)}, truth(criterion)
    draws = 128 * RNG.integers(1, 4, 90)
    means = program.mean(points, draws, "stream")[..., 0]
    binomial = np.sqrt(p * (1 - p) / draws / 3000)
    assert (abs(means.mean(0) - p) < 4 * binomial + 1 / 3000 / draws).all()
    assert (means.var(0) / 3000).sum() < 0.5 * (binomial**2).sum()
    assert abs(np.corrcoef(means[1:].sum(1), means[:-1].sum(1))[0, 1]) < 0.06


def test_each_trial_gets_its_own_number_of_draws(program):
    draws = np.where(np.arange(90) % 2, 128, 128 * 601)
    means = program.mean(POINT, draws, 0)[0, :, 0]
    np.testing.assert_allclose(means * draws, np.rint(means * draws), atol=1e-6)
    assert abs(means - truth())[::2].max() < 0.002 < abs(means - truth())[1::2].max()


def test_common_draws_move_smoothly(program):
    points = POINT | {"criterion": np.linspace(1, 1.1, 20)}
    assert (np.diff(program.mean(points, 128, 0, common=1000), axis=0) >= 0).all()
    assert (np.diff(program.mean(points, 128, 0), axis=0) < 0).any()


def test_a_stream_repeats_across_threads_and_pickles(program):
    copy = cloudpickle.loads(cloudpickle.dumps(program))
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda p: p.mean(POINT, 4096, ("a", 1)), [program, copy] * 3))
    assert all(np.array_equal(result, results[0]) for result in results)
    assert not np.array_equal(program.mean(POINT, 4096, ("a", 2)), results[0])
    assert copy.key == program.key


def test_the_key_follows_the_steps_and_the_columns(program):
    def reworded(random, s, level, sigma, criterion):
        np.exp(sigma)
        return np.max(random.normal(loc=s, scale=sigma[level])) < criterion

    assert compile_function(reworded, COLUMNS, EXAMPLES).key == program.key
    assert compile_function(exactly, COLUMNS, EXAMPLES).key != program.key
    assert program.take(np.arange(90)[::-1]).key != program.key


def test_some_trials_can_be_taken(program):
    rows = [80, 3, 3, 41]
    means = program.take(rows).mean(POINT, 1 << 14, 0)[0, :, 0]
    np.testing.assert_allclose(means, truth()[rows], atol=0.005)


def test_samples_are_independent_draws_at_each_point(program):
    sample = program.sample(POINT | {"criterion": np.repeat([1.0, 0.0], 2000)}, RNG)
    sample, p = sample.reshape(2, 2000, 90), np.array([truth(1), truth(0)])
    np.testing.assert_allclose(sample.mean(1), p, atol=0.05)
    # Shared draws would make the sum over trials vary more, or less.
    np.testing.assert_allclose(sample.sum(2).var(1), (p * (1 - p)).sum(1), rtol=0.12)


def test_the_fallback_gives_the_same_means():
    with pytest.warns(SlowFunctionWarning, match=f"line {line_of(unrecordable, 'percentile')}"):
        slow = compile_function(unrecordable, COLUMNS, EXAMPLES).take(np.arange(6))
    slow = cloudpickle.loads(cloudpickle.dumps(slow))
    assert slow.method == "python" and not slow.draws_nothing
    np.testing.assert_allclose(slow.mean(POINT, 256, 0)[0, :, 0], truth()[:6], atol=0.05)
    assert set(slow.sample(POINT, RNG).ravel()) <= {0, 1}


def test_a_function_that_the_kernel_lacks_runs_in_numpy():
    with pytest.warns(SlowFunctionWarning, match="stdtr"):
        slow = compile_function(
            lambda random, x: special.stdtr(3, random.normal(0, x)), {"x": [1, 2]}, {}
        )
    np.testing.assert_allclose(slow.mean({}, [1024, 2048], 0), 0.5, atol=0.002)


def test_a_record_that_differs_from_its_function_is_not_used():
    def typed(random, x):
        return x + isinstance(x, np.floating)

    with pytest.warns(SlowFunctionWarning, match="its own answers"):
        assert compile_function(typed, {"x": [2.0]}, {}).mean({}, 128, 0).item() == 3


def test_a_function_beyond_float32_gets_float64():
    def product(random, s, sigma):
        return np.prod(stats.norm.pdf(random.normal(s, 1), 0, sigma)) > 1e-100

    program = compile_function(product, {"s": [[8.0] * 5]}, {"sigma": [1, 9]})
    assert program.method == "float64"
    expected = stats.ncx2.cdf(2 * np.log(1e100) - 5 * np.log(2 * np.pi), 5, 5 * 64)
    assert program.mean({"sigma": 1}, 4096, 0).item() == pytest.approx(expected, abs=0.002)


def test_an_overflow_beyond_the_examples_is_run_again():
    def share(random, x, gain):
        weights = np.exp(gain * random.normal([x, 0], 0.01))
        return weights[0] / weights.sum()

    program = compile_function(share, {"x": [1]}, {"gain": [1]})
    assert program.method == "float32"
    means = program.mean({"gain": [1, 200]}, 128, 0).ravel()
    np.testing.assert_allclose(means, special.expit([1, 200]), atol=1e-3)


def test_columns_may_choose_the_steps_and_be_missing_elsewhere():
    def tasks(random, task, s, other):
        if task == 1:
            return {0: 5, 1: 7}[s] + random.normal()
        return random.normal(other, 1, size=int(task)).sum()

    columns = {"task": [1, 3, 1, 2], "s": [0, np.nan, 1, np.nan], "other": [np.nan, 2, np.nan, 2]}
    means = compile_function(tasks, columns, {}).mean({}, 1024, 0).ravel()
    np.testing.assert_allclose(means, [5, 6, 7, 4], atol=0.02)


def test_fewer_outputs_are_padded_with_zeros():
    program = compile_function(
        lambda random, s: random.normal(s).argmax() == np.arange(len(s)), {"s": COLUMNS["s"]}, {}
    )
    means = program.mean({}, 128, 0)[0]
    assert (means.sum(1) == 1).all() and not means[np.isnan(COLUMNS["s"])].any()


def test_von_mises_search_agrees_with_a_real_generator():
    def search(random, s, mean):
        kappa = concentration(random.gamma(mean / 8, 8, np.shape(s)))
        local = kappa * np.cos(random.vonmises(s, kappa)) - log_i0(kappa)
        return special.logsumexp(local, axis=-1) > np.log(4)

    s = RNG.uniform(-2, 2, (5, 4))
    means = compile_function(search, {"s": s}, {"mean": [6]}).mean({"mean": 6}, 1 << 15, 0)
    real = search(RNG, np.broadcast_to(s, (40_000, 5, 4)), 6).mean(0)
    np.testing.assert_allclose(means.ravel(), real, atol=0.01)


def test_a_sum_over_a_grid_is_a_loop():
    from observerzoo.compiler.loops import rolled

    def posterior_mean(random, s, width):
        grid = np.linspace(-12, 12, 401)
        belief = special.softmax(-((random.normal(s) - grid) ** 2 + (grid / width) ** 2) / 2)
        return belief @ grid

    program = compile_function(posterior_mean, {"s": [1.0, -2.0]}, {"width": [1, 2]})
    assert len(rolled(program.parts[0].graph).steps) < 150
    means = program.mean({"width": [1, 2]}, 1024, 0)[..., 0]
    np.testing.assert_allclose(means, np.outer([0.5, 0.8], [1, -2]), atol=0.003)


def compiled(inputs, outputs):
    import pytensor

    return pytensor.function(inputs, outputs, pytensor.compile.Mode("py", None))


def test_a_function_that_draws_nothing_is_exact():
    import pytensor.tensor as pt

    program = compile_function(exactly, COLUMNS, EXAMPLES)
    assert program.draws_nothing and program.has_expression
    criteria = np.array([[1.0], [-4.0]]) + np.zeros(90)
    expected = np.array([truth(1), truth(-4)])[..., None]
    np.testing.assert_allclose(program.evaluate(POINT | {"criterion": criteria}), expected)
    np.testing.assert_allclose(program.mean(POINT | {"criterion": [1, -4]}, 128, 0), expected)
    for declared, given in ((pt.dmatrix(), criteria), (pt.dcol(), criteria[:, :1])):
        expression = every_output(program, POINT | {"criterion": declared})
        np.testing.assert_allclose(compiled([declared], expression)(given), expected)


def test_an_expression_keeps_its_tails_and_gradients():
    import pytensor.tensor as pt

    def rating(random, s, response, sigma, squares):
        edges = np.concatenate([[-np.inf], np.sqrt(np.clip(squares, 0, None)), [np.inf]])
        return np.diff(ndtr((edges - s) / sigma))[response]

    columns = {"s": [-12, -12, 15, 0.5], "response": [2, 3, 0, 1]}
    program = compile_function(rating, columns, {"sigma": [1], "squares": [[0, 1, 4]]})
    x, at = pt.dvector(), np.array([1.0, -1, 1, 4])
    log_p = pt.log(every_output(program, {"sigma": x[0], "squares": x[1:]}))
    run = compiled([x], [log_p, pt.grad(log_p.sum(), x)])
    expected = [ndtr(-13) - ndtr(-14), ndtr(-14), ndtr(-15), ndtr(0.5) - ndtr(-0.5)]
    np.testing.assert_allclose(run(at)[0].ravel(), np.log(expected))
    slopes = [(run(at + h)[0] - run(at - h)[0]).sum() / 2e-6 for h in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(run(at)[1], slopes, rtol=1e-5)


def test_a_function_that_pytensor_lacks_has_no_expression():
    program = compile_function(lambda random, x, a: special.stdtr(a, x), {"x": [0]}, {"a": [3]})
    assert program.draws_nothing and not program.has_expression
    assert program.mean({"a": 3}, 128, 0).item() == 0.5


def test_arguments_without_effect_are_named():
    def careless(random, s, level, sigma, criterion):
        random.normal(criterion)
        return random.normal(s, sigma[0]).sum()

    assert compile_function(careless, COLUMNS, EXAMPLES).unused == {"level", "criterion"}


def rooted(random, s, floor):
    x = random.normal(s, 0.1)
    root = np.sqrt(x - floor)
    return np.argmax([root, 1]) == 0


def rooted_in_python(random, s, floor):
    x = np.percentile([random.normal(s, 0.1)], 50)
    root = math.sqrt(x - floor)
    return root > 1


@pytest.mark.filterwarnings("ignore::observerzoo.compiler.SlowFunctionWarning")
@pytest.mark.parametrize("function", [rooted, rooted_in_python])
def test_nan_is_reported_with_its_point_trial_and_line(function):
    program = compile_function(function, {"s": [9, 3, 9]}, {"floor": [0]})
    with pytest.raises(UndefinedError, match="floor = 3") as caught:
        program.mean({"floor": [0, 0, 3]}, 128, 0)
    error = cloudpickle.loads(cloudpickle.dumps(caught.value))
    assert (error.point, error.trial, error.filename) == (2, 1, __file__)
    assert error.line == line_of(function, "sqrt")
    with pytest.raises(UndefinedError):
        program.sample({"floor": 5}, RNG)


def test_nan_on_a_path_not_taken_is_no_fault():
    def guarded(random, s):
        x = random.normal(s)
        return np.log(x) > 0 if x > 0 else np.where(x < 0, 0, np.sqrt(x))

    means = compile_function(guarded, {"s": [0]}, {}).mean({}, 4096, 0)
    assert means.item() == pytest.approx(ndtr(-1), abs=1e-3)


@pytest.mark.parametrize(
    ("function", "columns", "message"),
    [
        (lambda random, s: random.normal(s) > 0, [1, np.nan], "the column s, which is missing"),
        (lambda random, s: random.normal(0, s), [1, -1], "s = -1"),
        (lambda random, s: random.normal(size=2)[s], [1, 2], "s = 2"),
    ],
)
def test_what_numpy_would_refuse_is_undefined(function, columns, message):
    with pytest.raises(UndefinedError, match=message):
        compile_function(function, {"s": columns}, {}).mean({}, 128, 0)


OWN = np.random.default_rng(1)
MISTAKES = {
    "global": (lambda random, s: s + np.random.normal(), "its own"),  # noqa: NPY002
    "module": (lambda random, s: s + builtin_random.gauss(0, 1), "its own"),
    "generator": (lambda random, s: s + OWN.normal(), "its own"),
    "new generator": (lambda random, s: np.random.default_rng().normal(s), "its own"),
    "scipy": (lambda random, s: stats.norm.rvs(s), "its own"),
    "state": (lambda random, s: stats.norm(s).rvs(), "different answers"),
    "unknown": (lambda random, s: random.weibull(s), "has no weibull"),
    "raises": (lambda random, s: s + missing, "NameError"),  # noqa: F821
    "nothing": (lambda random, s: None, "returns None"),
    "text": (lambda random, s: "left" if s > 0 else "right", "returns '"),
    "too many": (lambda random, s: random.normal(size=2000).sum(), "1,024"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_told_at_its_line(name):
    function, message = MISTAKES[name]
    with pytest.raises(FunctionError, match=f"mine, at .*{message}") as caught:
        compile_function(function, {"s": np.linspace(-1, 1, 50)}, {}, name="mine")
    assert (caught.value.filename, caught.value.line) == (
        __file__,
        function.__code__.co_firstlineno,
    )
