from dataclasses import replace

import numpy as np
import pytest

import observerzoo as oz
from observerzoo.inference.checking import POINTS, check_table
from observerzoo.likelihood import direct
from observerzoo.likelihood.cells import split
from observerzoo.likelihood.placement import FINE, SURVEY
from observerzoo.likelihood.table import Table
from observerzoo.models.layout import Layout
from observerzoo.models.parameter_table import typical_values


def tabulate(trials, observer):
    """One subject's table, fine around typical values, and points from there."""
    layout, rng = Layout.of(observer, trials), np.random.default_rng(0)
    spread = np.array([free_value.parameter.subject_sd / 4 for free_value in layout.free_values])
    points = typical_values(layout) + spread * rng.standard_normal((256, len(spread)))
    points += (
        0.2
        * rng.standard_normal((256, 1))
        * ["precision" in s.parameter.name for s in layout.free_values]
    )
    coarse = Table.coarse(split(layout, trials)["1"], seed=0)
    return coarse.cover(points, SURVEY).cover(points[:8], FINE), points


@pytest.fixture(scope="module")
def pilot():
    return oz.simulate("VP4", subjects=1, trials=60, rho=[0, 1])


@pytest.mark.parametrize(
    "observer",
    [
        oz.observer("VP9", as_published=True),
        oz.observer("EP1", as_published=True),
        oz.observer("EP4", as_published=True).variant(lapse="shared", decision_noise="shared"),
        oz.observer("EP4", as_published=True).variant(assumed_correlation="0/a", prior_present=0.5),
        oz.observer("EP2", as_published=True).variant(mean_precision="0.1/a", prior_present=0.5),
    ],
    ids=["three axes", "one axis", "read out", "absent axes", "a cell without axes"],
)
def test_table_is_right_and_its_gradient_matches_finite_differences(pilot, observer):
    table, points = tabulate(pilot, observer)
    exact = [direct.log_likelihood(table.cells, point, 0.05, 0)[0] for point in points[:3]]
    assert table.log_likelihood(points[:3])[0] == pytest.approx(exact, abs=0.3)
    # These points lie inside patches, outside them, and where one fades into another.
    steps = 1e-7 * np.eye(points.shape[1])
    for point, gradient in zip(points[:60], table.log_likelihood(points)[1], strict=False):
        rise = table.log_likelihood(point + steps)[0] - table.log_likelihood(point - steps)[0]
        assert gradient == pytest.approx(rise / 2e-7, rel=1e-3, abs=1e-3)


def test_a_table_grows_to_hold_new_points_and_is_otherwise_unchanged(pilot):
    table, points = tabulate(pilot, oz.observer("EP4", as_published=True))
    assert table.cover(points, SURVEY) is table
    far = points - [3, 0, 0, 0]
    assert table.uncovered(far, SURVEY).all()
    assert not table.cover(far, SURVEY).uncovered(far, SURVEY).any()


def test_the_check_measures_an_error_that_is_put_there(pilot):
    table, points = tabulate(pilot, oz.observer("EP4", as_published=True))
    table, points = table.cover(points, FINE), points[:POINTS]
    assert check_table(table, points, 0).error < 0.1
    stretched = [
        (*own[:-1], replace(own[-1], coefficients=own[-1].coefficients * np.float32([1, 2])))
        for own in table.patches
    ]
    wrong = replace(table, patches=tuple(stretched))
    added = wrong.log_likelihood(points)[0] - table.log_likelihood(points)[0]
    check = check_table(wrong, points, 0)
    assert added.std() > 0.5
    assert check.error == pytest.approx(added.std(), rel=0.3)
    assert check.residuals.mean() == pytest.approx(-added.mean(), abs=0.15)


def test_direct_simulation_states_its_error_honestly(pilot):
    table, points = tabulate(pilot, oz.observer("VP9", as_published=True))
    values, errors = np.array(
        [direct.log_likelihood(table.cells, points[0], 0.1, i) for i in range(30)]
    ).T
    assert errors.max() <= 0.1
    assert values.std(ddof=1) == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.4)
