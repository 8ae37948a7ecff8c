"""Functions in terms of the few instructions that every processor can apply to a vector.

Each is a polynomial after a change of variable. In float32 they are right to about six digits.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from observerzoo.compiler.record import Array, Graph, Operand, Record, Scalar, Step
from observerzoo.compiler.special import polynomial

INF, NAN = math.inf, math.nan


class _Lowering(Record):
    def __init__(self, precision: str) -> None:
        super().__init__()
        self.format = np.finfo(precision)

    def add(self, step: Step) -> Operand:
        if step.operation not in FORMULAS:
            return super().add(step)
        # A draw has no operand but the tail that it is made from.
        operands = step.operands or [super().add(Step("tail", (), step.detail))]
        return FORMULAS[step.operation](*(Scalar(self, x) for x in operands)).operand


def lowered(graph: Graph, precision: str) -> Graph:
    """The same graph in the operations that `assembly` writes."""
    record = _Lowering(precision)
    return graph.rewritten(record, lambda _, step: record.add(step))


def _select(a: Any, test: str, b: Any, yes: Any, no: Any) -> Any:
    """`yes` where the test, named as in LLVM, holds between a and b."""
    operands = tuple(x.operand if isinstance(x, Scalar) else float(x) for x in (a, b, yes, no))
    return Scalar(a.record, a.record.add(Step("select", operands, test)))


def _fit(function: Callable[[Array], Array], x: Any, low: float, high: float, degree: int) -> Any:
    return polynomial(function, x, low, high, degree * x.record.format.bits // 32)


def _comparison(test: str, a: Any, b: Any) -> Any:
    return _select(a, "uno", b, NAN, _select(a, test, b, 1, 0))


def _where(condition: Any, yes: Any, no: Any) -> Any:
    record, test, sides = condition.record, "one", (condition.operand, 0.0)
    outer = record.made_by(condition.operand)
    if outer.detail == "uno" and (inner := record.made_by(outer.operands[3])).operands[2:] == (
        1,
        0,
    ):
        # A comparison can choose at once, without first becoming a number.
        test, sides = inner.detail, inner.operands[:2]
    a, b = (Scalar(record, side) for side in sides)
    return _select(a, "uno", b, NAN, _select(a, test, b, yes, no))


def _exp_slope(r: Array) -> Array:
    return special.exprel(r * np.log(2)) * np.log(2)


def _bounded_exp(x: Any) -> Any:
    """Adding `magic` rounds x / log 2, and leaves it in the last bits as a biased exponent."""
    magic = 1.5 * 2**x.record.format.nmant + x.record.format.maxexp - 1
    rounded = x * math.log2(math.e) + magic
    rest = x * math.log2(math.e) - (rounded - magic)
    return (rest * _fit(_exp_slope, rest, -0.5, 0.5, 4) + 1) * rounded.apply("power_of_two")


def _exp(x: Any) -> Any:
    """At these limits the exponent's bits are those of 0 and of ∞."""
    top = x.record.format.maxexp
    return _bounded_exp(x.apply("maximum", (1 - top) * np.log(2)).apply("minimum", top * np.log(2)))


def _expm1(x: Any) -> Any:
    return _select(abs(x), "olt", 0.35, x * _fit(special.exprel, x, -0.35, 0.35, 5), _exp(x) - 1)


def _log_slope(f: Array) -> Array:
    return np.log1p(f) / f


def _positive_log(x: Any) -> Any:
    """x is a power of two times a mantissa between √½ and √2."""
    f = x.apply("mantissa") - 1
    return f * _fit(_log_slope, f, 0.5**0.5 - 1, 2**0.5 - 1, 7) + x.apply("exponent") * np.log(2)


def _log(x: Any) -> Any:
    beyond = _select(x, "oge", 0, _select(x, "oeq", 0, -INF, x), NAN)
    return _select(x, "ogt", 0, _select(x, "olt", INF, _positive_log(x), beyond), beyond)


def _log1p(x: Any) -> Any:
    small = x * _fit(_log_slope, x, 0.5**0.5 - 1, 2**0.5 - 1, 7)
    return _select(abs(x), "olt", 0.25, small, _log(x + 1))


