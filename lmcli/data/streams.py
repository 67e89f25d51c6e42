"""Files and pipes as streams of UTF-8 bytes that can be opened again for each pass."""

from __future__ import annotations

import codecs
import io
import os
import select
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from lmcli.data.omitted import Omitted
from lmcli.data.source import STANDARD_INPUT, Source
from lmcli.errors import DataError

_SIGNATURES = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"PAR1\x15": "parquet"}
_SIGNATURES |= {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
# A zstd file may open with a skippable frame, as pzstd's do.
_SIGNATURES |= {bytes([first]) + b"\x2a\x4d\x18": "zstd" for first in range(0x50, 0x60)}
_SPOOLED_IN_MEMORY = 8 * 2**20
_PIECE_BYTES = 2**18
_STRETCHES, _STRETCH_BYTES = 16, 2**16


class Input:
    """One file or pipe."""

    def __init__(self, path: str, source: Source) -> None:
        encoding = source.encoding
        self.name = "standard input" if path == STANDARD_INPUT else path
        self.encoding = None if encoding and codecs.lookup(encoding).name == "utf-8" else encoding
        self.omitted = Omitted.of(path, source.paths, source.omitted)
        self._path = Path(path).absolute()
        self._spool: _Spool | None = None
        self.size: int | None = None
        with self._reading():
            if path == STANDARD_INPUT:
                self._spool = _Spool(sys.stdin.buffer)
            elif stat.S_ISREG((status := self._path.stat()).st_mode):
                self.size, self._version = status.st_size, _version(status)
            else:
                self._spool = _Spool(self._path.open("rb"))
        with self.raw() as raw:
            start = raw.read(8)
        self.format = next((name for magic, name in _SIGNATURES.items() if start.startswith(magic)), "text")

    @property
    def is_pipe(self) -> bool:
        return self._spool is not None

    @property
    def is_plain(self) -> bool:
        """Whether a position in the text is a position in a file."""
        return self.format == "text" and not (self.encoding or self.is_pipe or self.omitted.ranges)

    def last_pass(self) -> None:
        """A pipe need not be kept from here on."""
        if self._spool:
            self._spool.keeping = False

    def check_unchanged(self) -> None:
        with self._reading():
            if not self.is_pipe and _version(self._path.stat()) != self._version:
                raise DataError(
                    f"{self.name} changed while it was being read", "Run again once it is complete, or work from a copy"
                )

    def fingerprint(self) -> tuple[int, int]:
        """The file's size, and a checksum of stretches from end to end. A copy has the same."""
        with self.raw() as file:
            size, checksum = file.seek(0, os.SEEK_END), 0
            for stretch in range(_STRETCHES):
                file.seek(max(size - _STRETCH_BYTES, 0) * stretch // (_STRETCHES - 1))
                checksum = zlib.crc32(file.read(_STRETCH_BYTES), checksum)
        return size, checksum

    def use_local_copy(self) -> None:
        """On another machine, changes count from the file as it is there now."""
        with self._reading():
            self._version = _version(self._path.stat())

    @contextmanager
    def raw(self, seekable: bool = False) -> Iterator[IO[bytes]]:
        with self._reading():
            if self._spool is None:
                with self._path.open("rb") as file:
                    yield file
            else:
                yield self._spool.drained() if seekable else io.BufferedReader(_Replay(self._spool))

    @contextmanager
    def text(self, start: int = 0) -> Iterator[tuple[Any, IO[bytes]]]:
        """The text from byte `start` on, and the stream beneath, whose position shows progress."""
        with ExitStack() as stack:
            raw = stack.enter_context(self.raw())
            stream: Any = raw
            if self.format != "text":
                stream = stack.enter_context(_decompressed(raw, self.format))
            if self.encoding:
                stream = pa.transcoding_input_stream(pa.input_stream(stream), self.encoding, "utf-8")
            if self.omitted.ranges:
                pieces = iter(partial(stream.read, _PIECE_BYTES), b"")
                stream = io.BufferedReader(_Joined(self.omitted.blanked(pieces)))
            if self.is_plain:
                stream.seek(start)
            else:
                for left in range(start, 0, -(2**20)):
                    stream.read(min(left, 2**20))
            yield stream, raw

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


@contextmanager
def _decompressed(raw: IO[bytes], format: str) -> Iterator[Any]:
    """Arrow's own readers refuse gzip that is padded with zeros, and zstd with a long window."""
    damage: type[Exception]
    if format == "gzip":
        from isal import igzip, isal_zlib

        stream, damage = igzip.open(raw), isal_zlib.error
    elif format == "zstd":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        window = zstd.DecompressionParameter.window_log_max
        stream, damage = zstd.open(raw, options={window: window.bounds()[1]}), zstd.ZstdError
    else:
        stream, damage = pa.CompressedInputStream(raw, format), pa.ArrowInvalid
    try:
        with stream:
            yield stream
    except (EOFError, damage) as error:
        raise OSError(str(error)) from None


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


class _Joined(io.RawIOBase):
    """Pieces of bytes as one stream."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._left or memoryview(next(self._pieces, b""))
        size = min(len(left), len(buffer))
        buffer[:size], self._left = left[:size], left[size:]
        return size


class _Spool:
    """Keeps what a pipe has given, in a file with no name, so that nothing is ever left behind."""

    def __init__(self, pipe: Any) -> None:
        from tempfile import SpooledTemporaryFile

        self.pipe = pipe
        self.store: Any = SpooledTemporaryFile(_SPOOLED_IN_MEMORY)  # noqa: SIM115
        self.stored = 0
        self.keeping = True
        with suppress(ImportError, AttributeError, OSError):
            import fcntl

            # Each read of a pipe costs a wait for the interpreter lock, so make them few.
            fcntl.fcntl(pipe.fileno(), fcntl.F_SETPIPE_SZ, 2**20)

    def read_at(self, position: int, buffer: Any) -> int:
        if position < self.stored:
            self.store.seek(position)
            return self.store.readinto(buffer)
        # A pipe that was left non-blocking gives None while it is empty.
        while (size := self.pipe.readinto(buffer)) is None:
            select.select([self.pipe], [], [])
        if self.keeping:
            try:
                self.store.seek(self.stored)
                self.stored += self.store.write(memoryview(buffer)[:size])
                self.store.flush()
            except OSError as error:
                raise DataError(
                    f"cannot keep the piped data for a second pass: {error.strerror}",
                    "Set TMPDIR to a folder with room, or name a file",
                ) from None
        return size

    def drained(self) -> IO[bytes]:
        self.keeping, buffer = True, bytearray(2**20)
        while self.read_at(self.stored, buffer):
            pass
        return self.store


class _Replay(io.RawIOBase):
    def __init__(self, spool: _Spool) -> None:
        self._spool = spool
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._spool.read_at(self._position, buffer)
        self._position += size
        return size
