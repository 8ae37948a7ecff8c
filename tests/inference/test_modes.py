"""Finding a subject's modes, and giving each its weight."""

import numpy as np
import pytest

import observerzoo as oz
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.population import Population
from observerzoo.inference.subject.rivals import find_rivals, with_rivals, with_strays
from observerzoo.inference.subject.scouts import Scouts

BULK = Mixture.normal(np.zeros(3), np.eye(3))
FAR = Mixture.normal(np.array([7.0, -3, 0]), np.diag([0.3, 0.05, 0.2]) ** 2)


def test_scouts_learn_the_shape_of_a_thin_ridge():
    rng, ridge = np.random.default_rng(0), np.array([[1, 0.999], [0.999, 1]])
    target = Mixture.normal(np.array([3.0, 3]), ridge).log_density
    scouts = Scouts.among(rng.normal(0, 3, (400, 2)))
    for _ in range(6):
        scouts = scouts.moved(target, rng)
    assert (scouts.places @ [1, -1]).std() == pytest.approx(0.002**0.5, rel=0.3)
    assert np.median(np.linalg.cond(scouts.surroundings.covariances)) > 100


def test_a_population_jumps_to_a_peak_in_proportion_to_its_mass():
    rng, target = np.random.default_rng(0), BULK.joined(FAR, 0.3).log_density
    latent = BULK.sample(2000, rng)
    population = Population(latent, target(latent), {})
    for _ in range(8):
        population = population.offered(FAR, target, rng)
    assert (population.latent[:, 0] > 5).mean() == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("mass", [1e-3, 1e-300])
def test_a_peak_that_no_draw_shows_becomes_a_mode_only_if_it_is_there(mass):
    rng, target = np.random.default_rng(0), BULK.joined(FAR, mass).log_density
    draws = BULK.sample(512, rng)
    modes = with_rivals(BULK, find_rivals(target, draws, FAR, rng), target, draws)
    assert (len(modes.weights) > 1) == (mass == 1e-3)
    assert modes.means[1:, 0] == pytest.approx(7, abs=1.2)


def test_where_a_sampler_lingered_becomes_a_mode():
    rng, target = np.random.default_rng(0), BULK.joined(FAR, 0.01).log_density
    assert with_strays(BULK, BULK.sample(3000, rng), target, rng) is BULK
    modes = with_strays(BULK, BULK.joined(FAR, 0.05).sample(3000, rng), target, rng)
    assert modes.means[1:] == pytest.approx(FAR.means, abs=0.1)


def test_the_narrow_best_mode_of_a_real_subject_is_found(data_folder):
    """Its maximum was found independently. A broad mode lies 55 nats lower."""
    path = data_folder / "Bhardwaj_et_al_2016_data.csv"
    trials = oz.read_trials(path, sigma_s=15, where={"subject": 9})
    fit = oz.fit(trials, "EP9", as_published=True, method="mle", progress=False)
    assert fit.table["log_likelihood"].item() == pytest.approx(-2371.4, abs=1.5)
