"""Streams that can be read only once."""

import io
import select
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from lmcli.errors import DataError

_SPOOLED_IN_MEMORY = 8 * 2**20


class Joined(io.RawIOBase):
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


class Spool:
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


class Replay(io.RawIOBase):
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._spool.read_at(self._position, buffer)
        self._position += size
        return size
