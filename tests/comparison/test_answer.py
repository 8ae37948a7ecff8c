"""The verdict says what holds across people, and rests on no doubtful number."""

import shutil
from io import BytesIO, TextIOWrapper

import numpy as np
import pytest
from edited import FORMAT_1, changed, with_group

import observerzoo as oz
from observerzoo.cli import main
from observerzoo.comparison.answer import answer

SUBJECTS = [str(i + 1) for i in range(8)]
ALIKE = [4, 5, 6, 5, 4, 6, 5, 5]
SPLIT = [45, 20, 3, 2, -4, -9, -8, -9]


@pytest.fixture(scope="module")
def made():
    """Fits of eight subjects, in which each gains as told in evidence and LOO."""
    saved = [oz.load(FORMAT_1 / f"search/{name}.nc") for name in ("EP2", "EP-nearest")]

    def make(which, gains=0, trusted=True, **record):
        gains = np.broadcast_to(gains, 8).astype(float)

        def change(group):
            if "subject" in group.dims:
                group = group.isel(subject=np.arange(8) % 2).assign_coords(subject=SUBJECTS)
            elif "subject" in group:
                group = group.assign(subject=("trial", np.repeat(SUBJECTS, 12)))
            if "elpd" in group:
                elpd = np.repeat(gains / 12, 12) - 9
                group = group.assign(elpd=("trial", elpd), pareto_k=0 * group["pareto_k"])
            if "log_evidence" in group:
                group["log_evidence"] = "subject", gains - 100
                group["evidence_trusted"] = "subject", np.broadcast_to(trusted, 8)
            return group

        known = {"log_evidence": gains.sum(), "log_evidence_se": 0.5**1.5}
        return changed(saved[which], change, **known | record)

    return make


def test_the_same_bayes_factor_holds_across_people_only_if_they_agree(made):
    alike, split = (oz.compare(made(0, gains), made(1)) for gains in (ALIKE, SPLIT))
    for comparison in (alike, split):
        assert "log Bayes factor of 40.0 ± 0.50 nats" in answer(comparison)[0]
        assert " ".join(repr(comparison).split()).startswith(answer(comparison)[0])
    assert answer(alike)[0].startswith("EP2 is the best of the 2 models, and that holds across")
    assert "very strong" in answer(alike)[0]
    assert "The criteria agree on EP2." in answer(alike)
    text = " ".join(answer(split))
    assert text.startswith("No model is shown to be the best across people")
    assert "4 of 8 subjects favour it over EP-nearest" in text
    assert f"40.0 ± {8**0.5 * np.std(SPLIT, ddof=1):.1f} nats" in text
    assert not any(words in text for words in ("strong", "agree", "holds across"))


def test_the_lead_must_hold_over_every_rival(made):
    far = made(1, -2 * np.array(SPLIT), name="far")
    verdict = answer(oz.compare(made(0, ALIKE), made(1), far))[0]
    assert "EP2 ranks first, but is not clearly ahead of far." in verdict


@pytest.mark.parametrize(
    ("gap", "words"),
    [
        (0.5, "EP2 and EP-nearest tie"),
        (2, "not clearly ahead"),
        (2.5, "2.5 ± 0.50 nats (12 to 1), which is positive"),
        (4, "(55 to 1), which is strong"),
    ],
)
def test_the_verdict_follows_the_bayes_factor(made, gap, words):
    assert words in answer(oz.compare(made(0, ALIKE, log_evidence=gap), made(1)))[0]


def test_hierarchies_are_judged_by_their_bayes_factor(made):
    own = made(0, log_evidence=9, name="mine", own_variables=["mean_precision_mu"])
    verdict = answer(oz.compare(made(0), own))[0]
    assert verdict.startswith("mine is the best")
    assert "subjects favour" not in verdict


def test_a_users_model_without_an_evidence_is_trusted_and_compared_by_loo(made):
    unknown = {"log_evidence": np.nan, "log_evidence_se": np.nan}
    own = made(0, ALIKE, name="mine", own_variables=[], **unknown)
    assert (own.trusted, made(0, **unknown).trusted) == (True, False)
    comparison = oz.compare(own, made(1))
    assert answer(comparison)[0].startswith("mine is the best of the 2 models, and that holds")
    assert "By LOO, 8 of 8" in repr(comparison)
    assert comparison.bayes_factors.empty


def test_disagreement_is_told_and_an_untrusted_fit_never_wins(made):
    best = made(0, ALIKE)
    inflated = made(1, log_evidence=99)
    assert "EP-nearest by evidence; EP2 by LOO" in " ".join(answer(oz.compare(best, inflated)))
    failed = changed(best, diagnostics=best.diagnostics | {"converged": False, "r_hat": 1.3})
    assert "cannot be ranked" in answer(oz.compare(failed, made(1)))[0]


def test_a_doubtful_evidence_enters_nothing(made):
    trusted = np.arange(8) > 0
    first, second = (
        oz.compare(made(0, ALIKE), made(1, [wrong, *[0] * 7], trusted, log_evidence=0))
        for wrong in (-63, 63)
    )
    assert first.group_selection.equals(second.group_selection)
    assert first.factor_selection.equals(second.factor_selection)
    assert first.group_selection["frequency"][0] == pytest.approx(8 / 9, abs=0.005)
    assert "7 of 7 subjects" in answer(second)[0]
    assert "1 under EP-nearest" in second.notes[0]
    assert list(second.ranking["subject_evidence"].isna()) == [False, True]
    assert "1" not in made(0, trusted=trusted).poorly_determined
    assert "1" in made(0).poorly_determined
    assert oz.compare(made(0), made(1, trusted=False)).group_selection.empty


def test_an_evidence_above_the_maximum_is_doubtful():
    fit, maximum = (oz.load(FORMAT_1 / f"search/{name}.nc") for name in ("EP2", "mle/EP2"))
    high = maximum.table["log_likelihood"].to_numpy() + np.array([-3, 1])
    above = with_group(fit, "subjects", lambda g: g.assign(log_evidence=("subject", high)))
    assert list(oz.compare(above, maximum).subjects["subject_evidence"].isna()) == [False, True]


def test_a_terminal_without_greek_letters_gets_the_comparison(tmp_path, monkeypatch):
    folder = shutil.copytree(FORMAT_1 / "search", tmp_path / "fits")
    monkeypatch.setattr("sys.argv", ["observerzoo", "compare", str(folder)])
    monkeypatch.setattr("sys.stdout", terminal := TextIOWrapper(BytesIO(), "cp1252"))
    with pytest.raises(SystemExit, match="0"):
        main()
    assert "dLOO" in terminal.buffer.getvalue().decode("cp1252")
    assert (folder / "comparison/ranking.csv").exists()
