"""Evidence, LOO and the refits, against quadrature of a hierarchy with two free parameters.

The fit simulates the observer. The quadrature uses its closed form, and shares no code with it.
"""

import shutil

import numpy as np
import pytest
from edited import changed
from scipy import stats

import observerzoo as oz
from observerzoo.comparison import refits
from observerzoo.inference import sampling

LAPSE = 0.02
# On the link scales: the edges of the grid's boxes, and the priors as docs/priors.md states them.
EDGES = (np.log(3) + np.linspace(-2.5, 2.5, 61), np.linspace(-5, 5, 81))
PRIORS = ((np.log(3), 1, 0.5), (0, 1, 0.5))


@oz.simulator(
    responses=["left", "right"],
    parameters=[
        oz.Parameter("sigma", (0.02, 400), 3),
        oz.Parameter("bias", (-20, 20), 0, mean_sd=1),
    ],
    design={"s": [-6, -4, -2, -1, 0, 1, 2, 4, 6]},
)
def side(random, s, sigma, bias):
    return random.normal(s, sigma) > bias


OBSERVER = side.variant("small", lapse=LAPSE)


class Quadrature:
    def __init__(self, trials):
        log_sigma, bias = np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in EDGES), indexing="ij")
        table = trials.table
        s, sign = table["s"].to_numpy(float), np.where(table["response"] == "right", 1, -1)
        z = sign[:, None, None] * (s[:, None, None] - bias) / np.exp(log_sigma)
        self.p = LAPSE / 2 + (1 - LAPSE) * stats.norm.cdf(z)
        self.rows = [table["subject"] == subject for subject in trials.subjects]
        self.likelihoods = [self.p[rows].prod(0) / 0.5 ** rows.sum() for rows in self.rows]

    def boxes(self, width):
        """For each parameter, the mass of each box [group mean and SD, box], and the weights."""
        normal = np.linspace(-5, 5, 101)
        level, level_weights = np.polynomial.hermite_e.hermegauss(11)
        weights = np.outer(stats.norm.pdf(normal), level_weights).ravel()
        masses = []
        for edges, (centre, spread, sd) in zip(EDGES, PRIORS, strict=True):
            means = centre + width * spread * normal[:, None, None]
            sds = width * stats.gamma(2, scale=sd / 2).ppf(stats.norm.cdf(level))[:, None]
            below = stats.norm.cdf(np.r_[-np.inf, edges[1:-1], np.inf], means, sds)
            masses.append(np.diff(below).reshape(len(weights), -1))
        return *masses, np.outer(weights, weights) / weights.sum() ** 2

    def group(self, subjects, width=1):
        first, second, weights = self.boxes(width)
        for subject in subjects:
            weights = weights * (first @ self.likelihoods[subject] @ second.T)
        return first, second, weights

    def log_evidence(self, subjects=(0, 1, 2), width=1):
        count = sum(self.rows[subject].sum() for subject in subjects)
        return np.log(self.group(subjects, width)[2].sum()) + count * np.log(0.5)

    def loo(self):
        """Each trial's log probability under the posterior refitted without it."""
        elpd = np.empty(len(self.p))
        for subject, rows in enumerate(self.rows):
            first, second, weights = self.group({0, 1, 2} - {subject})
            posterior = first.T @ weights @ second * self.likelihoods[subject]
            elpd[rows] = np.log(posterior.sum() / (posterior / self.p[rows]).sum((1, 2)))
        return elpd


@pytest.fixture(scope="module")
def trials():
    return oz.simulate(OBSERVER, subjects=3, trials=90, seed=5)


@pytest.fixture(scope="module")
def exact(trials):
    return Quadrature(trials)


@pytest.fixture(scope="module")
def folder(trials, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exact")
    oz.fit(trials, OBSERVER, out=folder, progress=False)
    return folder


@pytest.fixture(scope="module")
def comparison(folder):
    both = {"leave_subject_out": True, "prior_sensitivity": True}
    return oz.compare(folder, **both, rules=[side], progress=False)


def assert_close(values, errors, expected):
    """0.01 nats allows for the quadrature's own grid."""
    assert np.all(errors < 0.15)
    assert np.all(np.abs(values - expected) < 3.5 * np.hypot(errors, 0.01))


@pytest.mark.long
def test_evidence_under_each_width_of_the_priors(comparison, exact):
    table = comparison.sensitivity
    assert list(table["width"]) == [0.5, 1, 2]
    expected = [exact.log_evidence(width=width) for width in table["width"]]
    assert_close(table["log_evidence"], table["log_evidence_se"], expected)


@pytest.mark.long
def test_loo_is_that_of_exact_refits(comparison, exact, folder):
    row, expected = comparison.ranking.iloc[0], exact.loo()
    assert_close(row["elpd_loo"], row["elpd_loo_mcse"], expected.sum())
    elpd = oz.load(folder / "small.nc").trace["loo"]["elpd"].to_numpy()
    assert np.std(elpd - expected) < 0.02


@pytest.mark.long
def test_leave_subject_out_is_a_ratio_of_exact_evidences(comparison, exact):
    expected = [exact.log_evidence() - exact.log_evidence({0, 1, 2} - {s}) for s in range(3)]
    table = comparison.subjects
    assert_close(table["elpd_loso"], table["elpd_loso_mcse"], expected)
    assert comparison.ranking["elpd_loso"][0] == pytest.approx(table["elpd_loso"].sum())


@pytest.mark.long
def test_a_refit_that_fails_gives_no_number(folder, monkeypatch):
    def never_converges(posterior, *_):
        diagnostics = fit.diagnostics
        return sampling.Sampled(posterior, np.arange(0), [], diagnostics | {"r_hat": 1.3})

    monkeypatch.setattr(refits, "sample_and_check", never_converges)
    fit = oz.load(folder / "small.nc", side)
    failed = oz.compare(fit, leave_subject_out=True, progress=False)
    assert failed.ranking["elpd_loso"].isna().all()
    assert "no leave-one-subject-out total" in " ".join(failed.notes)


@pytest.mark.long
def test_refits_are_kept_for_the_fit_that_they_belong_to(comparison, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "sample_posterior", None)
    for again in (oz.compare(folder), oz.compare(folder, leave_subject_out=True)):
        assert repr(again) == repr(comparison)
        assert again.subjects.equals(comparison.subjects)

    shutil.copytree(folder / "refits", tmp_path / "refits")
    changed(oz.load(folder / "small.nc"), analysis="another").save(tmp_path / "small.nc")
    stale = oz.compare(tmp_path)
    assert stale.sensitivity.empty
    assert stale.ranking["elpd_loso"].isna().all()
