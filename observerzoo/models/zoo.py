"""The named observers. The 20 of Bhardwaj (2013), Table 4.1, are a product of three factors."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from observerzoo.errors import InputError
from observerzoo.models import field, photons, signal_detection
from observerzoo.models.observer import Description, Observer
from observerzoo.models.rules import correlated, mean_orientation, search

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
FAMILIES: dict[str, list[Observer]] = {
    "Search among correlated distractors": list(DISSERTATION.values()),
    "Search with correlated noise, or for several targets": correlated.OBSERVERS,
    "Mean orientation": mean_orientation.OBSERVERS,
    "Photon counting": photons.OBSERVERS,
    "Signal detection": signal_detection.OBSERVERS,
} | {family.TITLE: family.OBSERVERS for family in field.FAMILIES}
ZOO = {one.name: one for family in FAMILIES.values() for one in family}
RULES: dict[str, Description] = {
    rule.name: rule
    for rule in (search.optimal, search.largest_ratio, search.spread_belief, search.threshold)
} | {one.rule.name: one.rule for one in ZOO.values()}


def observer(model: str | Observer, *, as_published: bool = False) -> Observer:
    """A model of the zoo.

    Parameters
    ----------
    model
        Its name, in any case, or an observer.
    as_published
        Give it as its paper has it. The dissertation's models then have a lapse of 0.001, no
        effect of set size, and a lower ceiling on precision. Settings that you chose are kept.

    Examples
    --------
    >>> observer("VP9", as_published=True).settings["lapse"]
    0.001
    """
    known = {name.casefold(): one for name, one in ZOO.items()}
    found = model if isinstance(model, Observer) else known.get(str(model).casefold())
    if found is None:
        raise InputError(
            f"There is no model {model!r}. For one of your own, give its file with --script. "
            f"The zoo has {', '.join(ZOO)}."
        )
    if not as_published:
        return found
    # A name of the zoo must mean the paper's model, even if a default was spelled out.
    return replace(ZOO[found.name] if found == ZOO.get(found.name) else found, as_published=True)


def observers(
    models: str | Observer | Iterable[str | Observer], *, as_published: bool = False
) -> list[Observer]:
    """Distinct observers for one or several names, where "all" is the dissertation's 20."""
    found: dict[str, Observer] = {}
    for model in [models] if isinstance(models, str | Observer) else models:
        for named in DISSERTATION if model == "all" else [model]:
            one = observer(named, as_published=as_published)
            if found.setdefault(one.name.casefold(), one) != one:
                raise InputError(f"Two different models are named {one.name}. Rename one.")
    return list(found.values())
