"""Several models' coefficients as a journal sets them: a column for each model, and errors under estimates."""

import math
from collections.abc import Iterable, Iterator, Sequence

from lmcli.analysis.coefficient import Coefficient
from lmcli.frozen import Frozen
from lmcli.report.numbers import UNDEFINED, beside_error, is_undefined, significant
from lmcli.report.term_names import identity

NOT_ESTIMABLE = "†"
STARS = {"*": 0.05, "**": 0.01, "***": 0.001}
_DECIMALS = 3
# Outside these sizes, a number is written with an exponent.
_SMALLEST, _LARGEST = 1e-6, 1e9


# A coefficient's name, and its record in each model that has it.
Aligned = dict[str, list[Coefficient | None]]


class Style(Frozen):
    stars: bool = False
    p_values: bool = False
    # Decimals. None suits them to each standard error.
    digits: int | None = None

    def number(self, value: float | None, error: float | None = None) -> str:
        """By default three decimals; or more, or fewer, to show from two to four digits of the error."""
        if value is None or is_undefined(value):
            return UNDEFINED
        if self.digits is not None:
            return f"{value:z.{self.digits}f}"
        size = error if error and not is_undefined(error) else abs(value) or 1
        if size < _SMALLEST or max(size, abs(value)) >= _LARGEST:
            return beside_error(value, error) if error else significant(value)
        power = math.floor(math.log10(size))
        return f"{value:z.{max(min(_DECIMALS, 3 - power), 1 - power, 0)}f}"

    def lines(self, models: Sequence[Coefficient | None]) -> Iterator[list[str]]:
        """Of one coefficient, each with a cell for each model."""
        cells = [self._cells(each) if each else ("", "", "") for each in models]
        estimates, errors, p_values = map(list, zip(*cells))
        yield estimates
        yield from filter(any, [errors, p_values] if self.p_values else [errors])

    def _cells(self, coefficient: Coefficient) -> tuple[str, str, str]:
        estimate, error, p = coefficient.estimate, coefficient.std_error, coefficient.p_value
        marks = stars(p) * self.stars + NOT_ESTIMABLE * is_marked(coefficient)
        return (
            self.number(estimate, error) + marks,
            "" if is_undefined(error) else f"({self.number(error, error)})",
            "" if p is None or is_undefined(p) else "[<0.001]" if p < 0.001 else f"[{p:.3f}]",
        )


def stars(p_value: float | None) -> str:
    return "*" * sum(p_value is not None and p_value < bound for bound in STARS.values())


def is_marked(coefficient: Coefficient | None) -> bool:
    return coefficient is not None and not coefficient.estimable and not is_undefined(coefficient.estimate)


def aligned(models: Sequence[Iterable[Coefficient]]) -> Aligned:
    """In order of first appearance."""
    rows: Aligned = {}
    names: dict[object, str] = {}
    for at, model in enumerate(models):
        for each in model:
            rows.setdefault(names.setdefault(identity(each.term), each.term), [None] * len(models))[at] = each
    return rows
