"""Turn a user's functions into observers."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from observerzoo.compiler import FunctionError
from observerzoo.data.needs import Needs
from observerzoo.data.responses import Circle, Interval, Item, Labels, Responses
from observerzoo.errors import InputError
from observerzoo.models.observer import Observer
from observerzoo.models.outcomes import is_text
from observerzoo.models.parameters import EXACT_LAPSE, LAPSE, Parameter
from observerzoo.models.plots import Plot
from observerzoo.models.simulator import Design, Joint, Simulator, definition, summary

type Kind = Responses | Sequence[str | int | float]

_RESERVED = ("random", "subject", "condition", "response", "model", "chain", "draw", "trial")


def simulator(
    *,
    responses: Kind,
    parameters: Sequence[Parameter] = (),
    columns: Mapping[str, Kind | type[int]] | None = None,
    plotted: Sequence[str] = (),
    plots: Sequence[Plot] = (),
    design: Design | None = None,
    correct: Callable[..., float] | None = None,
    name: str | None = None,
    citation: str = "",
    published: Mapping[str, Any] | None = None,
) -> Callable[[Callable[..., Any]], Observer]:
    """Make an observer of a function that simulates one trial.

    The function names what it needs as its arguments: `random`, a NumPy generator; parameters;
    columns of the table; and stems of numbered columns, as `s` for `s1` … `sN`. An argument with
    a default value keeps it. A function that draws nothing gets an exact likelihood.

    Parameters
    ----------
    responses
        A list of labels or an `Item`, for which the function returns a position from 0 or an array
        of probabilities; an `Interval`, for which it returns a `Normal`; or a `Circle`, for which
        it returns a `VonMises`.
    parameters
        A free `lapse` is added, unless one of them has that name.
    columns
        What any column may hold, in the same terms as `responses`. One with text labels reaches
        the function as a position. `int` marks a count that sizes an array or a loop.
    plotted
        Columns that only reports use, where the table has them.
    plots
        What its report shows, in place of the general curves.
    design
        The trials that `simulate` makes without a table: each column's values, which are crossed,
        or a function that takes a generator and returns one trial's columns.
    correct
        For `performance`: a function of the design's columns that gives the correct response, as a
        position from 0, a number or an angle.
    name
        By default, the function's.
    citation, published
        The paper that the model is from, and the settings that `as_published` gives.

    Examples
    --------
    >>> import numpy as np, observerzoo as oz
    >>> @oz.simulator(
    ...     responses=["left", "right"],
    ...     parameters=[oz.Parameter("sigma", (0.2, 40), 4), oz.Parameter("bias", (-10, 10), 0)],
    ... )
    ... def most_tilted(random, s, sigma, bias):
    ...     x = random.normal(s, sigma)
    ...     return x[np.argmax(np.abs(x))] > bias
    >>> most_tilted.free
    ['sigma', 'bias', 'lapse']
    """

    def declare(function: Callable[..., Any]) -> Observer:
        title = name or function.__name__
        try:
            made = _declared(title, function, _kind(responses), parameters, columns or {})
        except InputError as error:
            raise FunctionError(str(error), definition(function), title) from None
        place = definition(function)
        asked_by = f"{title}, at {place}," if place else title
        if len({plot.title for plot in plots}) < len(plots):
            raise FunctionError("two of its plots have the same title.", place, title)
        drawn = [x for plot in plots for x in plot.columns if x not in made.needs.columns]
        optional = tuple(dict.fromkeys([*plotted, *drawn]))
        needs = replace(made.needs, optional=optional, asked_by=asked_by)
        more: dict[str, Any] = {"citation": citation, "design": design, "plots": tuple(plots)}
        more |= {"correct": correct, "published": dict(published or {})}
        return Observer(title, replace(made, needs=needs, **more))

    return declare


def _declared(
    name: str,
    function: Callable[..., Any],
    responses: Responses,
    parameters: Sequence[Parameter],
    columns: Mapping[str, Kind | type[int]],
) -> Simulator:
    if not all(isinstance(parameter, Parameter) for parameter in parameters):
        raise InputError("parameters must be a list of oz.Parameter(name, bounds, typical).")
    names = [parameter.name for parameter in parameters]
    if taken := [x for x in names if x in _RESERVED or names.count(x) > 1]:
        raise InputError(f"the name {taken[0]!r} is taken. Give the parameter another.")
    signature = inspect.signature(function).parameters.values()
    if any(x.kind not in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY) for x in signature):
        raise InputError("its arguments are matched by name, so it cannot have *args or **kwargs.")
    known = {"random", *names, *columns}
    arguments = tuple(x.name for x in signature if x.default is x.empty or x.name in known)
    if hidden := [x for x in arguments if x in ("lapse", "response", "subject")]:
        reason = "is added afterwards" if hidden[0] == "lapse" else "is not the observer's to see"
        raise InputError(f"it takes {hidden[0]}, which {reason}. Remove that argument.")
    if unused := [x for x in names if x not in (*arguments, "lapse")]:
        raise InputError(f"it declares {unused[0]}, but has no such argument. Add it, or drop it.")
    read = [x for x in arguments if x not in ("random", *names)]
    by = [parameter.by for parameter in parameters if parameter.by]
    if unread := [x for x in columns if x not in (*read, *by)]:
        raise InputError(f"columns names {unread[0]}, which it does not read.")
    kinds = {column: _kind(kind) for column, kind in columns.items() if kind is not int}
    words = [column for column in read if is_text(kinds.get(column))]
    numbers = tuple(column for column in read if column not in words)
    lapse = [p for p in parameters if p.name == "lapse"] or [LAPSE]
    if lapse[0].size or not 0 <= lapse[0].bounds[0] < lapse[0].bounds[1] <= 1:
        raise InputError("lapse must be one number, with bounds within 0 and 1.")
    if lapse[0].link != "logit":
        lapse = [replace(lapse[0], link="logit")]
    return Simulator(
        name,
        function,
        (*(p for p in parameters if p.name != "lapse"), replace(lapse[0], neutral=LAPSE.neutral)),
        arguments,
        Needs(responses, numbers, tuple(dict.fromkeys([*by, *words])), kinds),
        summary(function),
        counts=tuple(column for column, kind in columns.items() if kind is int),
    )


def _kind(given: Any) -> Responses:
    if isinstance(given, Interval) and not given.low < given.high:
        raise InputError("an Interval needs low < high.")
    if isinstance(given, Circle) and not given.period > 0:
        raise InputError("a Circle needs a positive period.")
    if isinstance(given, Labels | Item | Interval | Circle):
        return given
    labels = [] if isinstance(given, str) or not hasattr(given, "__len__") else list(given)
    if len(labels) < 2 or len(set(map(str, labels))) < len(labels):
        raise InputError(
            f"cannot use {given!r}. Give a list of two or more distinct labels, oz.Item(stem), "
            "oz.Interval(low, high) or oz.Circle(period)."
        )
    return Labels(tuple(label.item() if hasattr(label, "item") else label for label in labels))


def closed_form(task: str, *parameters: Parameter) -> Callable[[Callable[..., Any]], Simulator]:
    """Declare the simulator of a named yes/no task, whose table is read as that task's."""

    def declare(function: Callable[..., Any]) -> Simulator:
        made = _declared(function.__name__, function, Labels((0, 1)), parameters, {})
        return replace(made, task=task, parameters=(*parameters, EXACT_LAPSE))

    return declare


