"""Saved models as JSON text: versions, the checksum, and what to say of a file that cannot be used."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np

from lmcli import __version__
from lmcli.analysis.saved import version_1
from lmcli.analysis.saved.conversion import Description, from_file, to_file
from lmcli.analysis.saved.model import SavedModel
from lmcli.analysis.saved.schema import FORMAT, VERSION, File
from lmcli.core.types import Cell
from lmcli.errors import DataError


def dumps(model: SavedModel, descriptions: Mapping[Cell, Description]) -> bytes:
    content = msgspec.to_builtins(to_file(model, descriptions), enc_hook=np.generic.item)
    top = {"format": FORMAT, "version": VERSION, "written_by": f"lmcli {__version__}"}
    return json.dumps(top | content | {"checksum": _checksum(content)}, allow_nan=False).encode() + b"\n"


def load(path: str) -> SavedModel:
    with reading(path) as file:
        return from_file(file)


@contextmanager
def reading(path: str) -> Iterator[File]:
    """Whatever the block finds wrong with the file's contents is reported as damage."""
    try:
        yield _read(path)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}", "Check the path and its permissions") from None
    except (ValueError, OverflowError, RecursionError, msgspec.ValidationError) as error:
        raise DataError(f"{path} is a damaged model file: {error!s:.200}", "Save the model again") from None


def _read(path: str) -> File:
    with Path(path).open("rb") as file:
        # A data file given by mistake is not read through.
        start = file.read(4096)
        content = json.loads(start + file.read()) if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") else {}
    if content.get("format") != FORMAT:
        raise DataError(f"{path} is not an lmcli model", "Make one with lmcli fit --save, and name it before the data")
    version = content.get("version")
    if version == 1:
        return version_1.migrated(content)
    if isinstance(version, int) and version > VERSION:
        raise DataError(
            f"{path} is in model format {version}, newer than this lmcli reads ({VERSION})", "Upgrade lmcli"
        )
    if version != VERSION:
        raise ValueError("its version is unknown")
    checked = msgspec.convert(content, File)
    if content.get("checksum") != _checksum(content):
        raise ValueError("its contents do not match its checksum")
    return checked


def _checksum(content: dict[str, object]) -> int:
    """Of the values and not their text, so that a tool may lay the JSON out afresh."""
    covered = {key: content[key] for key in File.__struct_fields__ if key in content}
    return zlib.crc32(json.dumps(_with_floats(covered), sort_keys=True).encode())


def _with_floats(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_floats(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_floats, value))
    return value + 0.0 if isinstance(value, int | float) else value
