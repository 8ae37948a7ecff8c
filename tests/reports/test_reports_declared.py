"""The plots that a simulator declares show what they say."""

import numpy as np
import pytest
from scipy import stats

import observerzoo as oz
from observerzoo.models import field
from observerzoo.reports.curves.declared import declared_curves
from observerzoo.reports.curves.points import tabulate


def points_of(model, trials):
    points = tabulate(declared_curves(model, trials), trials, np.tile(trials.responses, (2, 1)))
    return points[points["subject"] == "1"]


def test_a_users_plots_summarise_the_table():
    @oz.simulator(
        responses=oz.Interval(-50, 50),
        parameters=[oz.Parameter("noise", (0.1, 20), 3, by="contrast")],
        design={"s": [-4, 0, 9], "contrast": ["high", "low"]},
        plots=[
            oz.Plot("Bias", "s", lambda response, s: response - s, lines="contrast"),
            oz.Plot("Spread", "contrast", statistic="sd"),
            oz.Plot("Against a column that is absent", "rt"),
        ],
    )
    def report(s, noise):
        return oz.Normal(0.8 * s, noise)

    trials = oz.simulate(report, subjects=1, trials=120)
    table, panels = trials.table, dict(list(points_of(report, trials).groupby("panel")))
    assert list(panels) == ["Bias", "Spread"]
    bias = (table["response"] - table["s"]).groupby([table["contrast"], table["s"]]).mean()
    np.testing.assert_allclose(panels["Bias"]["observed"], bias)
    np.testing.assert_allclose(
        panels["Spread"]["observed"], table.groupby("contrast")["response"].std()
    )
    assert list(panels["Spread"]["x_name"]) == ["high", "low"]


def test_the_spread_of_angular_errors_is_circular():
    model = oz.observer("estimation_slots")
    trials = oz.simulate(model, subjects=1, trials=2000)
    points = points_of(model, trials).query("panel == 'Spread of errors'")
    expected = trials.table.groupby("set_size")["response"].agg(stats.circstd)
    np.testing.assert_allclose(points["observed"], expected, rtol=2e-3)


@pytest.mark.parametrize("family", field.FAMILIES, ids=lambda family: family.TITLE)
def test_every_plot_of_a_family_has_points(family):
    model = family.EXAMPLE
    points = points_of(model, oz.simulate(model, subjects=1, trials=200))
    declared = [plot.title for task in model.rule.tasks.values() for plot in task.plots]
    assert list(points["panel"].unique()) == declared
    assert (points.groupby("panel")["observed"].std() > 0).all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "needs an x"),
        ({"x": "s", "statistic": "median"}, "one of mean"),
        ({"x": lambda response: response}, "only y"),
    ],
)
def test_a_plot_that_cannot_be_drawn_is_refused(given, message):
    with pytest.raises(oz.InputError, match=message):
        oz.Plot("Mine", **given)
