"""Parsed blocks, kept on disk for later passes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar, cast

import pyarrow as pa
from msgspec.structs import replace

from lmcli.data.blocks import Block, Reading
from lmcli.data.files import DataFile
from lmcli.data.passes.jobs import BlockSize
from lmcli.data.passes.scratch import Kept, Scratch
from lmcli.data.source import Progress

T = TypeVar("T")
# The numbers of a block's file and run.
Run = tuple[int, int]


class BlockCache:
    """The blocks of one pass. Once a block finds no room, it holds none."""

    def __init__(self) -> None:
        self._scratch: Scratch | None = None
        self._blocks: list[tuple[Run, Kept[Block]]] = []
        self._pass: tuple[Reading, BlockSize] | None = None

    def holds(self, reading: Reading, size: BlockSize) -> bool:
        return self._scratch is not None and self._pass == (reading, size)

    def filled(
        self, reading: Reading, size: BlockSize, results: Iterable[tuple[Run, tuple[Kept[Block] | None, T]]]
    ) -> Iterator[tuple[Run, T]]:
        """The results of a pass whose work goes through `store`."""
        self._scratch, self._blocks, self._pass = Scratch(), [], None
        for run, (stored, result) in results:
            if stored and self._scratch:
                self._blocks.append((run, stored))
            else:
                self.close()
            yield run, result
        self._pass = replace(reading, checks_guesses=False), size
        # The parser is not needed again.
        pa.default_memory_pool().release_unused()

    def store(self, work: Callable[[Block], T], block: Block) -> tuple[Kept[Block] | None, T]:
        scratch = self._scratch
        stored = scratch.stored(replace(block, file=cast(DataFile, None), numerals=())) if scratch else None
        return partial(_loaded, stored, block.file) if stored else None, work(block)

    def tasks(
        self, work: Callable[[Block], T], progress: Progress
    ) -> Iterator[tuple[Run, Callable[[Kept[Block]], T], Kept[Block]]]:
        for done, (run, stored) in enumerate(self._blocks):
            progress("Reading again", done / len(self._blocks))
            yield run, lambda its: work(its()), stored

    def close(self) -> None:
        self._scratch, self._blocks = None, []


def _loaded(block: Kept[Block], file: DataFile) -> Block:
    return replace(block(), file=file)
