import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

import observerzoo as oz

# Else PyTensor compiles C for graphs that a test evaluates just once.
os.environ.setdefault("PYTENSOR_FLAGS", "cxx=")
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
def study_folder(study, tmp_path_factory, worker_id):
    """Fitted by the first of the test processes to ask, and copied by each."""
    base = tmp_path_factory.getbasetemp()
    fitted = (base if worker_id == "master" else base.parent) / "fitted"
    with FileLock(fitted.with_suffix(".lock")):
        for method in ("nuts", "mle"):
            options = {"method": method, "as_published": True, "out": fitted, "progress": False}
            oz.fit_all(study, ["VP4", "VP1", "EP4"], **options)
        return shutil.copytree(fitted, base / "study")
