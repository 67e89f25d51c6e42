"""Cells that call their row a total or an average, in any column of a file."""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lmcli.core.types import Ints
from lmcli.data import arrow
from lmcli.data.cells.looks import clean
from lmcli.data.files import DataFile

_LABEL = (
    r"(?i)(?<![^\W_])(?:(?:sub|grand)?tota(?:l[est]?|al|ux)|sums?|(?:zwischen)?summe|somme|s[uo]ma|(?:ins)?gesamt"
    r"|overall|^all(?!\S)|averages?|avg|means?|mittelwert|durchschnitt|moyenne|m[eé]dia|promedio|gemiddelde"
    r"|итого|всего|среднее|合計|合计|小計|小计|总计|平均)(?![^\W\d_])"
)
_LONGEST_LABEL = 120
CHUNK_BYTES = 2**18


class Label(NamedTuple):
    column: int
    text: str


def labels_on(lines: Ints, file: DataFile) -> dict[int, Label]:
    """Reads no further than the last of the lines."""
    labels: dict[int, Label] = {}
    if not len(lines) or not (columns := file.text_columns()):
        return labels
    with closing(file.chunks(CHUNK_BYTES, columns)) as chunks:
        for _, _, chunk in chunks:
            present = file.read(chunk, {columns[0]: arrow.TEXT}).lines
            if len(rows := np.flatnonzero(np.isin(present, lines))):
                batch = file.read(chunk, dict.fromkeys(columns, arrow.TEXT)).batch
                for column, cells in zip(columns, batch.columns):
                    labels |= {int(present[row]): Label(column, text) for row, text in _labelled(cells, rows)}
            if present.max(initial=0) >= lines.max():
                break
    return labels


def _labelled(cells: pa.Array, rows: Ints) -> Iterator[tuple[int, str]]:
    if arrow.bytes_of(cells)[0].max(initial=0) < ord("A"):
        return
    texts = cells.to_pylist()
    short = {text for row in rows.tolist() if len(text := texts[row] or b"") <= _LONGEST_LABEL}
    if labels := {text for text in short if re.search(_LABEL, text.decode(errors="replace"))}:
        yield from ((row, clean(texts[row].decode(errors="replace"))) for row in rows if texts[row] in labels)
