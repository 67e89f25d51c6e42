"""What a cell's text looks like, and what to tell the user when it is not what its column needs."""

import math
import re
import shlex
import unicodedata
from decimal import Decimal
from enum import Enum, auto
from typing import NamedTuple

from lmcli.data.omitted import END, Omitted
from lmcli.errors import DataError, quoted

MINUS_SIGNS = "−–‒﹣－"
LOGICAL_VALUES = {"true": 1.0, "false": 0.0}


class Look(Enum):
    NUMBER = auto()
    PADDED = auto()
    OTHER_MARK = auto()
    OTHER_DIGITS = auto()
    GROUPED = auto()
    DECORATED = auto()
    INFINITE = auto()
    DATE = auto()
    ERROR = auto()
    WORD = auto()


def number_pattern(decimal: str) -> str:
    return rf"[-+{MINUS_SIGNS}]?(?:[0-9]+[{decimal}]?[0-9]*|[{decimal}][0-9]+)(?:[eE][-+{MINUS_SIGNS}]?[0-9]+)?"


_NUMBERS = {mark: re.compile(number_pattern(mark)) for mark in ".,"}
_PADDED = re.compile(r"0[0-9]+")
_SIGN = f"[-+{MINUS_SIGNS}]?"
_COULD_BE_GROUPED = re.compile(rf"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}")
_AMOUNT = r"(?:\d[\d.,'’\s]*|[.,]\d+)"
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪¢]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|NOK|DKK|kr|Rs)\.?\s)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[ap]m)?(?:\s?(?:[a-z]{1,4}|[-+]\d\d:?\d{0,2}))?"
_DATES = (
    r"\d{4}(?:[-/.]\s?\d{1,2}){2}\.?|(?:\d{1,2}[-/.]\s?){2}(?:\d\d){1,2}|(?:19|20)\d\d[-/](?:0\d|1[0-2])",
    rf"(?:{_DAY}[-/\s]?)?{_MONTH}[-/,\s]*(?:\d\d){{1,2}}|{_MONTH}\s{_DAY},?\s\d{{4}}|{_DAY}[-\s]{_MONTH}",
    rf"\d{{4}}[-\s]{_MONTH}[-\s]\d{{1,2}}|\d{{4}}年\d{{1,2}}月\d{{1,2}}日|\d{{1,2}}/(?:19|20)\d\d",
)
# The first pattern that matches decides. They are compiled when first needed: clean files never need them.
_LOOKS = {
    Look.INFINITE: rf"(?i){_SIGN}(?:inf|infinity|∞)",
    Look.ERROR: r"#(?:DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|N/A|SPILL!|CALC!|ERROR!|#{2,})|Err:\d+",
    Look.DATE: rf"(?i)(?:[a-z]{{3,9}},?\s)?(?:{'|'.join(_DATES)})(?:,?[T\s]{_TIME})?|{_TIME}|\d{{8}}T\d{{4,6}}Z?",
    Look.OTHER_DIGITS: rf"{_SIGN}(?![0-9])\d[\d.,．٫]*",
    Look.GROUPED: rf"{_SIGN}[1-9]\d{{0,2}}(?:[.,'’\s_]\d{{2,3}})*[.,'’\s_]\d{{3}}(?:[.,]\d+)?",
    Look.DECORATED: (
        rf"\(?{_SIGN}{_CURRENCY}\s?\(?{_SIGN}{_AMOUNT}[kKM]?\)?|\({_AMOUNT}%?\)|{_AMOUNT}[-*]"
        rf"|[<>≤≥~']\s?{_SIGN}{_AMOUNT}"
        rf'|="?{_SIGN}{_AMOUNT}"?|{_SIGN}{_AMOUNT}(?!st$|nd$|rd$|th$)(?:[%‰$€£¥°"]|[^\W\d])(?:[^\W\d]|[/.²³°]){{0,11}}'
    ),
}
_LONGEST_QUANTITY = 64
_LONGEST_REMEDY = 500


def clean(text: str) -> str:
    """A name or level without outer spaces, in one Unicode composition."""
    # Fixed-width exports pad text with NULs.
    stripped = text.rstrip("\0").strip()
    # After `, ` the parser takes quotes for text.
    if text[:1] == " " and len(stripped) > 1 and stripped[0] == stripped[-1] == '"':
        stripped = stripped[1:-1].strip()
    return unicodedata.normalize("NFC", stripped)


def number_in(text: str, decimal: str = ".") -> str | None:
    """The cell as Python spells numbers, if it is one."""
    if len(text) > 400 or not _NUMBERS[decimal].fullmatch(text):
        return None
    return text.replace(",", ".") if text.isascii() else re.sub(f"[{MINUS_SIGNS}]", "-", text.replace(",", "."))


def value_of(text: str, decimal: str = ".") -> Decimal | None:
    """Exact, since long IDs can be one float."""
    number = number_in(text, decimal)
    return None if number is None or len(number.lower().partition("e")[2]) > 4 else Decimal(number)


