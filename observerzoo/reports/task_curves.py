"""Which psychometric curves each task has."""

from collections.abc import Callable

from observerzoo.data.trials import Trials
from observerzoo.reports.search_curves import search_curves
from observerzoo.reports.series import Series

CURVES: dict[str, Callable[[Trials], list[Series]]] = {"search": search_curves}
"""By `rule.task`. A task that is not here gets `series.by_condition`."""
