"""What a cell's text looks like: a number, a date, an amount with its unit, or a word."""

import math
import re
import unicodedata
from decimal import Decimal
from enum import Enum, auto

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
COULD_BE_GROUPED = re.compile(rf"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}")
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


def is_number_text(text: str) -> bool:
    """With either decimal mark."""
    return number_in(text.replace(",", ".")) is not None


def value_of(text: str, decimal: str = ".") -> Decimal | None:
    """Exact, since long IDs can be one float."""
    number = number_in(text, decimal)
    return None if number is None or len(number.lower().partition("e")[2]) > 4 else Decimal(number)


def shows_mark(text: str, decimal: str) -> bool:
    """Whether the cell can be read only with this decimal mark."""
    return decimal in text and bool(number_in(text, decimal)) and not COULD_BE_GROUPED.fullmatch(text)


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


def natural_key(text: str) -> str:
    """Sorts week 2 before week 10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), text)
