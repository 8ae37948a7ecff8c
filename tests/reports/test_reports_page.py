import csv
import json
import os
import re
import shutil
import subprocess
import sys
from html import escape
from io import StringIO

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import observerzoo as oz
from observerzoo.reports import figures, page

NAMES = ["$x$", "<b>x</b>", "=1+1"]


def altered(path, names=None, record=None, edit=None):
    """A saved result with other names for its subjects, a changed record, or changed groups."""
    result = oz.load(path)
    renamed = dict(zip(result.trials.subjects, names or result.trials.subjects, strict=True))

    def change(group):
        if "subject" in group.variables:
            labels = np.array([renamed[name] for name in group["subject"].to_numpy()])
            group = group.assign(subject=(group["subject"].dims, labels))
        return edit(group) if edit else group

    trace = result.trace.map_over_datasets(change)
    trace.attrs["observerzoo"] = json.dumps(result.record | (record or {}))
    return type(result)(trace)


def unconverged(path, names=None):
    diagnostics = oz.load(path).diagnostics | {"converged": False, "r_hat": 1.3}
    return altered(path, names, {"diagnostics": diagnostics})


@pytest.fixture(scope="module")
def folder(study_folder, tmp_path_factory):
    """VP4 both ways, an untrusted VP1, and EP4 with a user's rule by maximum likelihood only."""
    folder = tmp_path_factory.mktemp("page")
    own = oz.load(study_folder / "mle/EP4.nc").record["observer"]
    own["rule"] |= {"name": "mine", "built_in": False, "description": "</pre><b>x</b>"}
    for name in ("VP4.nc", "mle/VP4.nc"):
        altered(study_folder / name, NAMES).save(folder / name)
    unconverged(study_folder / "VP1.nc", NAMES).save(folder / "VP1.nc")
    altered(study_folder / "mle/EP4.nc", NAMES, {"observer": own}).save(folder / "mle/EP4.nc")
    # No main guard: worker processes must not run the script again.
    script = "import observerzoo as oz\nprint(oz.report('.', cores=2, title='<i>t</i>'))"
    (folder / "script.py").write_text(script)
    run = subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "report.html\n"), run.stderr
    assert "Warning" not in run.stderr
    return folder


def test_the_page_opens_with_the_answer_and_needs_nothing_else(folder):
    text = (folder / "report.html").read_text(encoding="utf-8")
    opening = text[text.index('id="answer"') : text.index('id="data"')]
    assert "VP4 has the best BIC" in opening
    assert "leaves out VP1" in opening
    assert "Try another seed" in opening
    assert "Every hierarchical fit converged" not in opening
    assert "1 of 2 passed every check" in text
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', text)
    )
    assert "<b>x" not in text
    assert "<i>t</i>" not in text
    for name in re.findall(r"As CSV: <code>(.*?)<", text):
        assert (folder / name).is_file()


def test_names_stay_text_in_spreadsheets(folder):
    for name in ("responses", "curves", "goodness", "posterior", "maximum_likelihood"):
        with (folder / "report" / f"{name}.csv").open(encoding="utf-8") as file:
            subjects = {row["subject"] for row in csv.DictReader(file)}
        assert subjects - {""} == {"$x$", "<b>x</b>", "'=1+1"}


def test_the_posterior_table_agrees_with_arviz(folder):
    import arviz as az

    table = pd.read_csv(folder / "report/posterior.csv")
    ours = table.query("model == 'VP4' and level == 'subject' and parameter == 'prior_present'")
    theirs = az.summary(oz.load(folder / "VP4.nc").draws, "prior_present", round_to="none")
    columns = ["mean", "r_hat", "ess_bulk"]
    np.testing.assert_allclose(ours[columns], theirs[columns].astype(float), rtol=1e-6)


