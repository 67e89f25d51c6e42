"""Dates and timestamps from text, as days since 1970-01-01 in UTC."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.core.types import Bools, Floats
from lmcli.data import arrow
from lmcli.data.cells.date_formats import ISO, MONTHS, pattern_of

_MICROSECONDS_A_DAY = 86_400e6


def days_from_text(cells: pa.Array, date_format: str, missing: tuple[str, ...] = ()) -> tuple[Floats, Bools]:
    """The days, NaN where there are none; and which of those cells are not missing either."""
    spellings = arrow.text_array(["", *missing])
    if date_format == ISO:
        absent = arrow.is_true(pc.is_in(cells, spellings)) | arrow.is_null(cells)
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                stamps = arrow.nulled(cells, absent).cast(pa.string()).cast(pa.timestamp("us", zone))
                days = arrow.values_of(stamps, np.int64) / _MICROSECONDS_A_DAY
                return np.where(absent, np.nan, days), np.zeros(len(cells), dtype=bool)
    encoded = cells.dictionary_encode(null_encoding="encode")
    distinct = pc.ascii_trim(encoded.dictionary.view(pa.string()), ' \t"').view(arrow.TEXT)
    absent = arrow.is_true(pc.is_in(distinct, spellings)) | arrow.is_null(distinct)
    days = np.where(absent, np.nan, _days(distinct, date_format))
    codes = arrow.values_of(encoded.indices, np.int32)
    return days[codes], (np.isnan(days) & ~absent)[codes]


def _days(cells: pa.Array, date_format: str) -> Floats:
    """Arrow's own strptime takes 24 for a year, and 30 February for a day."""
    found = pc.extract_regex(cells, pattern_of(date_format).encode(errors="surrogateescape"))
    names = [field.name for field in found.type]

    def part(name: str, otherwise: float = 0) -> Floats:
        if name not in names:
            return np.full(len(cells), float(otherwise))
        encoded = found.field(name).dictionary_encode(null_encoding="encode")
        values = [_number(name, text.decode()) if text else otherwise for text in encoded.dictionary.to_pylist()]
        return np.array(values, dtype=float)[arrow.values_of(encoded.indices, np.int32)]

    month, day, hour, minute, second = part("month", 1), part("day", 1), part("hour"), part("minute"), part("second")
    months = ((part("year", 1970) - 1970) * 12 + month - 1).astype(np.int64).view("M8[M]")
    start, end = (each.astype("M8[D]").view(np.int64) for each in (months, months + np.timedelta64(1, "M")))
    half = part("half", -1)
    valid = ~arrow.is_null(found) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    valid &= (hour <= np.where(half < 0, 24, 12)) & (minute < 60) & (second < 61)
    hour = np.where(half < 0, hour, hour % 12 + half)
    seconds = (start + day - 1) * 86_400 + hour * 3600 + (minute - part("zone")) * 60
    return np.where(valid, (seconds * 1e6 + np.round(second * 1e6)) / _MICROSECONDS_A_DAY, np.nan)


def _number(name: str, text: str) -> float:
    match name:
        case "year" if len(text) == 2:
            return int(text) + (1900 if int(text) >= 69 else 2000)
        case "month" if text.isalpha():
            return [month[:3] for month in MONTHS].index(text[:3].lower()) + 1
        case "half":
            return 12 * (text.lower() == "pm")
        case "zone":
            return int(text[0] + "1") * (60 * int(text[1:3]) + int(text[3:].lstrip(":") or 0))
    return float(text.replace(",", "."))
