"""Where a pass gets its blocks: from the files, from the cache, or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from lmcli.core.types import M
from lmcli.data.block_reader import BlockReader
from lmcli.data.blocks import Block, Reading
from lmcli.data.files import DataFile, RawChunk
from lmcli.data.passes.block_cache import BlockCache, Run
from lmcli.data.passes.jobs import BlockSize, Job, merged, merged_runs, on_threads
from lmcli.data.selection import reader_of
from lmcli.data.source import Source
from lmcli.errors import UsageError

T = TypeVar("T")


class Passes:
    def __init__(self, files: Sequence[DataFile], source: Source) -> None:
        self._files, self._source = files, source
        self._cluster, self._cache = None, BlockCache()
        if source.scheduler:
            from lmcli.data.passes.cluster import Cluster

            if any(file.input.is_pipe for file in files):
                raise UsageError("a cluster cannot read a pipe", "With --scheduler, name files that its workers see")
            self._cluster = Cluster(source.scheduler)

    def close(self) -> None:
        self._cache.close()
        if self._cluster:
            self._cluster.close()

    def merged(self, reading: Reading, work: Callable[[Block], M], size: BlockSize, keep: bool = False) -> M | None:
        """`keep` caches the blocks, for later passes of this reading and block size."""

        def jobs(work: Callable[[Block], T]) -> list[Job]:
            return self._jobs(reading, partial(_on_block, work), size)

        with self.unchanged():
            if self._cluster:
                return merged(self._cluster.run_sums(jobs(work), self._source.progress))
            if self._cache.holds(reading, size):
                results = on_threads(self._cache.tasks(work, self._source.progress), self._source.jobs)
            elif keep:
                results = self._cache.filled(reading, size, self._results(jobs(partial(self._cache.store, work))))
            else:
                results = self._results(jobs(work))
            return merged(merged_runs(results))

    def parts(self, reading: Reading, work: Callable[[BlockReader, RawChunk], M]) -> Iterator[M]:
        """What `merged` would merge, for a pass that may stop early. Its work is on chunks not yet parsed."""
        jobs = self._jobs(reading, work, BlockSize())
        if self._cluster:
            return self._cluster.run_sums(jobs, self._source.progress)
        return (part for _, part in self._results(jobs))

    def stream(self, reading: Reading, work: Callable[[Block], T], size: BlockSize) -> Iterator[T]:
        from lmcli.data.passes.one_pass import attempt, in_one_pass

        for file in self._files:
            file.input.last_pass()
        with self.unchanged():
            jobs = self._jobs(reading, partial(attempt, work), size)
            yield from in_one_pass(result for _, result in self._results(jobs))

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """A change explains any other fault of the pass, so it is reported first."""
        try:
            yield
        except Exception:
            self._check_unchanged()
            raise
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        for file in self._files:
            file.input.check_unchanged()

    def _jobs(self, reading: Reading, work: Callable[[BlockReader, RawChunk], object], size: BlockSize) -> list[Job]:
        return [
            Job(reader_of(file, reading), work, self._source.block_bytes or size.chunk_bytes(file.row_bytes))
            for file in self._files
        ]

    def _results(self, jobs: list[Job]) -> Iterator[tuple[Run, Any]]:
        def tasks() -> Iterator[tuple[Run, Job, RawChunk]]:
            for number, job in enumerate(jobs):
                for run, share, chunk in job.chunks():
                    self._source.progress(
                        "Reading", None if job.reader.file.input.is_pipe else (number + share) / len(jobs)
                    )
                    yield (number, run), job, chunk

        return on_threads(tasks(), self._source.jobs)


def _on_block(work: Callable[[Block], T], reader: BlockReader, chunk: RawChunk) -> T:
    return work(reader.read(chunk))
