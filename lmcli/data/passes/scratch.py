"""Values that are too many for memory, set aside in a file that has no name and that only this user can read."""

from __future__ import annotations

import mmap
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import IO, Any, Generic, TypeVar

import numpy as np

from lmcli.frozen import Frozen

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
# It gives the value again, wherever that is.
Kept = Callable[[], T]

_ALIGNMENT = 64
# Bytes. So few stay in memory, where a small data set is quickest.
_IN_MEMORY = 2**23
# The note of where a value lies would be as large as this.
_LEAST_STORED = 2**10
# A smaller value is copied out, since a mapping holds a file descriptor.
_LEAST_MAPPED = 2**18
# So many small values are remembered, since the search of a small group asks for the same few again and again.
_RECENT = 16


class Scratch:
    """It takes at most half of the disk's free space, and is gone once nothing refers to it. Any thread may use it."""

    def __init__(self, on_disk: bool = True) -> None:
        self._lock = Lock()
        self._file: IO[bytes] | None = None
        self._end = self._in_memory = 0
        self._recent: dict[int, Any] = {}
        self._room = None if on_disk else 0

    def __reduce__(self) -> tuple[type[Scratch], tuple[bool]]:
        """What a cluster's worker keeps must come back with its results."""
        return Scratch, (False,)

    def keep(self, value: T) -> Kept[T]:
        """In memory if it is tiny, is among the first, or finds no room."""
        size = sum(map(len, parts := _pickled(value)))
        with self._lock:
            self._in_memory += size
            stays = size < _LEAST_STORED or self._in_memory <= _IN_MEMORY
        return (None if stays else self._written(parts, size < _LEAST_MAPPED)) or partial(_itself, value)

    def spool(self, values: Iterable[T]) -> Spool[T]:
        return Spool([self.keep(value) for value in values])

    def stored(self, value: T) -> Kept[T] | None:
        """On disk or not at all, and each reading is a new copy."""
        return self._written(_pickled(value), is_remembered=False)

    def _written(self, parts: list[memoryview], is_remembered: bool) -> _Stored | None:
        spans, size = [], 0
        for part in parts:
            start = size + -size % _ALIGNMENT if len(part) else size
            spans.append(slice(start, size := start + len(part)))
        with self._lock:
            start = self._end + -self._end % _ALIGNMENT
            with suppress(OSError):
                if self._room is None:
                    self._room = shutil.disk_usage(tempfile.gettempdir()).free // 2
                    self._file = tempfile.TemporaryFile()  # noqa: SIM115
                    weakref.finalize(self, _close, self._file)
                if self._file and start + size <= self._room:
                    for span, part in zip(spans, parts):
                        self._file.seek(start + span.start)
                        self._file.write(part)
                    self._file.flush()
                    self._end = start + size
                    return _Stored(self, start, spans, is_remembered)
            self._room = 0
            return None

    def read(self, start: int, spans: list[slice], is_remembered: bool) -> Any:
        """Each value is mapped on its own, and so leaves memory with its arrays."""
        if (value := self._recent.get(start)) is not None:
            return value
        assert self._file
        before, size = start % mmap.ALLOCATIONGRANULARITY, spans[-1].stop
        mapped = mmap.mmap(self._file.fileno(), before + size, access=mmap.ACCESS_COPY, offset=start - before)
        whole = memoryview(mapped if size >= _LEAST_MAPPED else bytearray(mapped))[before:]
        value = pickle.loads(whole[spans[0]], buffers=[whole[span] for span in spans[1:]])
        if is_remembered:
            self._recent = (self._recent if len(self._recent) < _RECENT else {}) | {start: value}
        return value


class Spool(Frozen, Generic[T_co]):
    """Kept values, to be read one at a time and as often as need be."""

    pieces: Sequence[Kept[T_co]]

    def __iter__(self) -> Iterator[T_co]:
        return (piece() for piece in self.pieces)


class _Stored(Frozen):
    scratch: Scratch
    start: int
    # The first is a pickle, and the others are the arrays that it refers to.
    spans: list[slice]
    is_remembered: bool

    def __call__(self) -> Any:
        return self.scratch.read(self.start, self.spans, self.is_remembered)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine cannot read the file."""
        return partial, (_itself, self())


def _itself(value: T) -> T:
    return value


def _pickled(value: object) -> list[memoryview]:
    """Labels stay in the pickle. A pass may keep them, and must not keep the whole value mapped by that."""
    arrays = []

    def is_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if is_array := isinstance(memoryview(buffer).obj, np.ndarray):
            arrays.append(buffer.raw())
        return not is_array

    return [memoryview(pickle.dumps(value, 5, buffer_callback=is_in_pickle)), *arrays]


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):
        file.close()
