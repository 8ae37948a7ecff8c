"""Random-effects model selection against published values and direct integration."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.special import softmax

from observerzoo.inference import group_selection
from observerzoo.inference.group_selection import select


def test_ten_subjects_with_five_nats_each():
    first = select(pd.DataFrame({"a": [5.0] * 10, "b": 0.0})).loc["a"]
    assert first["exceedance"] == pytest.approx(0.99947, abs=5e-6)
    assert first["omnibus_risk"] == pytest.approx(0.01128, abs=5e-6)
    assert first["protected_exceedance"] == pytest.approx(0.99384, abs=5e-6)
    assert first["mcse"] == 0


@pytest.mark.parametrize(("subjects", "models"), [(6, 3), (11, 20)])
def test_agrees_with_averaging_over_the_prior(subjects, models):
    rng = np.random.default_rng(3)
    evidence = rng.normal(size=(subjects, models)) + np.linspace(2, 0, models) - 2000
    frequencies = rng.dirichlet(np.ones(models), 400_000)
    likelihood = (frequencies @ softmax(evidence, axis=1).T * models).prod(1)
    weights = likelihood / likelihood.sum()
    mean = weights @ frequencies
    found = select(pd.DataFrame(evidence))
    assert found["frequency"].to_numpy() == pytest.approx(mean, abs=0.002)
    spread = np.sqrt(weights @ frequencies**2 - mean**2)
    assert found["frequency_sd"].to_numpy() == pytest.approx(spread, abs=0.002)
    exceedance = np.bincount(frequencies.argmax(1), weights)
    assert found["exceedance"].to_numpy() == pytest.approx(exceedance, abs=0.008)
    assert found["omnibus_risk"][0] == pytest.approx(1 / (1 + likelihood.mean()), abs=0.003)


def test_thinning_stays_within_its_stated_error(monkeypatch):
    evidence = pd.DataFrame(np.random.default_rng(4).normal(size=(24, 4)))
    exact = select(evidence)
    monkeypatch.setattr(group_selection, "_MOST_COUNTS", 200)
    thinned = select(evidence)
    assert (exact["mcse"] == 0).all()
    assert thinned["mcse"].between(1e-5, 0.03).all()
    assert (thinned - exact).drop(columns="mcse").abs().max(axis=None) < 4 * thinned["mcse"].max()


@settings(max_examples=25)
@given(arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-3000, 0)))
def test_the_order_of_subjects_and_models_does_not_matter(evidence):
    table = pd.DataFrame(evidence)
    found, flipped = select(table), select(table.iloc[::-1, ::-1])
    assert found.to_numpy() == pytest.approx(flipped.to_numpy()[::-1], abs=1e-7)
    shares = found[["frequency", "exceedance", "protected_exceedance"]]
    assert shares.sum().to_numpy() == pytest.approx(1)
