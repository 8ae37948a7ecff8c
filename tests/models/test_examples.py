"""The examples in the docstrings of the names that describe and run observers."""

import doctest

import pytest

import observerzoo as oz

NAMES = [
    *("Normal", "Observer", "Parameter", "Plot", "VonMises", "check_rule", "check_simulator"),
    *("concentration", "factorial", "joint", "log_i0", "log_likelihood", "observer"),
    *("performance", "predict", "rule", "simulate", "simulator"),
]


@pytest.mark.parametrize("name", NAMES)
def test_a_docstrings_example_gives_what_it_shows(name):
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(getattr(oz, name)):
        runner.run(example)
    assert runner.tries and not runner.failures
