"""The experiment as a web site: the same files, whether they are served or exported."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from observerzoo.data.messages import listing
from observerzoo.errors import InputError
from observerzoo.experiment import displays
from observerzoo.experiment.export import RESPONSES
from observerzoo.experiment.jspsych import jspsych_files
from observerzoo.experiment.schedule import GABOR_SD
from observerzoo.experiment.schedule_files import ANSWER, Schedule, read_schedules
from observerzoo.files import protected, replacing

DISTANCES_CM = (25, 200)
_SETTINGS = "observerzoo-settings.js"


def command_line(*arguments: str | Path) -> str:
    """A command of ours, quoted for this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["observerzoo", *map(str, arguments)])


class Site(Mapping[str, bytes]):
    """The contents of each file, by its address. A schedule's is made when it is asked for."""

    def __init__(
        self, folder: Path, *, served: bool, jspsych: Path | None, distance_cm: float | None
    ) -> None:
        if distance_cm is not None and not DISTANCES_CM[0] <= distance_cm <= DISTANCES_CM[1]:
            raise InputError("--distance must be from {} to {} cm.".format(*DISTANCES_CM))
        self.schedules = read_schedules(folder)
        self._scripts = {f"schedules/{schedule.key}.js": schedule for schedule in self.schedules}
        page = files(__package__).joinpath("page").iterdir()
        self._files = {f.name: f.read_bytes() for f in page if not f.name.endswith(".d.ts")}
        self._files |= jspsych_files(jspsych)
        self._files[_SETTINGS] = _settings(self.schedules, served, distance_cm)
        if served:
            self._files["jatos.js"] = b""  # The page asks for it, and only JATOS has one.

    def __getitem__(self, address: str) -> bytes:
        if address in self._files:
            return self._files[address]
        table = self._scripts[address].table
        # What a download holds must stay text in a spreadsheet, as in any table that we write.
        rows = protected(table).to_json(orient="split", index=False, double_precision=15)
        return f"var SCHEDULE = {rows};\n".encode()

    def __iter__(self) -> Iterator[str]:
        return iter([*self._files, *self._scripts])

    def __len__(self) -> int:
        return len(self._files) + len(self._scripts)


def fit_command(schedule: Schedule, served: bool) -> str:
    """The command that fits a first model to what was saved, by the server or as a download."""
    several = "n_targets" in schedule.table
    folder = schedule.path.absolute().parent if served else Path()
    data = folder / RESPONSES if served else schedule.path.name
    model = "targets_EP" if several else "EP1"
    return command_line("fit", data, "--model", model, "--out", folder / "results")


def export_site(site: Site, folder: Path) -> None:
    """Write the site into a folder, replacing an earlier export but no other file."""
    if not (folder / _SETTINGS).exists() and (taken := [n for n in site if (folder / n).exists()]):
        raise InputError(f"{folder} already has {listing(taken, 3)}. Export to another folder.")
    try:
        # The settings go first, as they mark the folder as ours if this is cut short.
        for address in sorted(site, key=lambda address: address != _SETTINGS):
            with replacing(folder / address, durable=False) as scratch:
                scratch.write_bytes(site[address])
    except OSError as error:
        raise InputError(f"Cannot write to {folder} ({error}). Choose another folder.") from error


def _settings(schedules: Sequence[Schedule], served: bool, distance_cm: float | None) -> bytes:
    """What the page knows before a subject is chosen; `Settings` in page/globals.d.ts."""
    settings = {
        "served": served,
        "distanceCm": distance_cm,
        "distancesCm": DISTANCES_CM,
        "answerColumns": ANSWER,
        "gabor": {"sd": GABOR_SD, "cycles": displays.CYCLES_PER_DEGREE, "reach": displays.REACH},
        "grey": displays.GREY,
        "subjects": [
            {"label": s.subject, "key": s.key, "file": s.path.name, "fit": fit_command(s, served)}
            for s in schedules
        ],
    }
    return f"var SETTINGS = {json.dumps(settings, indent=1)};\n".encode()
