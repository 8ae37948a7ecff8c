"""From a column of cells to labels, numbers or yes and no, a whole column at a time."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import is_float_dtype, is_numeric_dtype

from observerzoo.data.messages import listing, option, quoted, refuse
from observerzoo.errors import InputError

_MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "undefined", "-", ".", "[]"]
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_THOUSANDS = r"-?[1-9]\d{0,2},\d{3}"
_YES = {"1", "yes", "y", "true", "present"}
_NO = {"0", "no", "n", "false", "absent"}


def as_text(cells: pd.Series) -> pd.Series:
    return cells.astype("str").fillna("").str.strip()


def is_missing(cells: pd.Series) -> NDArray[np.bool_]:
    if is_numeric_dtype(cells):
        return cells.isna().to_numpy()
    return as_text(cells).str.lower().isin(_MISSING).to_numpy()


def as_labels(cells: pd.Series) -> pd.Series:
    """Text as it was written, and "" for an empty cell. `NA` is somebody's initials."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    labels = as_text(pd.Series(distinct)).str.normalize("NFC")  # macOS writes ë as two characters.
    if is_float_dtype(cells):  # One empty row is enough to turn subject 7 into 7.0.
        labels = labels.str.removesuffix(".0")
    return pd.Series(labels.array.take(codes), index=cells.index, name=cells.name)


def as_levels(cells: pd.Series) -> pd.Series:
    """Labels, with one spelling for each value if all are numbers: 0.10 and 0,1 are "0.1"."""
    codes, distinct = pd.factorize(as_labels(cells))
    levels = pd.Series(distinct, dtype="str")
    if is_numeric_dtype(numbers := as_found(levels)):
        levels = (numbers + 0).map("{:.15g}".format).where(numbers.notna(), "").astype("str")
    return pd.Series(levels.array.take(codes), index=cells.index, name=cells.name)


def required_labels(cells: pd.Series, role: str) -> pd.Series:
    """A label for every row, under a RangeIndex."""
    labels = as_labels(cells)
    refuse(labels, labels == "", f"names no {role}. Fill it in on every row.")
    if role == "condition":  # A value of rho, saved with a decimal comma.
        labels = labels.str.replace(r"^([01]),(\d+)$", r"\1.\2", regex=True)
    return labels.reset_index(drop=True)


def parse_numbers(cells: pd.Series) -> NDArray[np.float64]:
    """Numbers, with NaN for whatever is not one. A comma is a decimal mark."""
    if is_numeric_dtype(cells):
        return cells.to_numpy(float, na_value=np.nan)
    text = as_text(cells).str.replace(",", ".").str.replace("−", "-").str.strip("'° ")
    numbers = pa.array(text.where(text.str.fullmatch(_NUMBER))).cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False)


def as_numbers(cells: pd.Series) -> NDArray[np.float64]:
    """Numbers or fractions such as 1/3, with NaN for a missing one. Anything else is refused."""
    numbers = parse_numbers(cells).copy()
    rest = np.flatnonzero(~np.isfinite(numbers))
    rest = rest[~is_missing(cells.iloc[rest])]
    if len(rest):
        parts = as_text(cells.iloc[rest]).str.extract(r"^(-?\d+) */ *([1-9]\d*)$").astype(float)
        refuse(cells.iloc[rest], parts[0].isna(), "is not a number. Correct it.")
        numbers[rest] = parts[0] / parts[1]
    if not is_numeric_dtype(cells):
        _refuse_thousands(cells, numbers)
    return numbers


def _refuse_thousands(cells: pd.Series, numbers: NDArray[np.float64]) -> None:
    """Among 500 and 750, 1,250 is hardly 1.25."""
    text = as_text(cells)
    commas = text.str.contains(",", regex=False).to_numpy()
    if (np.abs(numbers[~commas]) >= 100).any() and text[commas].str.fullmatch(_THOUSANDS).all():
        problem = "may have a thousands separator. Save it without, or with a decimal point."
        refuse(cells, commas, problem)


def as_found(cells: pd.Series) -> pd.Series:
    """A text file's column of no known role: numbers if all are, but never `007` as 7."""
    if np.isnan(parse_numbers(cells.head(100)))[~is_missing(cells.head(100))].any():
        return as_labels(cells)
    numbers = parse_numbers(cells)
    codes = as_text(cells).str.fullmatch(r"0\d+|\d{16,}")
    if codes.any() or not is_missing(cells[np.isnan(numbers)]).all():
        return as_labels(cells)
    return pd.Series(whole(numbers), index=cells.index)


