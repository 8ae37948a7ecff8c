"""Sets of models, from Python, TOML and the command line."""

import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import observerzoo as oz
from observerzoo.cli import app
from observerzoo.cli.selection import Selection
from observerzoo.errors import FitFailure, InputError


def names(models):
    return [model.name for model in models]


def run(command):
    return CliRunner().invoke(app, command.split())


def test_levels_are_crossed_and_names_say_what_differs():
    models = oz.factorial("VP9", precision=["gamma", "weibull"], assumed_correlation=["a/b", "a/1"])
    assert names(models) == [
        "VP9",
        "VP9+assumed_correlation-a_or_1",
        "VP9+weibull",
        "VP9+weibull+assumed_correlation-a_or_1",
    ]
    assert models[0] == oz.observer("VP9")
    assert (models[3].precision, models[3].settings["assumed_correlation"]) == ("weibull", "a/1")


def test_equal_combinations_appear_once():
    spellings = ["shared", "a/a", "x,x,x,x", "a,a,b,b", "p,p,q,q", 0, "0,0,0,0"]
    assert len(oz.factorial("VP1", assumed_correlation=spellings)) == 3
    assert (
        len(oz.factorial("VP1", assumed_correlation=spellings, rule=["optimal", "threshold"])) == 4
    )
    assert names(oz.factorial(["VP9", "EP9"], precision=["equal", "gamma"])) == ["EP9", "VP9"]


def test_priors_and_effects_go_only_where_their_parameter_is_free():
    extras = {"priors": {"lapse_mu": "Normal(-3, 1)"}, "effects": {"lapse": "age"}}
    fixed, free = oz.factorial("EP1", lapse=[0.001, "shared"], as_published=True, **extras)
    assert fixed == oz.observer("EP1", as_published=True)
    assert free.name == "EP1+lapse-shared+lapse-by-age+lapse_mu-Normal_-3_1"


@given(st.lists(st.text(min_size=1, max_size=150), min_size=1, max_size=4, unique_by=str.casefold))
@settings(max_examples=30)
def test_any_columns_give_distinct_safe_file_names(columns):
    found = names(oz.factorial("EP1", effects=[{"mean_precision": name} for name in columns]))
    assert len({name.casefold() for name in found}) == len(columns)
    assert all(re.fullmatch(r"\w[\w.+-]+", name) and len(name.encode()) <= 120 for name in found)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ({"laps": 0.1}, "parameter 'laps'"),
        ({"rule": "best"}, "no rule 'best'"),
        ({"precision": "normal"}, "use equal"),
        ({"lapse": 2}, "between 0 and 1"),
        ({"lapse": []}, "levels"),
        ({"assumed_correlation": (0, 0, 0, 1)}, "pattern"),
        ({"decision_noise": "1/3"}, "fraction"),
        ({"effects": {"decision_noise": "age"}}, "free parameter 'decision_noise'"),
        ({"priors": {"decision_noise_mu": "Normal(0, 1)"}}, "prior 'decision_noise_mu'"),
        ({"lapse": "shared", "name": "vp4"}, "named vp4"),
        ({"decision_noise": range(30), "mean_precision": range(1, 30)}, "870 models"),
    ],
)
def test_mistakes_are_named(factors, message):
    with pytest.raises(InputError, match=message):
        oz.factorial("VP9", **factors)


def test_two_rules_of_one_name_are_not_taken_for_one():
    def scaled(factor):
        @oz.rule
        def mine(x):
            return factor * x.sum()

        return mine

    with pytest.raises(InputError, match="Two different models"):
        oz.factorial("EP1", rule=[scaled(1), scaled(2)])


def test_toml_options_and_python_agree(tmp_path):
    path = tmp_path / "set.toml"
    path.write_text('base = "VP9"\n[[models]]\n[[models]]\nlapse = ["free", 0.02]\n')
    expected = oz.factorial("VP9", lapse=["shared", 0.02])
    assert oz.read_models(path) == Selection([str(path)]).observers() == expected
    settings = ["lapse=shared", "lapse=0.02"]
    assert Selection(["vp9"], settings=settings).observers() == expected


@pytest.mark.parametrize("text", ["base = ", "lapse = 0.1", "models = 3", "base = 3"])
def test_a_bad_toml_file_is_named(tmp_path, text):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=r"bad\.toml"):
        oz.read_models(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model = oz.observer('VP9').variant(lapse=0.1)", "named VP9"),
        ("1 / 0", "line 2: ZeroDivisionError"),
        ("pass", "defines no rule"),
    ],
)
def test_a_bad_script_is_refused(tmp_path, line, message):
    (tmp_path / "mine.py").write_text(f"import observerzoo as oz\n{line}\n")
    with pytest.raises(InputError, match=message):
        Selection(["VP9"], script=[str(tmp_path / "mine.py")]).observers()


@pytest.mark.long
def test_fit_prints_what_finished_when_another_model_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "import numpy as np, observerzoo as oz\n@oz.rule\ndef root(x): return np.sqrt(x[0])\n"
    )
    assert run("simulate --model EP1 --subjects 1 --trials 40 --rho 0 --out t.csv").exit_code == 0
    assert "gives NaN" in run("models --script mine.py --check").stdout
    assert "takes one model" in str(run("simulate --model all --out all.csv").exception)
    fit = "fit t.csv --method mle --out fits --model EP1 --script mine.py --rule optimal "
    result = run(fit + "--rule root --set lapse=0 --set lapse=0.1 --set lapse=0.2 --set lapse=0.3")
    assert isinstance(result.exception, FitFailure) and "gives NaN" in str(result.exception)
    rows = [line.split()[0] for line in result.stdout.splitlines()[1:5]]
    assert rows == [f"EP1+lapse-{lapse}" for lapse in (0, 0.1, 0.2, 0.3)]


def test_listing_models_imports_nothing_slow():
    code = (
        "import sys; from observerzoo.cli import app;"
        "app('models VP9 --set lapse=0 --set lapse=free'.split(), standalone_mode=False);"
        "assert not {'numba', 'pymc', 'scipy.stats', 'xarray'} & set(sys.modules)"
    )
    assert b"VP9+lapse-0" in subprocess.check_output([sys.executable, "-c", code])
