"""Parameters by a column, and arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import observerzoo as oz


@given(st.lists(st.floats(-6, 6), min_size=1, max_size=9), st.sampled_from([(-20, 30), (0.1, 50)]))
def test_any_free_values_make_an_increasing_array_within_the_bounds(values, bounds):
    parameter = oz.Parameter("edges", bounds, 1, size=len(values), ordered=True)
    free = np.array(values)
    free[parameter.middle] /= 3
    natural = parameter.from_free(free)
    assert (np.diff([bounds[0], *natural, bounds[1]]) > -1e-12).all()
    assert parameter.from_free(parameter.to_free(natural)) == pytest.approx(natural, abs=1e-6)
    assert parameter.to_free(parameter.from_free(free / 3)) == pytest.approx(free / 3, abs=1e-6)
