"""Compressed files as streams of what they hold."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa

from lmcli import limits
from lmcli.data.streams.formats import has_data_extension
from lmcli.errors import DataError, listed, quoted

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


@contextmanager
def decompressed(raw: IO[bytes], compression: str, name: str) -> Iterator[Any]:
    """Arrow's own readers refuse gzip that is padded with zeros, and zstd with a long window."""
    damage: type[Exception]
    if compression == "zip":
        with opened_zip(raw) as archive, archive.open(_data_file(archive, name)) as member:
            yield member
        return
    if compression == "gzip":
        from isal import igzip, isal_zlib

        stream, damage = igzip.open(raw), isal_zlib.error
    elif compression == "zstd":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        window = zstd.DecompressionParameter.window_log_max
        stream, damage = zstd.open(raw, options={window: window.bounds()[1]}), zstd.ZstdError
    elif compression == "xz":
        import lzma

        stream, damage = lzma.LZMAFile(raw), lzma.LZMAError  # noqa: SIM115
    else:
        stream, damage = pa.CompressedInputStream(raw, compression), pa.ArrowInvalid
    try:
        with stream:
            yield stream
    except (EOFError, damage) as error:
        raise OSError(str(error)) from None


@contextmanager
def opened_zip(raw: IO[bytes]) -> Iterator[ZipFile]:
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(raw) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise OSError(str(error)) from None


def is_workbook(raw: IO[bytes]) -> bool:
    """Of a zip archive, which most workbooks are."""
    with opened_zip(raw) as archive:
        return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def encrypted(name: str) -> DataError:
    return DataError(f"{name} is encrypted", "Open it with its password, and save a copy that has none")


def too_large(name: str, limit: int) -> DataError:
    return DataError(f"{name} expands to more than the limit of {limit >> 30} GB", "Unpack it, and name what it holds")


def _data_file(archive: ZipFile, name: str) -> ZipInfo:
    """Hidden files do not count, nor do documents beside the data."""
    files = [each for each in archive.infolist() if not each.is_dir() and not _is_hidden(each.filename)]
    data = [each for each in files if has_data_extension(each.filename) and not _is_document(each.filename)] or files
    if len(data) != 1:
        held = f"several files: {listed(quoted(each.filename) for each in data)}" if data else "no file"
        raise DataError(f"{name} holds {held}", "It must hold one data file. Unpack it, and name the files to read")
    if data[0].flag_bits & 1:
        raise encrypted(name)
    if data[0].file_size > limits.ZIPPED_BYTES:
        raise too_large(name, limits.ZIPPED_BYTES)
    return data[0]


def _is_hidden(path: str) -> bool:
    return PurePosixPath(path).name.startswith(".")


def _is_document(path: str) -> bool:
    return PurePosixPath(path).name.lower().startswith(("readme", "licen"))
