"""Sets of models that cross factors: rules, precision distributions, settings, priors, effects."""

import hashlib
import math
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from observerzoo.errors import InputError
from observerzoo.models import zoo
from observerzoo.models.describe import example_layout
from observerzoo.models.hierarchy import group_terms
from observerzoo.models.observer import Description, Observer
from observerzoo.models.records import is_built_in
from observerzoo.models.rule import Rule
from observerzoo.models.settings import meaning
from observerzoo.models.simulator import Simulator

MAX_MODELS = 500
_LONGEST_NAME = 120
_WHOLE = ("rule", "precision", "priors", "effects")


def factorial(
    base: str | Observer | Iterable[str | Observer],
    /,
    *,
    name: str | None = None,
    as_published: bool = False,
    **factors: Any,
) -> list[Observer]:
    """Every combination of the base models and the factors' levels, named by what was changed.

    A level that has no meaning in a combination, such as an assumed correlation under the
    threshold rule, is left out there, and equal combinations appear once.

    Parameters
    ----------
    base
        Observers or their names.
    name
        Of the model, if there is one. Otherwise it takes the base's place in the names.
    as_published
        Start from the bases as their papers have them.
    **factors
        `rule`, `precision`, `priors`, `effects` or the name of a parameter, each with one level or
        a list of them.

    Examples
    --------
    >>> [model.name for model in factorial("EP9", rule=["optimal", "threshold"])]
    ['EP9', 'EP9+threshold']
    """
    bases = zoo.observers(base, as_published=as_published)
    levels = {factor: _levels(factor, given) for factor, given in factors.items()}
    _limit(len(bases) * math.prod(map(len, levels.values())))
    if name and len(bases) > 1:
        raise InputError(f"The name {name} can stand for one base model, not {len(bases)}.")
    models, used = [], set()
    for original, *chosen in product(bases, *levels.values()):
        model, applied = _change(original, dict(zip(levels, chosen, strict=True)))
        models.append(replace(model, name=_name(name or original.name, original, model)))
        used |= applied
    _require_use(levels, used, models)
    models = distinct(models)
    return distinct([replace(models[0], name=name)]) if name and len(models) == 1 else models


def distinct(models: Iterable[Observer]) -> list[Observer]:
    """Each model once, under its shortest name. No name may mean two things."""
    kept: dict[Any, Observer] = {}
    names: dict[str, Any] = {}
    taken = {name.casefold() for name in zoo.ZOO}
    for model in models:
        identity, name = _identity(model), model.name.casefold()
        owner = zoo.observer(name, as_published=model.as_published) if name in taken else model
        if names.setdefault(name, _identity(owner)) != identity:
            raise InputError(
                f"Two different models are named {model.name} (the zoo's names are taken). "
                "Give a changed model, and each rule, a name of its own."
            )
        kept[identity] = min(kept.get(identity, model), model, key=lambda one: len(one.name))
    _limit(len(kept))
    return list(kept.values())


def read_models(
    path: str | Path, own: Iterable[Rule | Observer] = (), *, as_published: bool = False
) -> list[Observer]:
    """The models of a TOML file. Reading it runs no code.

    Parameters
    ----------
    path
        The file has the key `base` and any keywords of `factorial`, or several [[models]] that do.
    own
        Your own rules and observers, which the file may name.
    as_published
        Start from the bases as their papers have them.

    Examples
    --------
    >>> fits = oz.fit_all(trials, oz.read_models("models.toml"))  # doctest: +SKIP
    """
    try:
        content = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as TOML: {error}") from None
    tables, own = content.pop("models", [{}]), list(own)
    if not (isinstance(tables, list) and tables and all(isinstance(x, dict) for x in tables)):
        raise InputError(f"In {path}, start each set of models with the line [[models]].")
    models = []
    for table in tables:
        factors = {"as_published": as_published} | content | table
        if not (base := factors.pop("base", None)):
            raise InputError(f'In {path}, each set of models needs a line such as base = "VP9".')
        try:
            models += by_name(_listed(base), factors, own)
        except InputError as error:
            raise InputError(f"In {path}: {error}") from None
    return distinct(models)


def by_name(
    bases: Sequence[Any], factors: Mapping[str, Any], own: Sequence[Rule | Observer]
) -> list[Observer]:
    """`factorial`, where names may also be those of the user's own rules and observers."""

    def find(names: Sequence[Any], kind: type) -> list[Any]:
        known = {item.name: item for item in own if isinstance(item, kind)}
        return [known.get(name, name) if isinstance(name, str) else name for name in names]

    rules = {"rule": find(_listed(factors["rule"]), Rule)} if "rule" in factors else {}
    return factorial(find(bases, Observer), **{**factors, **rules})


def _listed(given: Any) -> list[Any]:
    plain = isinstance(given, str | Mapping) or not isinstance(given, Iterable)
    return [given] if plain else list(given)


def _levels(factor: str, given: Any) -> list[Any]:
    levels = _listed(given)
    if not levels or (factor not in _WHOLE and len(set(map(str, levels))) < len(levels)):
        raise InputError(
            f"{factor} = {given} needs levels that differ, as each makes a model. "
            'Write a pattern over conditions as text, such as "a,a,a,1".'
        )
    if factor in ("priors", "effects") and not all(isinstance(x, Mapping) for x in levels):
        example = 'lapse_mu = "Normal(-3, 1)"' if factor == "priors" else 'lapse = "group"'
        raise InputError(f"{factor} must be a table or dict, with entries such as {example}.")
    return list(map(_rule, levels)) if factor == "rule" else levels


