"""Spellings of dates, in the notation of strptime."""

import re

ISO = "%Y-%m-%d"
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
USUAL_FORMATS = (
    ISO,
    *(
        mark.join(order)
        for mark in "/.-"
        for year in ("%Y", "%y")
        for order in (("%d", "%m", year), ("%m", "%d", year))
    ),
    *("%Y/%m/%d", "%Y.%m.%d", "%y-%m-%d", "%Y-%m", "%Y/%m", "%m/%Y", "%Y年%m月%d日"),
    *("%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%d-%b-%y", "%d %b %y", "%d%b%y", "%Y-%b-%d"),
    *("%b %d, %Y", "%b %d %Y", "%b %Y", "%b-%Y"),
)

_MONTH_NAME = rf"(?P<month>{'|'.join([*MONTHS, 'sept', *(month[:3] for month in MONTHS)])})\.?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_SECOND = r"(?P<second>\d\d(?:[.,]\d+)?)"
_HALF = "(?P<half>[ap]m)"
_ZONE = r"(?:z|utc|gmt|(?P<zone>[-+]\d\d(?::?\d\d)?))"
_TIME = rf"(?:,?[t ] ?(?P<hour>\d\d?):(?P<minute>\d\d)(?::{_SECOND})? ?{_HALF}? ?{_ZONE}?)?"
_DIRECTIVES = {
    "%Y": r"(?P<year>\d{4})",
    "%y": r"(?P<year>\d\d)",
    "%m": r"(?P<month>\d\d?)",
    "%b": _MONTH_NAME,
    "%B": _MONTH_NAME,
    "%d": r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
    "%a": _WEEKDAY,
    "%A": _WEEKDAY,
    "%H": r"(?P<hour>\d\d?)",
    "%I": r"(?P<hour>\d\d?)",
    "%M": r"(?P<minute>\d\d)",
    "%S": _SECOND,
    "%p": _HALF,
    "%z": _ZONE,
}


def pattern_of(date_format: str) -> str:
    """A regular expression with a group for each part. It allows a weekday before, and a time of day after."""
    pieces = re.findall("%.?|[^%]+", date_format, re.DOTALL)
    if unknown := [piece for piece in pieces if piece[0] == "%" and piece not in _DIRECTIVES]:
        raise ValueError(f"{unknown[0]} is not one of {' '.join(_DIRECTIVES)}")
    pattern = "".join(_DIRECTIVES.get(piece) or re.sub(r"[!-/:-@[-`{-~]", r"\\\g<0>", piece) for piece in pieces)
    groups = re.findall(r"\(\?P<(\w+)>", pattern)
    if not {"year", "month"} <= set(groups) or len(set(groups)) < len(groups):
        raise ValueError("it needs a year and a month, and no part twice, as in '%d/%m/%Y'")
    # With nothing between them, only their widths tell the numbers apart.
    if re.search("%[YymdHIM]%[YymdHIMS]", date_format):
        pattern = pattern.replace(r"\d\d?", r"\d\d")
    has_time = set(groups) - {"year", "month", "day"}
    return f"(?i)^(?:{_WEEKDAY},? )?{pattern}{'' if has_time else _TIME}$"