def _log_add_exp(a: Any, b: Any) -> Any:
    return a.apply("maximum", b) + _log1p(_exp(_select(a, "oeq", b, 0, -abs(a - b))))


def _power(a: Any, b: Any) -> Any:
    exponent = b.operand
    if not isinstance(exponent, str) and abs(exponent) <= 16 and 2 * exponent % 1 == 0:
        value = a.apply("sqrt") if exponent % 1 else Scalar(a.record, 1.0)
        for _ in range(int(abs(exponent))):
            value = value * a
        return 1 / value if exponent < 0 else value
    size = _exp(b * abs(a).apply("log"))
    parity = abs(b - 2 * (b * 0.5).apply("rint"))
    signed = _select(parity, "oeq", 0, size, _select(parity, "oeq", 1, -size, NAN))
    return _select(b, "oeq", 0, 1, _select(a, "olt", 0, signed, size))


def _sine_slope(square: Array) -> Array:
    return np.pi * np.sinc(np.sqrt(square))


def _sin_pi(r: Any) -> Any:
    """sin πr, for |r| ≤ ½."""
    return r * _fit(_sine_slope, r * r, 0, 0.25, 4)


def _turns(x: Any) -> Any:
    turns = x * (0.5 / np.pi)
    return turns - turns.apply("rint")


def _cos(x: Any) -> Any:
    half = _sin_pi(_turns(x))
    return 1 - 2 * half * half


def _sin(x: Any) -> Any:
    r = 2 * _turns(x)
    return _sin_pi(_select(abs(r), "ogt", 0.5, Scalar(x.record, 1.0).apply("copysign", r) - r, r))


def _tanh(x: Any) -> Any:
    fall = _expm1(-2 * abs(x))
    return (fall / (fall + 2)).apply("copysign", x)


def _arctan_slope(square: Array) -> Array:
    return np.arctan(np.sqrt(square)) / np.sqrt(square)


def _arctan2(y: Any, x: Any) -> Any:
    larger = abs(x).apply("maximum", abs(y))
    ratio = _select(larger, "oeq", 0, 0, abs(x).apply("minimum", abs(y)) / larger)
    angle = ratio * _fit(_arctan_slope, ratio * ratio, 0, 1, 7)
    angle = _select(abs(y), "ogt", abs(x), np.pi / 2 - angle, angle)
    return _select(x, "olt", 0, np.pi - angle, angle).apply("copysign", y)


def _mills(y: Array) -> Array:
    return special.erfcx(3 * (1 - y) / (1 + y) / 2**0.5) / (1 + y) / 2


def _scaled_tail(x: Any) -> Any:
    """Φ(−|x|) exp(x² / 2)."""
    t = 6 / (abs(x) + 3)
    return t * _fit(_mills, t - 1, -1, 1, 9)


def _ndtr(x: Any) -> Any:
    tail = _scaled_tail(x) * _exp(x * x * -0.5)
    return _select(x, "ogt", 0, 1 - tail, tail)


def _erfcx(x: Any) -> Any:
    tail = 2 * _scaled_tail(x * 2**0.5)
    return _select(x, "olt", 0, 2 * _exp(x * x) - tail, tail)


def _log_ndtr(x: Any) -> Any:
    scaled, exponent = _scaled_tail(x), x * x * -0.5
    return _select(x, "ogt", 0, _log1p(-scaled * _exp(exponent)), _log(scaled) + exponent)


def _quantile_slope(depth: Array) -> Array:
    """−Φ⁻¹(p) / (1 − 2p), at the depth √(−log 4p(1 − p))."""
    gap = np.sqrt(-np.expm1(-(depth**2)))
    return -special.ndtri_exp(-(depth**2) - np.log(2 + 2 * gap)) / gap


def _near_slope(centred: Array) -> Array:
    return _quantile_slope(centred + 2.3)


def _far_slope(y: Array) -> Array:
    return _quantile_slope(4.6 / (y + 0.5)) * (y + 0.5)


