"""The field's studies: their files, their stored fits, and the pages made from them."""

from dataclasses import replace
from pathlib import Path

import pytest

import observerzoo as oz
from observerzoo.reports.field.gallery import gallery_text
from observerzoo.reports.field.studies import STUDIES, at_stored


@pytest.mark.filterwarnings("ignore:.*would not allow")
@pytest.mark.parametrize(
    ("study", "part", "model", "nats"),
    [
        ("circular_search", "localisation", "circular_search_noisy", 1),
        ("change", "orientation", "change_IP", 0.05),
        ("estimation", "experiment-3", "estimation_VP_swap", 0.1),
        ("confidence", "task-B", "confidence_quadratic", 0.01),
        ("causal", "all-tasks", "causal_matching", 1),
        ("unity", "unity", "unity_fixed", 0.001),
    ],
)
def test_the_stored_parameters_give_the_stored_likelihood(data_folder, study, part, model, nats):
    study, model = STUDIES[study], oz.observer(model)
    study = replace(study, parts={part: {**study.parts[part], "subject": 1}})
    trials = study.trials(data_folder, part, model)
    maxima, parameters = STUDIES[study.name].stored(data_folder, part)
    expected = maxima.set_index(["model", "subject"])["stored"][model.name, "1"]
    assert at_stored(trials, model, parameters, 8192)["1"] == pytest.approx(expected, abs=nats)


def test_the_gallery_is_what_the_families_files_give():
    docs = Path(__file__).parents[2] / "docs"
    assert (docs / "gallery.md").read_text(encoding="utf-8").strip() == gallery_text().strip()
    assert {path.stem for path in (docs / "gallery").iterdir()} == set(STUDIES)
