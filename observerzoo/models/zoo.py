"""The named observers. The 20 of Bhardwaj (2013), Table 4.1, are a product of three factors."""

from collections.abc import Iterable
from itertools import product

from observerzoo.errors import InputError
from observerzoo.models import correlated, mean_orientation, photons, search, signal_detection
from observerzoo.models.observer import Observer

_CORRELATIONS: tuple[float | str, ...] = ("true", 0.0, "shared", "a/b", "condition")
DISSERTATION = {
    f"{family}{number}": Observer(
        f"{family}{number}",
        precision=precision,
        settings={"mean_precision": mean_precision, "assumed_correlation": correlation},
    )
    for family, precision in (("EP", "equal"), ("VP", "gamma"))
    for number, (mean_precision, correlation) in enumerate(
        product(("shared", "condition"), _CORRELATIONS), start=1
    )
}
_FAMILIES = (correlated, mean_orientation, photons, signal_detection)
ZOO = DISSERTATION | {one.name: one for family in _FAMILIES for one in family.OBSERVERS}
RULES = {
    rule.name: rule
    for rule in (search.optimal, search.largest_ratio, search.spread_belief, search.threshold)
} | {one.rule.name: one.rule for one in ZOO.values()}


def observer(model: str | Observer) -> Observer:
    """The observer of that name, in any case; an observer is returned as it is."""
    if isinstance(model, Observer):
        return model
    for name, known in ZOO.items():
        if name.casefold() == str(model).casefold():
            return known
    raise InputError(f"There is no model {model!r}. The zoo has {', '.join(ZOO)}.")


def observers(models: str | Observer | Iterable[str | Observer]) -> list[Observer]:
    """Distinct observers for one or several names, where "all" is the dissertation's 20."""
    found: dict[str, Observer] = {}
    for model in [models] if isinstance(models, str | Observer) else models:
        for one in DISSERTATION.values() if model == "all" else [observer(model)]:
            if found.setdefault(one.name.casefold(), one) != one:
                raise InputError(f"Two different models are named {one.name}. Rename one.")
    return list(found.values())
