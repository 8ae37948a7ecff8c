"""The dissertation's data: fetching them from a local server, and reading the real file."""

import hashlib
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from observerzoo.data import download, fetch_dissertation_data, read_trials, summarise
from observerzoo.errors import InputError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The path of the file that the download's address now leads to."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(download, "URL", f"http://127.0.0.1:{server.server_port}/file.csv")
    monkeypatch.setattr(download, "SHA256", hashlib.sha256(b"right").hexdigest())
    monkeypatch.setenv("OBSERVERZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OBSERVERZOO_DATA", raising=False)
    yield tmp_path / "file.csv"
    server.shutdown()
    server.server_close()


def test_a_download_is_checked_and_then_cached(served):
    with pytest.raises(InputError, match=r"Save http.*OBSERVERZOO_DATA"):
        fetch_dissertation_data()
    served.write_bytes(b"wrong")
    with pytest.raises(InputError, match="differs from the published file"):
        fetch_dissertation_data()
    served.write_bytes(b"right")
    fetch_dissertation_data()
    served.unlink()
    assert fetch_dissertation_data().read_bytes() == b"right"


def test_a_folder_stands_in_for_the_download(served, monkeypatch):
    monkeypatch.setenv("OBSERVERZOO_DATA", str(served.parent))
    with pytest.raises(InputError, match="there is no"):
        fetch_dissertation_data()
    path = served.with_name(download.FILE_NAME)
    path.write_bytes(b"right")
    assert fetch_dissertation_data() == path


@pytest.mark.skipif(
    not os.environ.get("OBSERVERZOO_DATA"),
    reason="OBSERVERZOO_DATA does not name the folder that holds the dissertation's data",
)
def test_the_real_file():
    path = fetch_dissertation_data()
    trials = read_trials(path, sigma_s=15)
    assert trials.subjects == [str(number) for number in range(1, 12)]
    assert trials.conditions == ["0", "0.333", "0.667", "1"]
    assert trials.stimuli[0].tolist() == [0, 22.95712626, -2.293797325, 1.213477151]
    summary = summarise(trials)
    assert set(summary["trials"]) == {900}
    assert summary["proportion_correct"].mean() == pytest.approx(trials.table["correct"].mean())
    with pytest.raises(InputError, match="SD of 15"):
        read_trials(path, sigma_s=12)
