"""A pass is one function of a chunk, and a merge in file order, so results repeat to the bit."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

from lmcli.core.types import Mergeable
from lmcli.data.blocks import BlockReader
from lmcli.data.cores import usable_cores

T = TypeVar("T")
M = TypeVar("M", bound=Mergeable)


@dataclass(frozen=True)
class Job:
    """What a pass does to one file."""

    reader: BlockReader
    work: Callable[[BlockReader, Any], Any]
    chunk_bytes: int

    def run_starts(self) -> list[Any]:
        return self.reader.file.run_starts(self.chunk_bytes, self.reader.positions)

    def chunks(self, run: Any = None) -> Iterator[tuple[int, float, Any]]:
        return self.reader.file.chunks(self.chunk_bytes, self.reader.positions, run)

    def __call__(self, chunk: Any) -> Any:
        return self.work(self.reader, chunk)


def merged(results: Iterable[M]) -> M | None:
    results = iter(results)
    first = next(results, None)
    return None if first is None else reduce(lambda total, later: total.merge(later), results, first)


def merged_runs(results: Iterable[tuple[Any, M]]) -> Iterator[M]:
    """Chunks merge into runs and runs into the whole, on one machine as on many."""
    for _, run in groupby(results, key=itemgetter(0)):
        total = merged(result for _, result in run)
        assert total is not None
        yield total


def on_threads(tasks: Iterable[tuple[T, Job, Any]], threads: int | None) -> Iterator[tuple[T, Any]]:
    """Each task's tag and result, in order, with only a few chunks in memory."""
    threads = threads or usable_cores()
    pending: deque[tuple[T, Future[Any]]] = deque()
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
