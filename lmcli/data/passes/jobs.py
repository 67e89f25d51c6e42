"""A pass is one function of a chunk, and a merge in file order, so results repeat to the bit."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

from lmcli.core.types import M
from lmcli.data.block_reader import BlockReader
from lmcli.data.blocks import Block
from lmcli.data.files import RawChunk, RunStart
from lmcli.data.passes.cores import usable_cores
from lmcli.frozen import Frozen

T = TypeVar("T")
A = TypeVar("A")
R = TypeVar("R")

CHUNK_BYTES = 4 * 2**20
# Bounds memory where a few columns of the file make many of the model.
_VALUES_IN_A_BLOCK = 2**20


class BlockSize(Frozen):
    """How large a pass's blocks are. Passes that cut a file alike can share its parsed blocks."""

    # How many values the work makes of a row.
    width: int = 1
    # Asks for large blocks, where much of the work's cost is for each block.
    large_blocks: bool = False

    @property
    def rows(self) -> int:
        return max(_VALUES_IN_A_BLOCK // self.width, 1) * self._scale

    def chunk_bytes(self, row_bytes: float) -> int:
        return int(min(CHUNK_BYTES * self._scale, self.rows * row_bytes)) + 1

    @property
    def _scale(self) -> int:
        return 2 if self.large_blocks else 1

    def in_slices(self, work: Callable[[Block], M], block: Block) -> M:
        """For work that is wider than the block was cut for."""
        return reduce(_merge, map(work, block.slices(self.rows)))


class Job(Frozen):
    """What a pass does to one file."""

    reader: BlockReader
    work: Callable[[BlockReader, RawChunk], Any]
    chunk_bytes: int

    def run_starts(self) -> list[RunStart]:
        return self.reader.file.run_starts(self.chunk_bytes, self.reader.positions)

    def chunks(self, run: RunStart = None) -> Iterator[tuple[int, float, RawChunk]]:
        return self.reader.file.chunks(self.chunk_bytes, self.reader.positions, run)

    def __call__(self, chunk: RawChunk) -> Any:
        return self.work(self.reader, chunk)


def merged(results: Iterable[M]) -> M | None:
    results = iter(results)
    first = next(results, None)
    return None if first is None else reduce(_merge, results, first)


def _merge(total: M, later: M) -> M:
    return total.merge(later)


def merged_runs(results: Iterable[tuple[object, M]]) -> Iterator[M]:
    """Chunks merge into runs and runs into the whole, on one machine as on many."""
    for _, run in groupby(results, key=itemgetter(0)):
        total = merged(result for _, result in run)
        assert total is not None
        yield total


def on_threads(tasks: Iterable[tuple[T, Callable[[A], R], A]], threads: int | None) -> Iterator[tuple[T, R]]:
    """Of each tag, function and argument: the tag and the result, in order, with only a few chunks in memory."""
    threads = threads or usable_cores()
    pending: deque[tuple[T, Future[R]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        try:
            for tag, job, chunk in tasks:
                pending.append((tag, pool.submit(job, chunk)))
                if len(pending) > threads + 1:
                    tag, future = pending[0]
                    yield tag, future.result()
                    pending.popleft()
        except Exception:
            # A fault in an earlier chunk is reported before one met while reading ahead.
            for _, future in pending:
                future.result()
            raise
        for tag, future in pending:
            yield tag, future.result()
    finally:
        pool.shutdown(cancel_futures=True)
