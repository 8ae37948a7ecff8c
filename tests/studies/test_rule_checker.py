"""What `check_rule` finds, and what a fit does with a broken rule."""

import math

import numpy as np
import pytest

import observerzoo as oz
from observerzoo.errors import InputError
from observerzoo.models.rules import search

rng = np.random.default_rng(0)


def named(function):
    function.__name__ = "mine"
    return function


REFUSED = {
    "IndexError": lambda x: x[5],
    "NameError": lambda x: missing(x),  # noqa: F821
    "shape": lambda x: x * 2,
    "None": lambda x: None,
    "True or False": lambda x: abs(x).min() < 3,
    "random": lambda x: x.sum() + rng.normal(),
}
PROBLEMS = REFUSED | {
    "NaN": lambda x: np.log(x.sum()),
    "ValueError": lambda x: math.sqrt(x[0]),
    "outside the criterion's reach": lambda x: 1000 + x.sum(),
    "same answer": lambda x: 1.0,
    "takes 'speed'": lambda x, speed: x.sum(),
}
WARNINGS = {
    "infinity": lambda x: np.log(np.maximum(x[0], 0)) / 10,
    "float64": lambda x: (x[0] / 9 + 1e9) - 1e9,
    "few of its decisions": lambda x: 100 * x.sum(),
}


@pytest.mark.parametrize("finding", PROBLEMS)
def test_a_problem_is_named(finding):
    check = oz.check_rule(named(PROBLEMS[finding]), [2])
    assert not check and finding in check.problems[0]


@pytest.mark.parametrize("finding", WARNINGS)
def test_a_warning_is_named(finding):
    check = oz.check_rule(named(WARNINGS[finding]), [2])
    assert check and finding in repr(check)


def test_a_fault_at_one_set_size_or_one_bound_is_found():
    check = oz.check_rule(named(lambda x: x[1] / 9), [1, 2])
    assert [problem[:7] for problem in check.problems] == ["(N = 1)"]
    assert check.methods == {2: "float32"}
    at_one = named(lambda x, assumed_correlation: x[0] * np.sqrt(0.999 - assumed_correlation) / 9)
    assert "assumed_correlation = 1." in oz.check_rule(at_one, [1]).problems[0]


@pytest.mark.parametrize(
    "rule", [search.optimal, search.largest_ratio, search.spread_belief, search.threshold]
)
def test_the_zoos_rules_pass(rule):
    assert repr(oz.check_rule(rule, [3])) == f"Rule {rule.name} works at full speed."


@pytest.mark.parametrize("finding", REFUSED)
def test_a_broken_rule_is_not_fitted(study, finding):
    model = oz.Observer("broken", oz.rule(named(REFUSED[finding])))
    with pytest.raises(InputError, match=finding):
        oz.fit(study, model, method="mle", progress=False)
