"""The curves of any observer, on made-up data whose simulated responses are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import observerzoo as oz
from observerzoo.models.designs import trials_for
from observerzoo.models.layout import Layout
from observerzoo.models.records import to_record
from observerzoo.reports import figures
from observerzoo.reports.curves import psychometric_curves
from observerzoo.reports.curves.general import general_curves
from observerzoo.reports.curves.misses import misses
from observerzoo.reports.curves.points import FALSE_ALARMS, tabulate
from observerzoo.results.fits import MaximumLikelihood
from observerzoo.results.tree import result_tree

SIZE, DRAWS = 900, 200
WIDTH = [oz.Parameter("width", (0.1, 50), 3)]
ERROR = "response − position"
LONG = "the_reliability_of_the_visual_stimulus_on_this_trial"


def observer(responses, **more):
    @oz.simulator(responses=responses, parameters=WIDTH, **more)
    def made_up(position, level, fixed, width):
        raise NotImplementedError("A report runs no code.")

    return made_up


@pytest.fixture(scope="module")
def design():
    rng = np.random.default_rng(0)
    columns = {"position": rng.uniform(-30, 30, SIZE), "level": rng.choice([1, 2, 4], SIZE)}
    return pd.DataFrame({"subject": np.repeat(["a", "b", "c"], SIZE // 3), **columns, "fixed": 7})


def result(model, table, written, replicates, **keywords):
    trials = trials_for(model, table.assign(response=written))
    trials = replace(trials, **keywords)
    record = {"observer": to_record(model), "method": "mle", "seed": 0}
    groups = {"predictions": xr.Dataset({"response": (("draw", "trial"), replicates)})}
    return MaximumLikelihood(result_tree(Layout.of(model, trials), trials, record, groups))


def located(design, seed=0, bend=0.0):
    rng = np.random.default_rng(seed)
    every = rng.normal(design["position"], design["level"], (DRAWS + 1, SIZE))
    data = every[0] + bend * (design["position"] > 24) * (design["level"] == 1)
    return result(observer(oz.Interval(-60, 60)), design, data, every[1:])


def panel(curves, title, subject=None):
    return curves.of(subject).points.query("panel == @title")


def test_numbers_get_means_spreads_and_histograms_and_a_constant_gets_nothing(design):
    fit = located(design)
    curves, table = psychometric_curves(fit), fit.trials.table
    table = table.assign(response=table["response"] - table["position"])
    assert {line.x_label for line in curves.series} == {"position", "level", ERROR}
    for title, statistic in (("Mean", "mean"), ("SD of", "std")):
        cells = table.groupby(["level", "subject"])["response"].agg(statistic).groupby("level")
        points = panel(curves, f"{title} {ERROR} against level")
        np.testing.assert_allclose(points["observed"], cells.mean())
        np.testing.assert_allclose(points["error"], cells.sem())
    own = table.query("subject == 'b' and level == 2")["response"]
    edges = np.linspace(table["response"].min(), table["response"].max(), 22)
    found = panel(curves, f"Histogram of {ERROR}, level 2", "b")["observed"]
    np.testing.assert_allclose(found, np.histogram(own, edges)[0] / len(own), atol=1e-12)
    point = panel(curves, f"Mean {ERROR} against level", "b").iloc[1]
    band = stats.norm(0, 2 / len(own) ** 0.5).ppf([0.025, 0.975])
    assert [point["low"], point["high"]] == pytest.approx(band, abs=0.12)


def test_a_true_model_is_seldom_said_to_miss(design):
    trials, rng = located(design).trials, np.random.default_rng(1)
    series = general_curves(trials, ["position"], ["level"])
    alarms = []
    for _ in range(60):
        every = rng.normal(design["position"], design["level"], (101, SIZE))
        lapses = rng.random(every.shape) < 0.02
        every = np.where(lapses, rng.uniform(-60, 60, every.shape), every)
        alarms.append(tabulate(series, trials.with_responses(every[0]), every[1:])["missed"].any())
    assert sum(alarms) <= stats.binom(60, FALSE_ALARMS).ppf(0.99)


def test_a_planted_miss_is_pointed_out(design):
    assert "No point" in misses(psychometric_curves(located(design)))[0]
    curves = psychometric_curves(located(design, bend=-2))
    overall, worst, *_ = misses(curves)
    assert "made_up misses the data" in overall
    assert worst.startswith(f"Mean {ERROR} against position (level 1; position = 2")
    assert "rings mark misses" in figures.curves(curves).get_suptitle()


def test_angles_are_measured_from_their_stimulus_and_across_the_cut(design):
    rng, table = np.random.default_rng(0), design.assign(position=design["position"] * 3 + 90)
    errors = rng.vonmises(np.pi, 16 / design["level"], (DRAWS + 1, SIZE)) * 90 / np.pi
    angles = (table["position"].to_numpy() + errors) % 180
    curves = psychometric_curves(result(observer(oz.Circle(180)), table, angles[0], angles[1:]))
    means = panel(curves, "Mean response − position against level")
    np.testing.assert_allclose(means[["observed", "low", "high"]].abs(), 90, atol=4)
    own = errors[0][(table["subject"] == "a") & (table["level"] == 4)]
    found = panel(curves, "Circular SD of response − position against level", "a")["observed"]
    assert found.iloc[-1] == pytest.approx(stats.circstd(own, 180), rel=0.01)


@pytest.mark.parametrize(
    ("labels", "title", "lines"),
    [
        (["left", "right"], "Proportion “right”", {"all trials"}),
        (["up", "$x$", "down"], "Proportion of each response", {"“up”", "“$x$”", "“down”"}),
        ([10, 20, 50], "Mean response", {"all trials"}),
    ],
)
def test_labels_get_proportions_and_ratings_a_mean(design, labels, title, lines):
    codes = np.random.default_rng(0).integers(len(labels), size=(DRAWS + 1, SIZE))
    written = np.array(labels)[codes[0]]
    fit = result(observer(labels), design, written, codes[1:])
    assert list(fit.trials.table["response"]) == list(written)
    assert list(fit.trace["observed_data/response"]) == list(codes[0])
    points = panel(psychometric_curves(fit, against="level"), f"{title} against level", "a")
    assert set(points["series"]) == lines
    own = written[(design["subject"] == "a") & (design["level"] == 4)]
    expected = own.mean() if title == "Mean response" else np.mean(own == labels[-1])
    assert points["observed"].iloc[-1] == pytest.approx(expected)


def test_choices_among_items_are_split_by_set_size():
    @oz.simulator(responses=oz.Item("s"), columns={"odd": oz.Item("s")}, parameters=WIDTH)
    def choose(s, odd, width):
        raise NotImplementedError

    items = np.random.default_rng(0).normal(size=(SIZE, 4))
    items[::2, 1:3] = np.nan
    largest = np.nanargmax(items, 1)
    table = pd.DataFrame(items, columns=["s1", "s2", "s3", "s4"]).assign(subject="a", odd=4)
    fit = result(choose, table, largest + 1, np.zeros((DRAWS, SIZE), int))
    curves = psychometric_curves(fit)
    correct = panel(curves, "Proportion choosing odd against set size")
    assert list(correct["x"]) == [2, 4]
    np.testing.assert_allclose(correct["observed"], (largest == 3).reshape(-1, 2).mean(0))
    ranks = curves.of(None).points.query("panel.str.contains('rank.*set size 4')")
    np.testing.assert_allclose(ranks["observed"], [1, 0, 0, 0])
    np.testing.assert_allclose(ranks["predicted"], 0.25, atol=0.06)
    assert ranks["missed"].all()
    assert len(curves.of(None).points.query("panel.str.contains('rank.*set size 2')")) == 2


def test_each_task_of_a_joint_model_has_its_own_curves(design):
    parts = {"where": observer(oz.Interval(-60, 60)), "side": observer(["left", "right"])}
    table = design.assign(task=np.tile(list(parts), SIZE // 2))
    coded = np.where(table["task"] == "where", table["position"], table["position"] > 0)
    written = np.where(
        table["task"] == "where", coded.astype(str), np.where(coded, "right", "left")
    )
    fit = result(oz.joint("both", parts, by="task"), table, written, np.tile(coded, (DRAWS, 1)))
    curves = psychometric_curves(fit)
    titles = {title for _, title in curves.panels}
    assert "side: Proportion “right” against position" in titles
    assert f"where: SD of {ERROR} against level" in titles
    assert curves.goodness["rmse"].max() < 1e-6
    assert len(figures.responses(fit.trials).axes) == 2


def test_any_kept_column_can_be_named_and_no_name_is_cut(design):
    fit = located(design)
    sides = np.where(design["position"] > 0, "to the right of the fixation point", "left")
    further = replace(fit.trials, table=fit.trials.table.assign(**{LONG: sides}).iloc[::-1])
    curves = psychometric_curves(fit, against=LONG, by="level", trials=further)
    assert {line.label for line in curves.series} == {"level 1", "level 2", "level 4"}
    assert list(curves.of(None).points["trials"][:2]) == list(
        pd.crosstab(sides, design["level"])[1]
    )
    axes = figures.curves(curves).axes[0]
    assert axes.get_xlabel().replace("\n", "") == LONG
    assert axes.get_xticklabels()[1].get_text().split() == sides[sides != "left"][0].split()
    with pytest.raises(oz.InputError, match=r"no column 'age'.*'level'.*--keep age"):
        psychometric_curves(fit, by="age")
    with pytest.raises(oz.InputError, match="fixed is the same on every trial"):
        psychometric_curves(fit, against="fixed")
