"""Getting jsPsych: once, and only as it was released."""

import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from observerzoo.errors import InputError
from observerzoo.experiment import jspsych as library


def test_the_types_are_checked_against_the_same_release():
    manifest = json.loads((Path(__file__).parents[2] / "package.json").read_text())
    assert library.VERSIONS.items() <= manifest["devDependencies"].items()


def test_a_named_folder_is_checked(jspsych, tmp_path):
    released = library.jspsych_files(jspsych)
    (tmp_path / "lib").mkdir()
    for address, contents in released.items():
        (tmp_path / address).write_bytes(contents)
    assert library.jspsych_files(tmp_path) == released
    (tmp_path / "lib/jspsych.js").write_bytes(released["lib/jspsych.js"] + b";")
    with pytest.raises(InputError, match=r"does not hold .* of jspsych 8.*npm install"):
        library.jspsych_files(tmp_path)


def test_a_download_is_checked_and_kept(jspsych, tmp_path, monkeypatch):
    released = library.jspsych_files(jspsych)
    for file in library.FILES:
        path = tmp_path / f"{file.package}@{library.VERSIONS[file.package]}" / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(released[file.address])
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as cdn:
        threading.Thread(target=cdn.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(library, "CDN", f"http://127.0.0.1:{cdn.server_port}")
        monkeypatch.setenv("OBSERVERZOO_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("PATH", "")  # A computer without npm.
        path.write_text("something else")
        with pytest.raises(InputError, match="differs from the release"):
            library.jspsych_files()
        path.write_bytes(released[file.address])
        assert library.jspsych_files() == released
        cdn.shutdown()
    assert library.jspsych_files() == released
