"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("reports/**/*.md")]
EXAMPLES = {
    page.name: "\n".join(blocks)
    for page in PAGES
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}


LONG = ("getting-started.md", "tutorial-own-data.md", "reports.md")


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=[pytest.mark.long] * (page in LONG)) for page in EXAMPLES]
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "data", "data")
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(sys, "argv", ["example.py"])
    Path("example.py").write_text(EXAMPLES[page], encoding="utf-8")
    assert runpy.run_path("example.py", run_name="__main__")["__name__"] == "__main__"


def test_the_readmes_example_is_the_tutorials():
    first = re.search(r"^```py\n(.*?)^```", PAGES[0].read_text("utf-8"), re.S | re.M)[1]
    assert EXAMPLES["tutorial-own-observer.md"].startswith(first)


def test_links_lead_to_files():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [(p.name, target) for p, target in links if not (p.parent / target).exists()] == []
