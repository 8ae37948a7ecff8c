import os
from pathlib import Path

import pytest
from hypothesis import settings

import observerzoo as oz

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def simulation_cache(tmp_path_factory):
    """Tests leave the user's own cache alone, unless OBSERVERZOO_CACHE says where to work."""
    with pytest.MonkeyPatch.context() as patch:
        if "OBSERVERZOO_CACHE" not in os.environ:
            patch.setenv("OBSERVERZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("OBSERVERZOO_DATA"):
        pytest.skip("OBSERVERZOO_DATA does not name the folder of the real data")
    return Path(os.environ["OBSERVERZOO_DATA"])


@pytest.fixture(scope="session")
def study():
    """Three subjects with the dissertation's mean estimates under VP4."""
    return oz.simulate("VP4", subjects=3, trials=150, seed=1)


@pytest.fixture(scope="session")
def study_folder(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for method in ("nuts", "mle"):
        oz.fit_all(
            study,
            ["VP4", "VP1", "EP4"],
            method=method,
            as_published=True,
            out=folder,
            progress=False,
        )
    return folder
