"""The likelihood of trials whose function draws nothing, in NumPy and in PyTensor.

A free whole number, such as a count threshold, is summed out under its prior. Responses are then
no longer independent, as each tells about that number.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, logsumexp

from observerzoo.compiler.tensors import as_data

if TYPE_CHECKING:
    from observerzoo.likelihood.cells import Cell

type Array = NDArray[np.float64]

LEAST_LAPSE = 2e-9
"""Keeps the logarithm finite where a closed form underflows."""
_CHUNK = 1 << 20


class ClosedForm:
    """A cell's trials as outcomes: distinct pairs of display and response, with their counts."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        codes = cell.display * cell.program.n_outputs + cell.output
        _, first, self.outcome, self.counts = np.unique(codes, True, True, True)
        self.display, self.output = cell.display[first], cell.output[first]
        self.guess = cell.guess[first]

    def log_joint(self, values: Mapping[str, Any]) -> Array:
        """log p(responses, whole number) as [point, its value]; one column if there is no sum."""
        return np.concatenate([logs @ self.counts + prior for logs, prior in self._logs(values)])

    def by_outcome(self, values: Mapping[str, Any]) -> Array:
        """log p(a response) as [point, outcome], at values that include any whole number."""
        return np.concatenate([logs[:, 0] for logs, _ in self._logs(values)])

    def left_out(self, values: Mapping[str, Any]) -> Array:
        """log p(a response | all the others) as [point, trial]."""
        parts = [
            -logsumexp(log_softmax(logs @ self.counts + prior, 1)[..., None] - logs, 1)
            for logs, prior in self._logs(values)
        ]
        return np.concatenate(parts)[:, self.outcome]

    def _logs(self, values: Mapping[str, Any]) -> Iterator[tuple[Array, Array]]:
        """By chunk of points: log p as [point, whole number, outcome], and its log prior."""
        program, summed = self.cell.program, self.cell.summed
        shapes = {name: program.shapes.get(name, ()) for name in values}
        given = {name: np.reshape(values[name], (-1, 1, 1, *x)) for name, x in shapes.items()}
        prior = np.zeros(1)
        if summed and summed.name not in values:
            numbers, prior = summed.support
            given[summed.name] = numbers[None, :, None]
        step = max(_CHUNK // (len(prior) * len(program) * program.n_outputs), 1)
        for start in range(0, max(map(len, given.values())), step):
            some = {k: x[start : start + step] if len(x) > 1 else x for k, x in given.items()}
            outputs = program.evaluate(some)
            if np.isnan(outputs).any():
                self.cell.means(self.cell.completed(values, np.random.default_rng(0), False), 1, 0)
            self.cell.require_probabilities(outputs)
            p = outputs[..., self.display, self.output]
            yield np.log(_with_lapse(p, some["lapse"], self.guess)), prior


def _with_lapse(p: Any, lapse: Any, guess: Array, math: Any = np) -> Any:
    return (lapse + LEAST_LAPSE) * guess + (1 - lapse) * math.maximum(p, 0)


def subject_log_likelihood(cells: Iterable[Sequence[Cell]], link_values: Any) -> Any:
    """The exact cells' log-likelihood, as a tensor [site, subject].

    `cells` has a list for each subject, and `link_values` is a tensor [site, subject, value].
    """
    import pytensor.tensor as pt

    alike: dict[Any, list[tuple[int, Cell]]] = {}
    for subject, own in enumerate(cells):
        for cell in (cell for cell in own if cell.exact):
            kind = cell.task.label, *cell.task.constants.values(), bool(cell.summed)
            alike.setdefault(kind, []).append((subject, cell))
    total = pt.zeros_like(link_values[..., 0])
    for members in alike.values():
        subjects = np.array([subject for subject, _ in members])
        by_cell = _by_cell([cell for _, cell in members], subjects, link_values)
        total = total[:, as_data(subjects)].inc(by_cell)
    return total


def _by_cell(cells: Sequence[Cell], subjects: NDArray[np.intp], link_values: Any) -> Any:
    """As [site, cell], from one program over the displays of all, which keeps the graph small."""
    import pytensor.tensor as pt

    task, summed, forms = cells[0].task, cells[0].summed, [c.exact for c in cells if c.exact]
    columns = {name: np.concatenate([c.columns[name] for c in cells]) for name in cells[0].columns}
    sizes = np.array([len(cell.program) for cell in cells])
    of_display = np.repeat(np.arange(len(cells)), sizes)
    starts = np.cumsum(sizes) - sizes
    display = np.concatenate([form.display + at for form, at in zip(forms, starts, strict=True)])
    output, counts, guess = (
        np.concatenate([getattr(form, x) for form in forms]) for x in ("output", "counts", "guess")
    )

    def value(name: str) -> Any:
        """As [site, 1, cell(, element)]."""
        conditions, levels = np.array([cell.places[name] for cell in cells]).T
        grid = task.layout.at(link_values, name, math=pt)
        if isinstance(grid, np.ndarray):
            return grid[conditions, levels]
        flat = np.ravel_multi_index(
            (subjects, conditions, levels),
            (subjects.max() + 1, len(task.layout.conditions), len(task.layout.levels_of(name))),
        )
        element = filter(None, [task.layout.parameters[name].size])
        return grid.reshape((grid.shape[0], -1, *element))[:, as_data(flat)][:, None]

    given, prior = {name: value(name) for name in task.parameters}, np.zeros(1)
    if summed:
        numbers, prior = summed.support
        given[summed.name] = numbers[:, None]
    owner = of_display[display]
    p = task.compile(columns, verify=False).expression(given, owner, display, output)
    lapse, of_case = value("lapse"), as_data(owner)
    lapse = (as_data(lapse) if isinstance(lapse, np.ndarray) else lapse)[..., of_case]
    logs = as_data(counts.astype(float)) * pt.log(_with_lapse(p, lapse, as_data(guess), pt))
    shape = link_values.shape[0], len(prior), as_data(subjects).shape[0]
    totals = pt.zeros(shape)[:, :, of_case].inc(logs)
    return pt.logsumexp(totals + prior[:, None], axis=1) if summed else totals[:, 0]
