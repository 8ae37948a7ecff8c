"""A simulator's mistakes are explained at the line that makes them, marked here with `# !`."""

import inspect

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import observerzoo as oz
from observerzoo.cli import app

SIGMA, BIAS = oz.Parameter("sigma", (0.2, 40), 4), oz.Parameter("bias", (-10, 10), 0)
TABLE = pd.DataFrame({"subject": 1, "s": np.linspace(-9, 9, 12), "response": 1})


def missing_column(random, tilt, sigma):  # !
    return random.normal(tilt, sigma) > 0


def out_of_range(random, s, sigma):
    if random.normal(s, sigma) > 0:
        return 2  # !
    return 1


def a_probability(s, sigma):
    return 1 / (1 + np.exp(-s / sigma))  # !


def a_label(random, s, sigma):
    return "yes" if random.normal(s, sigma) > 0 else "no"  # !


def unnormalised(s, sigma):
    return np.exp(-np.array([s, -s]) / 50 / sigma)  # !


def global_numbers(s, sigma):
    x = np.random.normal(s, sigma)  # !  # noqa: NPY002
    return x > 0


def undefined(random, s, sigma):
    spread = np.sqrt(sigma - 1)  # !
    return random.normal(s, spread) > 0


def raising(random, s, sigma):
    x = random.normal(s, sigma)
    return x > typo  # !  # noqa: F821


def idle(random, s, sigma, bias):  # !
    x = random.normal(s, sigma) + bias
    return x > bias


def a_draw(random, s, sigma):
    return random.normal(s, sigma)  # !


def heavy(s, sigma):
    return oz.Normal([s, 0], sigma, weights=[1, 1])  # !


def declared(function):
    responses = oz.Interval(-99, 99) if function in (a_draw, heavy) else [0, 1]
    return oz.simulator(responses=responses, parameters=[SIGMA, BIAS][: 1 + (function is idle)])(
        function
    )


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return f"test_simulator_mistakes.py line {first + ['# !' in x for x in lines].index(True)}"


MISTAKES = {
    missing_column: "needs a column 'tilt'",
    out_of_range: "returns 2, which is outside the range",
    a_probability: "[1 - p, p]",
    a_label: "position from 0 to 1",
    unnormalised: "not 1",
    global_numbers: "random",
    raising: "NameError",
    a_draw: "Return oz.Normal(mean, sd)",
    heavy: "weights sum to 2",
    undefined: "NaN",
    idle: "bias has no effect",
}


@pytest.mark.parametrize("function", MISTAKES)
def test_the_checker_names_the_mistake_and_its_line(function):
    (problem,) = oz.check_simulator(declared(function), TABLE).problems
    assert MISTAKES[function] in problem and marked_line(function) in problem


@pytest.mark.parametrize("function", list(MISTAKES)[:-1])
def test_no_likelihood_comes_of_a_mistake(function):
    with pytest.raises(oz.InputError, match=marked_line(function)):
        oz.log_likelihood(TABLE, declared(function), pd.DataFrame({"sigma": [0.5]}))


def test_a_parameter_that_is_never_used_is_named_without_being_asked():
    def unused(random, s, sigma):  # !
        return random.normal(s, 3) > 0

    with pytest.warns(UserWarning, match=f"{marked_line(unused)}: sigma has no effect"):
        oz.log_likelihood(TABLE, declared(unused), pd.DataFrame({"sigma": [1]}))


def test_a_rare_response_out_of_range_is_not_taken_for_another():
    @oz.simulator(responses=[0, 1], parameters=[SIGMA])
    def rare(random, s, sigma):
        return (random.normal(s, sigma) > 0) + 5 * (random.random() < 0.002)

    with pytest.raises(oz.InputError, match="outside the range"):
        oz.log_likelihood(TABLE, rare, pd.DataFrame({"sigma": [1]}))


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda s: 0, {"parameters": [SIGMA]}, "declares sigma"),
        (lambda s, lapse: 0, {}, "added afterwards"),
        (lambda s, response: 0, {}, "takes response"),
        (lambda s: 0, {"responses": ["yes"]}, "two or more"),
        (lambda s: 0, {"responses": oz.Interval(3, 1)}, "low < high"),
        (lambda **columns: 0, {}, "kwargs"),
    ],
)
def test_a_wrong_declaration_is_refused(function, options, message):
    with pytest.raises(oz.InputError, match=message):
        oz.simulator(**{"responses": [0, 1], "name": "mine"} | options)(function)


@pytest.mark.parametrize("name", ["signal_detection", "photon_matching", "frequency_of_seeing"])
def test_the_zoos_closed_forms_pass(name):
    check = oz.check_simulator(name)
    assert check and check.methods == {"": "exact"}


def test_the_command_checks_every_simulator_of_a_script(tmp_path):
    script, table = tmp_path / "mine.py", tmp_path / "trials.csv"
    TABLE.to_csv(table, index=False)
    script.write_text("""import observerzoo as oz
declare = oz.simulator(responses=[0, 1], parameters=[oz.Parameter("sigma", (0.2, 40), 4)])
@declare
def lacking(random, tilt, sigma):
    return random.normal(tilt, sigma) > 0
@declare
def sound(random, s, sigma):
    return random.normal(s, sigma) > 0
""")
    arguments = ["models", "--check", "--script", str(script), "--like", str(table)]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code
    assert "mine.py line 4, needs a column 'tilt'" in result.stdout
    assert "sound works at full speed" in result.stdout