PROBE = """<script>
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("load", () => {
  const model = document.getElementById("model-EP4"), wasOpen = model.open;
  document.querySelector('nav a[href="#model-EP4"]').click();
  const choice = model.querySelector("select");
  choice.selectedIndex = 2;
  choice.dispatchEvent(new Event("change"));
  const seen = {
    errors, opens: !wasOpen && model.open, bold: document.querySelectorAll("b").length,
    options: [...choice.options].map((option) => option.textContent),
    heights: [...model.querySelectorAll("svg circle")].map((dot) => dot.cy.baseVal.value),
    widths: [...document.images].map((image) => image.naturalWidth),
    fetched: performance.getEntriesByType("resource").length,
    overflows: document.documentElement.scrollWidth > innerWidth,
  };
  document.body.textContent = "SEEN" + encodeURIComponent(JSON.stringify(seen)) + "SEEN";
});
</script>"""


def test_the_page_in_a_browser(folder, tmp_path):
    from urllib.parse import unquote

    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    text = (folder / "report.html").read_text(encoding="utf-8")
    probed = tmp_path / "alone.html"
    probed.write_text(text.replace("</head>", PROBE + "</head>"), encoding="utf-8")
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
    --disable-background-networking --disable-component-update --window-size=1200,800""".split()  # noqa: SIM905
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", probed.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    seen = json.loads(unquote(re.search(r"SEEN(%7B.*?)SEEN", shown)[1]))
    assert (seen["errors"], seen["bold"], seen["fetched"]) == ([], 0, 0)
    assert seen["opens"]
    assert not seen["overflows"]
    assert seen["options"] == NAMES
    assert len(seen["widths"]) > 20
    assert min(seen["widths"]) > 400
    points = pd.read_csv(folder / "report/curves.csv")
    chosen = points[(points["model"] == "EP4") & (points["subject"] == "'=1+1")]
    np.testing.assert_allclose(seen["heights"], 156 - 150 * chosen["observed"], atol=0.5)


def test_figures_keep_names_as_text_and_leave_no_global_state(folder):
    fit, maximum = oz.load(folder / "VP4.nc"), oz.load(folder / "mle/VP4.nc")
    before, opened = dict(mpl.rcParams.copy()), plt.get_fignums()
    named = [figures.estimates(fit, maximum), figures.subject_map(oz.compare(folder))]
    named += [figures.accuracy(fit)]
    figures.energy(fit)
    assert plt.get_fignums() == opened
    assert dict(mpl.rcParams.copy()) == before
    for figure in named:
        with mpl.rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg := StringIO(), format="svg")
        assert all(f">{escape(name)}</text>" in svg.getvalue() for name in NAMES)
    with pytest.raises(oz.InputError, match="different models"):
        figures.estimates(fit, oz.load(folder / "mle/EP4.nc"))


@pytest.mark.long
def test_one_subject_of_one_model_without_targets(study, study_folder, tmp_path, monkeypatch):
    def first_subject(group):
        rows = np.flatnonzero(study.table["subject"] == study.subjects[0])
        group = group.drop_vars("target_present", errors="ignore")
        return group.isel(trial=rows, subject=[0], missing_dims="ignore")

    altered(study_folder / "mle/VP4.nc", edit=first_subject).save(tmp_path / "mle/VP4.nc")
    text = oz.report(tmp_path, figures="pdf", progress=False).read_text(encoding="utf-8")
    assert "Only VP4 was fitted" in text
    assert "nearest item" in text
    assert "No-U-Turn" not in text
    assert (tmp_path / "report/figures/VP4-curves.pdf").read_bytes().startswith(b"%PDF")
    monkeypatch.setattr(page, "MAX_BYTES", len(text.encode()) - 1000)
    smaller = oz.report(tmp_path, progress=False)
    assert smaller.stat().st_size <= page.MAX_BYTES
    assert "would take the page past" in smaller.read_text(encoding="utf-8")


def test_bad_requests_are_refused(tmp_path):
    with pytest.raises(oz.InputError, match="holds no fits"):
        oz.report(tmp_path)
    with pytest.raises(oz.InputError, match="use pdf"):
        oz.report(tmp_path, figures="doc")
    assert not list(tmp_path.iterdir())