def joint(
    name: str,
    tasks: Mapping[Any, Observer],
    *,
    by: str = "task",
    description: str = "",
) -> Observer:
    """One observer of several tasks, whose simulators share the parameters of the same name.

    Parameters
    ----------
    name, description
        Of the joint model.
    tasks
        For each value of the column `by`, an observer made by `simulator`. A table need not have
        every task.

    Examples
    --------
    >>> import observerzoo as oz
    >>> sigma = oz.Parameter("sigma", (0.2, 40), 4)
    >>> @oz.simulator(responses=["left", "right"], parameters=[sigma])
    ... def side(random, s, sigma):
    ...     return random.normal(s, sigma) > 0
    >>> @oz.simulator(responses=oz.Interval(-90, 90), parameters=[sigma])
    ... def place(s, sigma):
    ...     return oz.Normal(s, sigma)
    >>> oz.joint("both", {"choice": side, "estimate": place}).free
    ['sigma', 'lapse']
    """
    simulators, merged = {}, dict[str, dict[str, Any]](settings={}, priors={}, effects={})
    for label, observer in tasks.items():
        rule = getattr(observer, "rule", None)
        if not (isinstance(rule, Simulator) and observer.needs):
            raise InputError(f"Task {label} of {name} must be declared with @oz.simulator.")
        simulators[str(label)] = rule
        own = {"settings": observer.chosen, "priors": observer.priors, "effects": observer.effects}
        for kind, given in own.items():
            if clash := [k for k, v in given.items() if merged[kind].setdefault(k, v) != v]:
                raise InputError(f"The tasks of {name} have different {kind} for {clash[0]}.")
    if not simulators:
        raise InputError(f"{name} needs a simulator for each value of {by}.")
    citations = dict.fromkeys(one.citation for one in simulators.values() if one.citation)
    rule = Joint(name, by, simulators, description, "; ".join(citations))
    return Observer(name, rule, "none", merged["settings"], merged["priors"], merged["effects"])
