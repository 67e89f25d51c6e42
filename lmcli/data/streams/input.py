"""Files and pipes as streams of UTF-8 bytes that can be opened again for each pass."""

from __future__ import annotations

import codecs
import io
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from lmcli import limits
from lmcli.data.cells.looks import natural_key
from lmcli.data.omitted import Omitted
from lmcli.data.source import STANDARD_INPUT, Source
from lmcli.data.streams.archives import decompressed, is_workbook, too_large
from lmcli.data.streams.formats import COMPRESSIONS, FORMATS, SIGNATURE_BYTES, recognised
from lmcli.data.streams.pipes import Joined, Replay, Spool
from lmcli.errors import DataError

_PART_NAME = re.compile(r"[^.]+|.*\.(parquet|parq|pq)(\.(gzip|snappy|zstd))?", re.IGNORECASE)
_PIECE_BYTES = 2**18
_STRETCHES, _STRETCH_BYTES = 16, 2**16


class Input:
    """One file, pipe or directory of Parquet parts."""

    def __init__(self, path: str, source: Source) -> None:
        encoding = source.encoding
        self.name = "standard input" if path == STANDARD_INPUT else path
        self.encoding = None if encoding and codecs.lookup(encoding).name == "utf-8" else encoding
        self.omitted = Omitted.of(path, source.paths, source.omitted)
        self._path = Path(path).absolute()
        self._spool: Spool | None = None
        self._unpacked: IO[bytes] | None = None
        self.size: int | None = None
        self.compression: str | None = None
        self.parts: list[Input] = []
        with self._reading():
            if path == STANDARD_INPUT:
                self._spool = Spool(sys.stdin.buffer)
            elif self._path.is_dir():
                parts = (Input(str(part), Source(())) for part in _parquet_parts(Path(path)))
                # Text with no extension is such as a LICENSE. With one, it is a damaged part.
                self.parts = [part for part in parts if part.format != "text" or part._path.suffix]
            elif stat.S_ISREG((status := self._path.stat()).st_mode):
                self.size = status.st_size
            else:
                self._spool = Spool(self._path.open("rb"))
        self.use_local_copy()
        self.format: str = "directory" if self.size is None and not self.is_pipe else self._recognised()

    def __getstate__(self) -> dict[str, Any]:
        """A worker unpacks its own copy."""
        return vars(self) | {"_unpacked": None}

    @property
    def is_pipe(self) -> bool:
        return self._spool is not None

    @property
    def is_plain(self) -> bool:
        """Whether a position in the text is a position in a file."""
        return not (self.compression or self.encoding or self.is_pipe or self.omitted.ranges)

    def last_pass(self) -> None:
        """A pipe need not be kept from here on."""
        if self._spool:
            self._spool.keeping = False

    def check_unchanged(self) -> None:
        with self._reading():
            if not self.is_pipe and _version(self._path) != self._version:
                raise DataError(
                    f"{self.name} changed while it was being read", "Run again once it is complete, or work from a copy"
                )

    def fingerprint(self) -> tuple[int, int]:
        """The file's size, and a checksum of stretches from end to end. A copy has the same."""
        if self.parts:
            sizes, checksums = zip(*(part.fingerprint() for part in self.parts))
            return sum(sizes), zlib.crc32(repr(checksums).encode())
        with self.raw() as file:
            size, checksum = file.seek(0, os.SEEK_END), 0
            for stretch in range(_STRETCHES):
                file.seek(max(size - _STRETCH_BYTES, 0) * stretch // (_STRETCHES - 1))
                checksum = zlib.crc32(file.read(_STRETCH_BYTES), checksum)
        return size, checksum

    def use_local_copy(self) -> None:
        """On another machine, changes count from the file as it is there now."""
        with self._reading():
            self._version = [] if self.is_pipe else _version(self._path)

    @contextmanager
    def raw(self, seekable: bool = False) -> Iterator[IO[bytes]]:
        with self._reading():
            if self._spool is None:
                with self._path.open("rb") as file:
                    yield file
            else:
                yield self._spool.drained() if seekable else io.BufferedReader(Replay(self._spool))

    @contextmanager
    def text(self, start: int = 0) -> Iterator[tuple[Any, IO[bytes]]]:
        """The text from byte `start` on, and the stream beneath, whose position shows progress."""
        with ExitStack() as stack:
            stream, raw = stack.enter_context(self._content())
            if self.encoding:
                stream = pa.transcoding_input_stream(pa.input_stream(stream), self.encoding, "utf-8")
            if self.omitted.ranges:
                pieces = iter(partial(stream.read, _PIECE_BYTES), b"")
                stream = io.BufferedReader(Joined(self.omitted.blanked(pieces)))
            if self.is_plain:
                stream.seek(start)
            else:
                for left in range(start, 0, -(2**20)):
                    stream.read(min(left, 2**20))
            yield stream, raw

    @contextmanager
    def whole(self) -> Iterator[IO[bytes]]:
        """For a format that is not read from start to end. An archive is unpacked once, into a file with no name."""
        if self.compression and not self._unpacked:
            from tempfile import TemporaryFile

            with self._content() as (stream, _):
                unpacked = TemporaryFile()  # noqa: SIM115
                while unpacked.write(stream.read(_PIECE_BYTES)):
                    if unpacked.tell() > limits.UNPACKED_BYTES:
                        raise too_large(self.name, limits.UNPACKED_BYTES)
            self._unpacked = unpacked
        with self.raw(seekable=True) as raw:
            file = self._unpacked or raw
            file.seek(0)
            yield file

    @contextmanager
    def _content(self) -> Iterator[tuple[Any, IO[bytes]]]:
        with (
            self.raw(seekable=self.compression == "zip") as raw,
            decompressed(raw, self.compression, self.name) if self.compression else nullcontext(raw) as stream,
        ):
            yield stream, raw

    def _recognised(self) -> str:
        with self.raw() as raw:
            self.compression = recognised(raw.read(SIGNATURE_BYTES), COMPRESSIONS)
        if self.compression == "zip":
            with self.raw(seekable=True) as raw:
                self.compression = None if is_workbook(raw) else "zip"
        with self._content() as (stream, _):
            return recognised(stream.read(SIGNATURE_BYTES), FORMATS) or "text"

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise DataError(f"{self.name} is not {self.encoding} text: {error}", "Give another --encoding") from None
        except (OSError, pa.ArrowException) as error:
            if reason := getattr(error, "strerror", None):
                raise DataError(f"cannot read {self.name}: {reason}", "Check the path and its permissions") from None
            raise DataError(f"{self.name} is truncated or damaged: {error}", "Copy or export it again") from None


def _parquet_parts(folder: Path) -> list[Path]:
    """Writers give a leading _ or . to what is not data. Some give their parts no extension."""
    parts = []
    for parent, folders, files in os.walk(folder, onerror=_fail, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or not name.startswith(("_", "."))]
        paths = (Path(parent, name) for name in files if not name.startswith(("_", ".")))
        parts += [path for path in paths if _PART_NAME.fullmatch(path.name) and path.is_file()]
    return sorted(parts, key=lambda path: natural_key(str(path)))


def _fail(error: OSError) -> None:
    raise error


def _version(path: Path) -> list[tuple[int, int, int]]:
    statuses = (each.stat() for each in (_parquet_parts(path) if path.is_dir() else [path]))
    return [(status.st_ino, status.st_size, status.st_mtime_ns) for status in statuses]
