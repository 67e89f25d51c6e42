"""Between Arrow and numpy by way of buffers: the usual conversions import pandas wherever it is installed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from lmcli.core.types import Bools, Bytes, Floats, Ints

NUMBERS = pa.float64()
LEVELS = pa.dictionary(pa.int32(), pa.binary())
TEXT = pa.binary()


def values_of(array: pa.Array, dtype: type[np.number] | type[float]) -> np.ndarray:
    """Whatever the buffer holds, under nulls too."""
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]


def _bits(buffer: pa.Buffer, array: pa.Array) -> Bools:
    bits = np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def is_null(array: pa.Array) -> Bools:
    return ~_bits(array.buffers()[0], array) if array.null_count else np.zeros(len(array), dtype=bool)


def is_true(array: pa.Array) -> Bools:
    return _bits(array.buffers()[1], array) & ~is_null(array)


def bytes_of(text: pa.Array) -> tuple[Bytes, Ints]:
    """All the characters of a text array, and where each cell starts among them."""
    offsets = np.frombuffer(text.buffers()[1], np.int32, text.offset + len(text) + 1)[text.offset :]
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def holds_numbers(batch: pa.RecordBatch) -> bool:
    return all(kind == NUMBERS for kind in batch.schema.types)


def matrix_of(batch: pa.RecordBatch) -> Floats:
    """One row for each column, with NaN for null."""
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)).T


def _validity(valid: Bools) -> pa.Buffer | None:
    return None if valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))


def float_array(values: Floats) -> pa.Array:
    """NaN becomes null."""
    values = np.ascontiguousarray(values)
    return pa.Array.from_buffers(NUMBERS, len(values), [_validity(np.isfinite(values)), pa.py_buffer(values)])


def index_array(values: Ints) -> pa.Array:
    return pa.Array.from_buffers(pa.int32(), len(values), [None, pa.py_buffer(values.astype(np.int32))])


def text_array(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="surrogateescape") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)]).astype(np.int32)
    return pa.Array.from_buffers(TEXT, len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))])


def text_at(array: pa.Array, row: int) -> str:
    return (array[row].as_py() or b"").decode(errors="surrogateescape")


def nulled(text: pa.Array, null: Bools) -> pa.Array:
    valid = np.r_[np.ones(text.offset, dtype=bool), ~(null | is_null(text))]
    return pa.Array.from_buffers(text.type, len(text), [_validity(valid), *text.buffers()[1:]], offset=text.offset)
