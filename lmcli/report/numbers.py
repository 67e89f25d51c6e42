"""Numbers as people read them."""

import math

from lmcli.core.tails import SMALLEST_P
from lmcli.report.model import Table

UNDEFINED = "-"
_DIGITS = 4
_MOST_DIGITS = 15
_LONGEST = 9
_TWO_DECIMALS = {"t", "f", "lr", "aic", "bic", "log_likelihood", "gvif", "studentized_external", "dffits"}
_BESIDE_ERROR = {"estimate", "conf_low", "conf_high"}


def is_undefined(value: object) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def significant(value: float | None, digits: int = _DIGITS, longest: int = _LONGEST) -> str:
    if value is None or is_undefined(value):
        return UNDEFINED
    if isinstance(value, int) or value == 0:
        return f"{int(value):,}"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -5 < int(exponent) < max(longest, digits):
        return f"{value:.{max(digits - 1 - int(exponent), 0)}f}"
    return f"{mantissa}e{int(exponent)}"


def two_decimals(value: float | None) -> str:
    return significant(value) if value is None or is_undefined(value) or abs(value) >= 1e9 else f"{value:z.2f}"


def p_value(p: float | None) -> str:
    if p is None or is_undefined(p):
        return UNDEFINED
    if p <= SMALLEST_P:
        return f"<{SMALLEST_P:.0e}"
    return f"{p:.3f}" if p >= 0.01 else f"{p:.4f}" if p >= 0.001 else f"{p:.1e}".replace("e-0", "e-")


def p_is(p: float | None) -> str:
    """For a sentence, in one word so that no line breaks inside it."""
    return f"p={p_value(p)}".replace("=<", "<")


def r_squared(value: float | None) -> str:
    """Never rounded up to 1."""
    if value is None or is_undefined(value):
        return UNDEFINED
    return f"{value:z.{_DIGITS if value == 1 else min(max(_DIGITS, 2 - math.ceil(math.log10(1 - value))), 16)}f}"


def percent(share: float) -> str:
    return f"{share:.0%}" if abs(share) >= 0.095 else f"{share:.1%}"


def joined(values: list[str] | list[int]) -> str:
    """Terms, or line numbers."""
    return (" " if any(isinstance(value, int) for value in values) else " + ").join(map(str, values))


def formatted(table: Table, name: str) -> list[str]:
    values = table.column(name)
    if name in _BESIDE_ERROR and "std_error" in table.columns:
        return list(map(beside_error, values, table.column("std_error")))
    # Beside 1.371e11, 840816615 is hard to compare.
    has_exponents = any(isinstance(value, float) and abs(value) >= 10**_LONGEST for value in values)
    return [
        value if isinstance(value, str) else _formatted(name, value, _DIGITS if has_exponents else _LONGEST)
        for value in values
    ]


def beside_error(value: float | None, error: float | None) -> str:
    """With digits enough to tell the ends of an interval apart."""
    if not value or not error or is_undefined(value) or is_undefined(error):
        return significant(value)
    return significant(value, min(max(_DIGITS, 2 + int(math.log10(abs(value) / error))), _MOST_DIGITS))


def _formatted(name: str, value: float | list[str] | None, longest: int) -> str:
    if isinstance(value, list):
        return joined(value)
    if name.endswith("p_value"):
        return p_value(value)
    if name.endswith(("r_squared", "eta_sq")):
        return r_squared(value)
    if name.startswith("percent"):
        return UNDEFINED if value is None or is_undefined(value) else f"{'+' * (value > 0)}{significant(value, 3)}%"
    if name == "line":
        return str(value)
    return two_decimals(value) if name in _TWO_DECIMALS else significant(value, longest=longest)