def whole(numbers: NDArray[np.float64]) -> NDArray[np.float64] | NDArray[np.int64]:
    """Integers where all are, so that they are written as 1 and not as 1.0."""
    exact = (numbers == np.round(numbers)) & (np.abs(numbers) < 2**53)
    return numbers.astype(np.int64) if exact.all() else numbers


def holds(cells: pd.Series, values: Iterable[object]) -> NDArray[np.bool_]:
    """Which cells hold one of the values, however either is spelled."""
    codes, distinct = pd.factorize(as_text(cells))
    return _spelling(distinct).isin(_spelling(list(values))).to_numpy()[codes]


def positions(cells: pd.Series, labels: Sequence[object]) -> NDArray[np.float64]:
    """Each cell's position among the labels, or NaN. Case matters only between two labels."""
    codes, distinct = pd.factorize(as_text(cells))
    spelled = dict(zip(_spelling(labels), range(len(labels)), strict=True))
    exact = {str(label): position for position, label in enumerate(labels)}
    found = pd.Series(distinct).map(exact).fillna(_spelling(distinct).map(spelled))
    return found.to_numpy(float)[codes]


def position_of_yes(labels: Sequence[object]) -> int | None:
    """Where two labels are words for yes and no, such as 0 and 1, which is yes."""
    spelled = _spelling(labels)
    if len(labels) == 2 and spelled.isin(_YES).any() and spelled.isin(_NO).any():
        return int(spelled.isin(_YES).argmax())
    return None


def as_binary(
    cells: pd.Series, keyword: str | None, yes: object = None, no: object = None
) -> NDArray[np.float64]:
    """1, 0 or NaN. `keyword` is the option that says which value is `yes`, if there is one.

    With both `yes` and `no` given, any third value (a time-out's code) counts as missing. If one of
    them is a word for nothing, as in a go/no-go task, it stands for every empty cell.
    """
    codes, distinct = pd.factorize(as_text(cells))
    values = _spelling(distinct)
    ones, zeros = (None if value is None else set(_spelling([value])) for value in (yes, no))
    nothing = set(_MISSING)
    if yes is not None or no is not None:  # Among key names, these two are keys like any other.
        nothing -= {"-", "."}
    seen = set(values) - nothing
    ones, zeros = (nothing if named and named <= nothing else named for named in (ones, zeros))
    if nothing in (ones, zeros):
        seen |= nothing
    shown = listing(sorted(seen - nothing), 6)
    if ones is None and zeros is None:
        ones, zeros = _YES, _NO
        remedy = f"Say which value means present with {option(keyword or '', 'VALUE')}."
        refuse(
            cells,
            values.isin(seen - ones - zeros).to_numpy()[codes],
            f"is not 1/0, yes/no, true/false or present/absent. The column holds {shown}. "
            f"{remedy if keyword else 'Recode it.'}",
        )
    elif ones is None or zeros is None:
        named = ones or zeros or set()
        if len(seen - named) > 1:
            third = f" and {option('absent', 'VALUE')}" if keyword == "present" else ""
            raise InputError(
                f"Column {quoted(cells.name)} holds {shown}, which is not "
                f"{quoted(no if yes is None else yes)} and one other value. Recode it, or name "
                f"its values with {option(keyword or '', 'VALUE')}{third}."
            )
        ones, zeros = ones or seen - named, zeros or seen - named
    elif ones == zeros or (seen - ones - zeros and not seen >= ones | zeros):
        raise InputError(
            f"Column {quoted(cells.name)} holds {shown}. Give two of these as "
            f"{option('present', 'VALUE')} and {option('absent', 'VALUE')}."
        )
    return np.select([values.isin(ones), values.isin(zeros)], [1.0, 0.0], np.nan)[codes]


def _spelling(values: Iterable[object]) -> pd.Series:
    """One spelling for 1 and 1.0, for Yes and yes, and for keys: j, ['j'] and {J}."""
    text = as_text(pd.Series(list(values), dtype=object)).str.normalize("NFC").str.lower()
    text = text.str.replace(r"^[\[{]['\"]?([^'\"]+)['\"]?[\]}]$", r"\1", regex=True)
    numbers = pd.Series(parse_numbers(text)) + 0
    return text.where(numbers.isna(), numbers.map("{:.15g}".format)).astype("str")
