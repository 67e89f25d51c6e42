"""Rows without number, written block by block inside Arrow."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli import limits
from lmcli.analysis.annotation import RowColumn, RowStream
from lmcli.core.factors import Levels
from lmcli.data import arrow
from lmcli.errors import Notice, UsageError
from lmcli.render.escape import inert
from lmcli.render.machine import delimited, distinct, warning_records
from lmcli.report.model import Table, Value


def delimited_rows(stream: RowStream, delimiter: str) -> Iterator[bytes]:
    header = delimited([[*stream.input_names, *map(inert, stream.added)]], delimiter).encode(errors="surrogateescape")
    # Nothing is written until the first block has been read without fault.
    for batch in stream.batches(partial(_delimited_block, delimiter=delimiter)):
        yield header + bytes(batch) if header else batch
        header = b""
    yield header


def json_rows(stream: RowStream, notices: Callable[[], list[Notice]]) -> Iterator[bytes]:
    keys = [json.dumps(name) + ": " for name in distinct([*stream.input_names, *stream.added])]
    opening = b'{"rows": ['
    for batch in filter(len, stream.batches(partial(_json_block, keys=keys))):
        yield opening + bytes(batch[1:]) if opening else batch
        opening = b""
    yield opening + f'\n], "warnings": {json.dumps(warning_records(notices()))}}}\n'.encode()


def collected_rows(stream: RowStream) -> Table:
    """For the formats that must see every row to lay any out."""
    rows: list[tuple[Value, ...]] = []
    for batch in stream.batches(lambda columns, count: (columns, count)):
        columns, count = batch
        if len(rows) + count > limits.LAID_OUT_ROWS:
            raise UsageError(
                f"this format is limited to {limits.LAID_OUT_ROWS:,} rows", "Use --format csv, tsv or json"
            )
        rows += zip(
            *(
                column.tolist() if isinstance(column, np.ndarray) else _decoded(_text(column, count))
                for column in columns
            )
        )
    return Table(tuple(distinct([*stream.input_names, *stream.added])), rows)


def _text(column: RowColumn, count: int) -> pa.Array:
    if column is None:
        return pa.nulls(count, arrow.TEXT)
    if isinstance(column, Levels):
        return arrow.text_array(column.labels).take(arrow.index_array(column.codes))
    return arrow.float_array(column).cast(pa.string()).view(arrow.TEXT) if isinstance(column, np.ndarray) else column


def _decoded(text: pa.Array) -> list[str]:
    return [(cell or b"").decode(errors="replace") for cell in text.to_pylist()]


def _joined(*pieces: str | pa.Array, null: str = "") -> pa.Array:
    """The last piece goes between the others."""
    scalars = (arrow.text_array([piece])[0] if isinstance(piece, str) else piece for piece in pieces)
    return pc.binary_join_element_wise(*scalars, null_handling="replace", null_replacement=null)


def _delimited_block(columns: list[RowColumn], count: int, delimiter: str) -> Any:
    if not count:
        return b""
    cells = [_text(column, count) for column in columns]
    for at, column in enumerate(columns):
        if isinstance(column, pa.Array):
            characters, offsets = arrow.bytes_of(column)
            special = (
                (characters == ord(delimiter)) | (characters == ord('"')) | (characters == 10) | (characters == 13)
            )
            if special.any():
                plain = np.diff(np.flatnonzero(special).searchsorted(offsets)) == 0
                cells[at] = pc.coalesce(
                    arrow.nulled(column, ~plain), _joined('"', pc.replace_substring(column, '"', '""'), '"', "")
                )
    return arrow.bytes_of(_joined(*cells[:-1], _joined(cells[-1], "\n", ""), delimiter))[0].data


def _json_block(columns: list[RowColumn], count: int, keys: list[str]) -> Any:
    if not count:
        return b""
    pieces: list[str | pa.Array] = []
    for at, (key, column) in enumerate(zip(keys, columns)):
        text = _text(column, count)
        if column is not None and not isinstance(column, np.ndarray):
            characters = arrow.bytes_of(text)[0]
            if ((characters < 32) | (characters > 126) | (characters == ord('"')) | (characters == ord("\\"))).any():
                text = arrow.text_array(list(map(json.dumps, _decoded(text))))
            else:
                text = _joined('"', text, '"', "")
        pieces += [(", " if at else ",\n{") + key, text]
    return arrow.bytes_of(_joined(*pieces, "}", "", null="null"))[0].data
