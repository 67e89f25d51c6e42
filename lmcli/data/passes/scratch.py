"""Values that are too many for memory, set aside in a file that has no name and that only this user can read."""

from __future__ import annotations

import mmap
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import IO, Any, Generic, TypeVar

import numpy as np

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
# It gives the value again, wherever that is.
Kept = Callable[[], T]

_ALIGNMENT = 64
# Bytes. So few stay in memory, where a small data set is quickest.
_IN_MEMORY = 2**23
# A smaller value is copied out, since a mapping holds a file descriptor.
_LEAST_MAPPED = 2**18


class Scratch:
    """It takes at most half of the disk's free space, and is gone once nothing refers to it. Any thread may use it."""

    def __init__(self, on_disk: bool = True) -> None:
        self._lock = Lock()
        self._file: IO[bytes] | None = None
        self._end = self._in_memory = 0
        self._room = None if on_disk else 0

    def __reduce__(self) -> tuple[type[Scratch], tuple[bool]]:
        """What a cluster's worker keeps must come back with its results."""
        return Scratch, (False,)

    def keep(self, value: T) -> Kept[T]:
        """In memory if it is among the first, or finds no room."""
        parts = _pickled(value)
        with self._lock:
            self._in_memory += sum(map(len, parts))
            is_early = self._in_memory <= _IN_MEMORY
        return (None if is_early else self._written(parts)) or partial(_itself, value)

    def spool(self, values: Iterable[T]) -> Spool[T]:
        return Spool([self.keep(value) for value in values])

    def stored(self, value: T) -> Kept[T] | None:
        """On disk or not at all."""
        return self._written(_pickled(value))

    def _written(self, parts: list[memoryview]) -> _Stored | None:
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
                    return _Stored(self, start, spans)
            self._room = 0
            return None

    def read(self, start: int, size: int) -> memoryview:
        """Each value is mapped on its own, and so leaves memory with its arrays."""
        assert self._file
        before = start % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(self._file.fileno(), before + size, access=mmap.ACCESS_COPY, offset=start - before)
        view = memoryview(mapped)[before:]
        return view if size >= _LEAST_MAPPED else memoryview(bytearray(view))


@dataclass(frozen=True)
class Spool(Generic[T_co]):
    """Kept values, to be read one at a time and as often as need be."""

    pieces: Sequence[Kept[T_co]]

    def __iter__(self) -> Iterator[T_co]:
        return (piece() for piece in self.pieces)


@dataclass(frozen=True)
class _Stored:
    scratch: Scratch
    start: int
    # The first is a pickle, and the others are the arrays that it refers to.
    spans: list[slice]

    def __call__(self) -> Any:
        whole = self.scratch.read(self.start, self.spans[-1].stop)
        pickled, *buffers = (whole[span] for span in self.spans)
        return pickle.loads(pickled, buffers=buffers)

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
