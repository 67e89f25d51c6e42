"""Parsed blocks, kept for later passes in a file that has no name and that only this user can read."""

from __future__ import annotations

import mmap
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from threading import Lock
from typing import IO, TypeVar

import numpy as np
import pyarrow as pa

from lmcli.data.blocks import Block, Reading
from lmcli.data.files import DataFile
from lmcli.data.passes.jobs import Cut
from lmcli.data.source import Progress

T = TypeVar("T")
# The numbers of a block's file and run.
Run = tuple[int, int]

_ALIGNMENT = 64


@dataclass(frozen=True)
class Stored:
    """A block's place in the cache. The first span is a pickle, and the others are the arrays that it refers to."""

    file: DataFile
    start: int
    spans: list[slice]


class BlockCache:
    """The blocks of one pass, in at most half of the disk's free space. Once a block finds no room, it holds none."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._file: IO[bytes] | None = None
        self._end = self._room = 0
        self._blocks: list[tuple[Run, Stored]] = []
        self._pass: tuple[Reading, Cut] | None = None

    def open(self) -> None:
        self.close()
        self._end, self._blocks, self._pass = 0, [], None
        with suppress(OSError):
            self._room = shutil.disk_usage(tempfile.gettempdir()).free // 2
            self._file = tempfile.TemporaryFile()  # noqa: SIM115

    @property
    def is_open(self) -> bool:
        return self._file is not None

    def holds(self, reading: Reading, cut: Cut) -> bool:
        return self.is_open and self._pass == (reading, cut)

    def filled(
        self, reading: Reading, cut: Cut, results: Iterable[tuple[Run, tuple[Stored, T]]]
    ) -> Iterator[tuple[Run, T]]:
        """The results of a pass whose work goes through `store`."""
        self.open()
        for run, (stored, result) in results:
            self._blocks.append((run, stored))
            yield run, result
        self._pass = replace(reading, checks_guesses=False), cut
        # The parser is not needed again.
        pa.default_memory_pool().release_unused()

    def store(self, work: Callable[[Block], T], block: Block) -> tuple[Stored, T]:
        return self.stored(block), work(block)

    def stored(self, block: Block) -> Stored:
        """From any thread."""
        pickled, arrays = _pickled(block)
        parts, spans, size = [memoryview(pickled), *arrays], [], 0
        for part in parts:
            start = size + -size % _ALIGNMENT if len(part) else size
            spans.append(slice(start, size := start + len(part)))
        with self._lock:
            stored = Stored(block.file, self._end + -self._end % mmap.ALLOCATIONGRANULARITY, spans)
            self._end = stored.start + size
            if self._file and not (self._end <= self._room and _written(self._file, stored, parts)):
                self.close()
        return stored

    def tasks(
        self, work: Callable[[Block], T], progress: Progress
    ) -> Iterator[tuple[Run, Callable[[Stored], T], Stored]]:
        for done, (run, stored) in enumerate(self._blocks):
            progress("Reading again", done / len(self._blocks))
            yield run, partial(self._on_stored, work), stored

    def _on_stored(self, work: Callable[[Block], T], stored: Stored) -> T:
        return work(self.loaded(stored))

    def loaded(self, stored: Stored) -> Block:
        """Each block is mapped on its own, and so leaves memory with its arrays."""
        assert self._file is not None
        mapped = mmap.mmap(self._file.fileno(), stored.spans[-1].stop, access=mmap.ACCESS_COPY, offset=stored.start)
        pickled, *buffers = (memoryview(mapped)[span] for span in stored.spans)
        return Block(**pickle.loads(pickled, buffers=buffers) | {"file": stored.file})

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):
                file.close()


def _pickled(block: Block) -> tuple[bytes, list[memoryview]]:
    """Labels stay in the pickle. A pass may keep them, and must not keep the whole block mapped by that."""
    arrays = []

    def is_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if is_array := isinstance(memoryview(buffer).obj, np.ndarray):
            arrays.append(buffer.raw())
        return not is_array

    return pickle.dumps(vars(block) | {"file": None, "numerals": ()}, 5, buffer_callback=is_in_pickle), arrays


def _written(file: IO[bytes], stored: Stored, parts: list[memoryview]) -> bool:
    try:
        for span, part in zip(stored.spans, parts):
            file.seek(stored.start + span.start)
            file.write(part)
        file.flush()
    except OSError:
        return False
    return True
