"""The same passes on a Dask cluster. Workers read the files, and only sums travel."""

import logging
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from lmcli.data.passes import Job, merged_runs
from lmcli.data.source import Progress
from lmcli.errors import DataError, UsageError

_CONNECT_SECONDS = 5


def _sum_runs(job: Job, start: Any) -> list[Any]:
    job.reader.file.input.check_unchanged()
    return list(merged_runs((run, job(chunk)) for run, _, chunk in job.chunks(start)))


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise DataError("--scheduler needs Dask", "Install lmcli with its extra: lmcli[dask]") from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._address = address
        self._lost = (distributed.KilledWorker, distributed.CancelledError, OSError)
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise UsageError(f"--scheduler {address}: {error}", "Write it like tcp://host:8786") from None
        except OSError:
            raise DataError(
                f"no Dask scheduler answered at {address} in {_CONNECT_SECONDS} s",
                "Check the address, or leave out --scheduler to work on this machine",
            ) from None
        self._starts: dict[tuple[int, int], list[Any]] = {}

    def close(self) -> None:
        self._client.close()

    def run_sums(self, jobs: list[Job], progress: Progress) -> Iterator[Any]:
        try:
            runs = [(job, start) for job, starts in zip(jobs, self._run_starts(jobs)) for start in starts]
            submitted = (self._client.submit(_sum_runs, job, start, pure=False) for job, start in runs)
            pending = deque(islice(submitted, 4 * self._threads()))
            for done in range(len(runs)):
                yield from self._result(pending.popleft())
                pending.extend(islice(submitted, 1))
                progress("Reading on the cluster", done / len(runs))
        except self._lost as error:
            raise DataError(f"the cluster at {self._address} failed: {error}", "Check its workers' logs") from None

    def _run_starts(self, jobs: list[Job]) -> list[list[Any]]:
        """Only a reader that starts at the top knows what is inside quotes, so a worker finds the cuts."""
        keys = [(number, job.chunk_bytes) for number, job in enumerate(jobs)]
        asked = {key: job for key, job in zip(keys, jobs) if key not in self._starts}
        futures = {key: self._client.submit(Job.run_starts, job, pure=False) for key, job in asked.items()}
        self._starts |= {key: self._result(future) for key, future in futures.items()}
        return [self._starts[key] for key in keys]

    def _result(self, future: Any) -> Any:
        """Waits as long as there is a worker to wait for."""
        while True:
            try:
                return future.result(timeout=_CONNECT_SECONDS)
            except TimeoutError:
                self._threads()

    def _threads(self) -> int:
        try:
            self._client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise DataError(f"the cluster at {self._address} has no workers", "Start one with: dask worker") from None
        return sum(self._client.nthreads().values()) or 1
