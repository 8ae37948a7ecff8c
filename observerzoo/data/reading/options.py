"""What the user said about a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

type Chosen = Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class Options:
    """The keywords of `read_trials`, which describes them."""

    task: str | None = None
    sigma_s: float | None = None
    rho: float | None = None
    columns: Chosen = field(default_factory=dict)
    where: Mapping[str, Sequence[object]] = field(default_factory=dict)
    missing: Sequence[object] = ()
    present: object = None
    absent: object = None
    present_column: str | None = None
    target_code: object = None
    angles: str | None = None
    target: float | None = None
    distractor_mean: float | None = None
    sheet: str | None = None
    trust: bool = False
    require_response: bool = True

    def given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]
