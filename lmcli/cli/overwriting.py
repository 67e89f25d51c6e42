"""Files that an output must not replace. In `--rows *.csv`, the shell makes the first data file the output."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lmcli.errors import LmcliError, UsageError

if TYPE_CHECKING:
    from lmcli.data.dataset import Dataset
    from lmcli.data.files import DataFile

_MODEL_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{.*"format"\s*:\s*"lmcli-model"', re.DOTALL)
_REMEDY = "Name another file to write, or remove this one first"


def check_is_model(path: str) -> None:
    with Path(path).open("rb") as file:
        start = file.read(4096)
    if start and not _MODEL_START.match(start):
        raise UsageError(f"{path} is not an lmcli model, and --save would overwrite it", _REMEDY)


def check_are_not_data(paths: Sequence[str], data: Dataset) -> None:
    for path in paths:
        try:
            source = replace(data.source, paths=(path,), sheet=None, omitted=(), scheduler=None, on_open=None)
            (old,) = type(data)(source, data.header.names).files
        except LmcliError:
            continue
        is_like = _has_columns_of if source.header else _has_cells_like
        if any(is_like(old, file) for file in data.files):
            raise UsageError(f"{path} has the columns of the input, and would be overwritten", _REMEDY)


def _has_columns_of(old: DataFile, file: DataFile) -> bool:
    """In any order, give or take a few. Rows that we wrote have the input's columns too, and fitted values."""
    from lmcli.data.names import folded

    its, inputs = (set(map(folded, each.header.names)) for each in (old, file))
    fewer, more = sorted((its, inputs), key=len)
    is_ours = any(name.endswith("fitted") for name in its - inputs)
    return fewer <= more and 2 * len(fewer) > len(more) and not is_ours


def _has_cells_like(old: DataFile, file: DataFile) -> bool:
    """Without a header: as many columns, and a number in the first row, where all that we write has names."""
    from lmcli.data.cells.looks import is_number_text

    width = len(old.header.names)
    first_row = (cell for at in range(width) for cell in old.sample(at)[:1])
    return width == len(file.header.names) and any(map(is_number_text, first_row))
