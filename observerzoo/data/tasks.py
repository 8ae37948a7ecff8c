"""The tasks that a trials table can be about.

Every named task has two responses. `response` is 1 for the one named here, and `target_present` is
1 where that response is correct.
"""

from dataclasses import dataclass

from observerzoo.data.messages import listing, option
from observerzoo.errors import InputError


@dataclass(frozen=True)
class Task:
    """`stimulus` names the columns that describe a trial, unless it is a display of items."""

    name: str
    title: str
    answer: str
    stimulus: tuple[str, ...] = ()

    @property
    def has_displays(self) -> bool:
        return not self.stimulus and self != OWN


_PHOTONS = ("low_mean", "high_mean", "base_rate", "target_present")
TASKS = {
    task.name: task
    for task in (
        Task("search", "target detection", "present"),
        Task("mean_orientation", "mean-orientation discrimination", "positive"),
        Task("photon_yes_no", "yes/no photon counting", "high", _PHOTONS),
        Task("photon_two_alternative", "two-alternative photon counting", "first", _PHOTONS),
        Task("frequency_of_seeing", "frequency of seeing", "seen", ("intensity",)),
        Task("signal_detection", "signal detection", "yes", ("target_present",)),
    )
}
OWN = Task("own", "a task that its model describes", "1")
"""Of trials that were read for a model's `Needs`."""
MAX_SET_SIZE = 32
MAX_PHOTONS = 10_000
"""The largest mean count in a photon-counting task."""


def find_task(name: str) -> Task:
    if (key := name.replace("-", "_")) not in TASKS:
        raise InputError(f"{option('task', name)} is unknown. Use one of {listing(TASKS)}.")
    return TASKS[key]
