"""Typed columns as the numbers or text that a CSV file would hold."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.core.types import Floats
from lmcli.data import arrow

_TICKS_IN_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_UUID = pa.binary(16)


def is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
    return any(test(kind) for test in tests)


def as_numbers(column: pa.Array, missing: list[float]) -> pa.Array:
    if pa.types.is_duration(column.type):
        ticks = arrow.values_of(column, np.int64)
        return arrow.float_array(np.where(arrow.is_null(column), np.nan, ticks / _TICKS_IN_A_SECOND[column.type.unit]))
    if column.type == pa.float32() and missing:
        # Widened, -999.9 would no longer equal the -999.9 of --na.
        with np.errstate(over="ignore"):
            codes = np.array(missing).astype(np.float32)
        column = arrow.nulled(column, np.isin(arrow.values_of(column, np.float32), codes))
    # By way of text a decimal gets the nearest double, as it would from a CSV file.
    return (column.cast(pa.string()) if pa.types.is_decimal(column.type) else column).cast(arrow.NUMBERS, safe=False)


def as_text(column: pa.Array) -> pa.Array:
    """Null where the column is. Raises an Arrow error for lists and the like."""
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if column.type == _UUID:
        return _uuids(column)
    if pa.types.is_duration(column.type):
        column = as_numbers(column, [])
    text = column if column.type == arrow.TEXT else column.cast(pa.string())
    if column.type == arrow.NUMBERS:
        text = _without_exponents(text, arrow.values_of(column, float))
    return (pc.ascii_upper(text) if pa.types.is_boolean(column.type) else text).cast(arrow.TEXT)


def as_json(column: pa.Array) -> pa.Array:
    """For a column that is only passed on."""

    def other(value: object) -> str:
        return value.hex() if isinstance(value, bytes) else str(value)

    cells = column.to_pylist()
    return arrow.text_array(["" if cell is None else json.dumps(cell, default=other).strip('"') for cell in cells])


def _without_exponents(text: pa.Array, values: Floats) -> pa.Array:
    """Arrow would write the ID 12345678901 as 1.2345678901e+10."""
    is_long = (np.abs(values) >= 1e10) & (np.abs(values) < 2**53) & (values == np.floor(values)) & ~arrow.is_null(text)
    if not is_long.any():
        return text
    return pc.coalesce(arrow.float_array(np.where(is_long, values, np.nan)).cast(pa.int64()).cast(pa.string()), text)


def _uuids(column: pa.Array) -> pa.Array:
    octets = np.frombuffer(column.buffers()[1], np.uint8, 16 * len(column), 16 * column.offset).reshape(-1, 16)
    digits = _HEX_DIGITS[np.stack([octets >> 4, octets & 15], axis=2).reshape(-1, 32)]
    characters = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
    text = pa.Array.from_buffers(pa.binary(36), len(column), [None, pa.py_buffer(characters)]).cast(arrow.TEXT)
    return arrow.nulled(text, arrow.is_null(column))