def _rule(given: Any) -> Description:
    if isinstance(given, Rule | Simulator):
        return given
    if not (isinstance(given, str) and given in zoo.RULES):
        raise InputError(
            f"There is no rule {given!r}. The zoo has {', '.join(zoo.RULES)}. "
            "Declare your own with @observerzoo.rule, and give its file with --script."
        )
    return zoo.RULES[given]


def _limit(count: int) -> None:
    if count > MAX_MODELS:
        raise InputError(
            f"That makes {count:,} models; the limit is {MAX_MODELS}. Use fewer levels."
        )


def _change(original: Observer, chosen: Mapping[str, Any]) -> tuple[Observer, set[Any]]:
    """One combination, and which of its settings, priors and effects had a meaning in it."""
    bare = replace(original, priors={}, effects={})
    rule, precision = chosen.get("rule", bare.rule), chosen.get("precision", bare.precision)
    if not isinstance(original.rule, Rule) and isinstance(rule, Rule):
        raise InputError(f"{original.name} is a simulator, which has no decision rule to replace.")
    if not isinstance(rule, Rule) and "precision" in chosen:
        raise InputError(f"{rule.name} draws its own noise, so its precision cannot be chosen.")
    declared = replace(bare, rule=rule, precision=str(precision), settings={}).parameters
    settings = {k: v for k, v in {**original.chosen, **chosen}.items() if k in declared}
    model = replace(bare, rule=rule, precision=precision, settings=settings)
    effects = {**original.effects, **chosen.get("effects", {})}
    model = replace(model, effects={k: v for k, v in effects.items() if k in model.free and v})
    priors = {**original.priors, **chosen.get("priors", {})}
    # A base's misspelt prior stays, for the fit to refuse.
    terms = priors and [*_prior_names(model), *original.priors.keys() - _prior_names(original)]
    model = replace(model, priors={k: v for k, v in priors.items() if k in terms})
    tables = {(kind, key) for kind in ("priors", "effects") for key in getattr(model, kind)}
    return model, {*settings, *tables}


def _prior_names(model: Observer) -> list[str]:
    layout = replace(example_layout(model), set_size_varies=True)
    shifts = [f"{name}_by_{column}" for name in model.effects for column in model.effects[name]]
    return [term.name for term in group_terms(layout)] + [
        shift + ending for shift in shifts for ending in ("", "_mu", "_subject_sd")
    ]


def _require_use(levels: Mapping[str, Any], used: set[Any], models: Sequence[Observer]) -> None:
    """What applies to no model at all is a mistake."""
    for kind, keys, noun, known in (
        (None, levels.keys() - _WHOLE, "parameter", lambda model: model.parameters),
        ("effects", set().union(*levels.get("effects", ())), "free parameter", lambda m: m.free),
        ("priors", set().union(*levels.get("priors", ())), "prior", _prior_names),
    ):
        if idle := sorted(key for key in keys if ((kind, key) if kind else key) not in used):
            names = dict.fromkeys(name for model in models for name in known(model))
            raise InputError(f"No model here has the {noun} {idle[0]!r}. Use {', '.join(names)}.")


def _identity(model: Observer) -> Any:
    settings = tuple((name, meaning(setting)) for name, setting in model.settings.items())
    tables = frozenset(model.priors.items()), frozenset(model.effects.items())
    return _rule_identity(model.rule), model.precision, settings, tables, model.as_published


def _rule_identity(rule: Description) -> Any:
    """Rules are equal if they are declared alike, whatever their functions do."""
    return rule, None if is_built_in(rule) else rule.function


def _name(stem: str, original: Observer, model: Observer) -> str:
    """Such as VP9+threshold+lapse-shared. Where text cannot be kept whole, a hash stands in."""
    parts = []
    if _rule_identity(model.rule) != _rule_identity(original.rule):
        taken = model.rule.name in zoo.RULES and not is_built_in(model.rule)
        parts.append("own_" * taken + model.rule.name)
    if model.precision != original.precision:
        parts.append(model.precision)
    for key, setting in model.settings.items():
        if meaning(setting) != meaning(original.settings.get(key, model.parameters[key].default)):
            text = str(setting).removesuffix(".0")
            parts.append(f"{key}-{text.replace(',', '_').replace('/', '_or_')}")
    for key, columns in model.effects.items():
        if columns != original.effects.get(key):
            parts.append("-".join([key, "by", *columns]))
    for key, prior in model.priors.items():
        if prior != original.priors.get(key):
            parts.append(f"{key}-" + re.sub(r"[(,=]", "_", re.sub(r"[\s)]", "", prior)))
    full = "+".join([stem, *parts])
    safe = re.sub(r"[^\w.+-]", "_", full)
    # File systems count bytes, of which a letter may have four.
    if safe == full and len(full.encode()) <= _LONGEST_NAME:
        return full
    start = safe.encode()[: _LONGEST_NAME - 7].decode(errors="ignore")
    return f"{start}-{hashlib.sha256(ascii(full).encode()).hexdigest()[:6]}"
