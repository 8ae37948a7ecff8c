"""jsPsych, which is not shipped: pinned by its hashes, and fetched once or read from a folder."""

import hashlib
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import filelock

from observerzoo.errors import InputError
from observerzoo.files import cache_folder

CDN = "https://unpkg.com"  # The one that jsPsych's own manual loads it from.
VERSIONS = {"jspsych": "8.3.0", "@jspsych/plugin-virtual-chinrest": "3.1.0"}


@dataclass(frozen=True)
class File:
    """A file of a release. `address` is where the page looks for it."""

    address: str
    package: str
    path: str
    sha256: str

    def read(self, folder: Path) -> bytes | None:
        """Its contents, if npm or an export has put exactly these in the folder."""
        installed = Path(self.package, self.path)
        for place in (
            folder / "node_modules" / installed,
            folder / installed,
            folder / self.address,
        ):
            contents = place.read_bytes() if place.is_file() else b""
            if hashlib.sha256(contents).hexdigest() == self.sha256:
                return contents
        return None


FILES = (
    File(
        "lib/jspsych.js",
        "jspsych",
        "dist/index.browser.min.js",
        "b58c69e607f2ddbd282f2daec43d882cac18d9e3efdad816215b818d1406d6ce",
    ),
    File(
        "lib/jspsych.css",
        "jspsych",
        "css/jspsych.css",
        "c12a72534d1676abd0e6a78c5040a78deae5798ee646284290d3be465291a3a4",
    ),
    File(
        "lib/virtual-chinrest.js",
        "@jspsych/plugin-virtual-chinrest",
        "dist/index.browser.min.js",
        "e3e19f85f2851ed5d8c7c36955ffe9a2d14115d1e1a2df99850dad453a174356",
    ),
)
_RELEASES = [f"{package}@{version}" for package, version in VERSIONS.items()]
_BY_HAND = (
    f"On any computer, run `npm install {' '.join(_RELEASES)}` in a folder, or export an "
    "experiment to one. Name that folder with --jspsych."
)


def jspsych_files(folder: Path | None = None) -> dict[str, bytes]:
    """The library's files by their addresses, from a folder or else from a cached download."""
    if folder is None:
        folder = cache_folder() / "jspsych"
        with filelock.FileLock(folder / ".lock"):
            if not all(file.read(folder) for file in FILES):
                _download(folder)
    files = {}
    for file in FILES:
        if (contents := file.read(folder)) is None:
            raise InputError(
                f"{folder} does not hold {file.path} of {file.package} {VERSIONS[file.package]} "
                f"as it was released. {_BY_HAND}"
            )
        files[file.address] = contents
    return files


def _download(folder: Path) -> None:
    """Through npm where it is installed, since it knows an institute's mirrors and proxies."""
    import pooch

    try:
        if npm := shutil.which("npm"):
            # npm would take a damaged copy for an installed one.
            shutil.rmtree(folder / "node_modules", ignore_errors=True)
            options = ["--prefix", ".", "--no-save", "--ignore-scripts", "--no-audit"]
            command = [npm, "install", *options, *_RELEASES]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        else:
            for file in FILES:
                url = f"{CDN}/{file.package}@{VERSIONS[file.package]}/{file.path}"
                place = folder / file.address
                pooch.retrieve(url, file.sha256, place.name, place.parent)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        causes = {
            ValueError: "it differs from the release",
            subprocess.CalledProcessError: "in npm",
        }
        cause = causes.get(type(error), type(error).__name__)
        raise InputError(f"The download of jsPsych failed ({cause}). {_BY_HAND}") from error