def _normal(tail: Any) -> Any:
    """A draw's tail is at least 2⁻³³, so its depth is under 4.6."""
    p = abs(tail)
    depth = abs(_positive_log(p * (4 - 4 * p))).apply("sqrt")
    return ((1 - 2 * p) * _fit(_near_slope, depth - 2.3, -2.3, 2.3, 12)).apply("copysign", -tail)


def _ndtri(p: Any) -> Any:
    depth = (0 - _log(4 * p * (1 - p))).apply("maximum", 0).apply("sqrt")
    near = _fit(_near_slope, depth - 2.3, -2.3, 2.3, 16)
    far = _fit(_far_slope, 4.6 / depth - 0.5, -0.4, 0.5, 6) * depth / 4.6
    return (2 * p - 1) * _select(depth, "olt", 4.6, near, far)


def _uniform(tail: Any) -> Any:
    return _select(tail, "olt", 0, tail + 1, tail).apply("minimum", 1 - tail.record.format.epsneg)


def _bessel_argument(y: Array) -> Array:
    return 4 * (1 + y) / (1 - y)


def _scaled_i0(y: Array) -> Array:
    x = _bessel_argument(y)
    return special.i0e(x) * np.sqrt(x + 0.5)


def _scaled_i1(y: Array) -> Array:
    x = _bessel_argument(y)
    return special.i1e(x) * (x + 2) ** 1.5 / x


def _i0e(x: Any) -> Any:
    return _fit(_scaled_i0, 1 - 8 / (abs(x) + 4), -1, 1, 14) / (abs(x) + 0.5).apply("sqrt")


def _i1e(x: Any) -> Any:
    wider = abs(x) + 2
    return _fit(_scaled_i1, 1 - 8 / (abs(x) + 4), -1, 1, 14) * (x / wider) / wider.apply("sqrt")


def _gammaln(x: Any) -> Any:
    """Stirling's series at x + 4, for x ≥ 0."""
    y = x + 4
    inverse = 1 / (y * y)
    series = (1 / 12 - inverse * (1 / 360 - inverse / 1260)) / y + np.log(2 * np.pi) / 2
    return (x - 0.5) * _log(y) - y + series - _log(x / y * (1 - 3 / y) * (1 - 2 / y) * (1 - 1 / y))


def _cosine_of(sine: Any) -> Any:
    return ((1 - sine) * (1 + sine)).apply("sqrt")


_TESTS = {"greater": "ogt", "greater_equal": "oge", "less": "olt", "less_equal": "ole"}
_TESTS |= {"equal": "oeq", "not_equal": "one"}
FORMULAS: dict[str, Callable[..., Any]] = {
    **{name: partial(_comparison, test) for name, test in _TESTS.items()},
    "isnan": lambda x: _select(x, "uno", x, 1, 0),
    "where": _where,
    "normal": _normal,
    "uniform": _uniform,
    "bounded_exp": _bounded_exp,
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "logaddexp": _log_add_exp,
    "power": _power,
    "expit": lambda x: 1 / (1 + _exp(-x)),
    "log_expit": lambda x: x.apply("minimum", 0) - _log1p(_exp(-abs(x))),
    "sin": _sin,
    "cos": _cos,
    "tan": lambda x: _sin(x) / _sin(x + np.pi / 2),
    "arctan2": _arctan2,
    "arctan": lambda x: _arctan2(x, Scalar(x.record, 1.0)),
    "arcsin": lambda x: _arctan2(x, _cosine_of(x)),
    "arccos": lambda x: _arctan2(_cosine_of(x), x),
    "sinh": lambda x: (_expm1(x) - _expm1(-x)) * 0.5,
    "cosh": lambda x: (_exp(x) + _exp(-x)) * 0.5,
    "tanh": _tanh,
    "arctanh": lambda x: (_log1p(x) - _log1p(-x)) * 0.5,
    "ndtr": _ndtr,
    "log_ndtr": _log_ndtr,
    "ndtri": _ndtri,
    "erfc": lambda x: 2 * _ndtr(x * -(2**0.5)),
    "erfcx": _erfcx,
    "erf": lambda x: 1 - 2 * _ndtr(x * -(2**0.5)),
    "i0e": _i0e,
    "i1e": _i1e,
    "gammaln": _gammaln,
}