def shows_mark(text: str, decimal: str) -> bool:
    """Whether the cell can be read only with this decimal mark."""
    return decimal in text and bool(number_in(text, decimal)) and not _COULD_BE_GROUPED.fullmatch(text)


def look_of(text: str, decimal: str) -> Look:
    if number := number_in(text, decimal):
        return Look.PADDED if _PADDED.fullmatch(text) else Look.INFINITE if math.isinf(float(number)) else Look.NUMBER
    if len(text) > _LONGEST_QUANTITY or not re.search(r"(?i)[\d#∞]|inf", text):
        return Look.WORD
    if shows_mark(text, "." if decimal == "," else ","):
        return Look.OTHER_MARK
    return next((look for look, pattern in _LOOKS.items() if re.fullmatch(pattern, text)), Look.WORD)


def is_utf8(text: str) -> bool:
    """Text is decoded with surrogateescape, which marks the bytes that were not UTF-8."""
    return text.isascii() or not re.search("[\udc80-\udcff]", text)


def not_utf8(place: str, text: str = "") -> DataError:
    shown = f": {quoted(text.encode(errors='surrogateescape').decode(errors='replace'))}" if text else ""
    return DataError(
        f"{place} is not UTF-8 text{shown}",
        "Name its encoding, such as --encoding cp1252 or --encoding utf-16, or save it as UTF-8",
    )


def second_table(place: str, omit_option: str) -> DataError:
    return DataError(
        f"{place} repeats the header, so a second table starts there",
        f"To read the first alone, add {omit_option} or, to fit them together, save each as a file and name them all",
    )


class Stray(NamedTuple):
    """A cell that does not belong in its column."""

    place: str
    column: str
    text: str
    decimal: str
    line: int
    # Of its file.
    omitted: Omitted
    first_line: int

    def error(self, could_be_factor: bool) -> DataError:
        if not is_utf8(self.text):
            return not_utf8(f"{self.place}: column {quoted(self.column)}", self.text)
        if self.text.lstrip("\ufeff").strip('"').casefold() == self.column.casefold():
            return second_table(self.place, self.omitted.option(self.line, END))
        look = look_of(self.text, self.decimal)
        cause, hint = self._explanation(look)
        if could_be_factor and look is not Look.ERROR:
            # No full stop, which would be pasted with the option before it.
            hint += f" or, if its values are labels, add --factor {shlex.quote(self.column)}"
        return DataError(f"{self.place}: column {quoted(self.column)} holds {quoted(self.text)}, {cause}", hint)

    def not_a_date(self, date_format: str) -> DataError:
        if look_of(self.text, self.decimal) is Look.ERROR or not is_utf8(self.text):
            return self.error(could_be_factor=False)
        return DataError(
            f"{self.place}: column {quoted(self.column)} holds {quoted(self.text)}, not a date in {date_format!r}",
            f"Correct it. If that means missing, add {na_option(self.text)} or, if the column's values are labels, "
            f"add --factor {shlex.quote(self.column)}",
        )

    def _explanation(self, look: Look) -> tuple[str, str]:
        as_missing = f"that means missing, add {na_option(self.text)}"
        match look:
            case Look.INFINITE:
                return "which is infinite", f"Correct it or, if {as_missing}"
            case Look.ERROR:
                return "a spreadsheet error", f"Mend the formula or, if {as_missing}"
            case Look.DATE:
                return "a date or time", "Leave it out or, if all its cells are dates, give their --date-format"
            case Look.DECORATED:
                return "a number with a unit, currency, percent sign or brackets", "Save the bare number"
            case Look.OTHER_DIGITS:
                return "which is not in the digits 0 to 9", "Save it in those"
            case Look.GROUPED:
                return _grouping_explanation(self.text)
            case Look.OTHER_MARK if self.decimal == ".":
                return "which has a decimal comma", "Add --decimal , if all the file's numbers are written so"
            case Look.OTHER_MARK:
                return ("but the file is read with decimal commas", "Use one decimal mark, and name it with --decimal")
        if self.line == self.first_line:
            as_missing = f"this is a row of units, add {self.omitted.option(self.line)} or, if {as_missing}"
        return "which is not a number", f"If {as_missing}"


def na_option(text: str) -> str:
    """Joined by `=` where the text would pass for an option or a file."""
    stands_alone = re.fullmatch(r"-|-[\d.].*|[^-].*", text) and not re.search(r"\.[a-z]", text, re.IGNORECASE)
    return f"--na{' ' if stands_alone else '='}{shlex.quote(text[:_LONGEST_REMEDY])}"


def _grouping_explanation(text: str) -> tuple[str, str]:
    mark = re.sub(rf"[-+{MINUS_SIGNS}\d]", "", text)[0].replace("’", "'")
    options = "--decimal , --thousands ." if mark == "." else f"--thousands {shlex.quote(mark.strip() or ' ')}"
    if _COULD_BE_GROUPED.fullmatch(text):
        return (
            f"where {mark!r} could group thousands or mark decimals",
            f"Add {options} for thousands, or --decimal {mark} for decimals",
        )
    return "which has grouping marks", f"Add {options}"
