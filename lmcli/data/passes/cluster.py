"""The same passes on a Dask cluster. Workers read the files, and only sums travel."""

import logging
import pickle
import pkgutil
import sys
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any
from uuid import uuid4

from lmcli import __version__
from lmcli.data.files import RunStart
from lmcli.data.passes.jobs import Job, merged_runs
from lmcli.data.source import Progress
from lmcli.data.streams.input import Input
from lmcli.errors import DataError, UsageError
from lmcli.frozen import Frozen

_CONNECT_SECONDS = 5
VERSIONS = f"lmcli {__version__} on Python {sys.version_info.major}.{sys.version_info.minor}"
_INSTALL = "Install the same versions of Python and of lmcli[dask] on every worker"


def _sum_runs(job: Job, start: RunStart) -> list[Any]:
    return list(merged_runs((run, job(chunk)) for run, _, chunk in job.chunks(start)))


class _Task(Frozen):
    """Runs when it is unpickled. Dask shuts down a worker that cannot unpickle a task, so it is given this as bytes
    for pickle.loads: then a worker that joins late without lmcli only fails the task."""

    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_worker, self.arguments


def _on_worker(versions: str, fingerprint: tuple[int, int], work: Callable[..., Any], job: Job, *more: Any) -> Any:
    from distributed import get_worker

    worker, file = get_worker().address, job.reader.file.input
    _check_versions(worker, VERSIONS, versions)
    try:
        file.use_local_copy()
        is_same = file.fingerprint() == fingerprint
    except DataError as error:
        raise DataError(f"worker {worker} {error.message}", "Every worker must see the file at the same path") from None
    if not is_same:
        raise DataError(f"on worker {worker}, {file.name} differs from the file here", "Copy it there again")
    result = work(job, *more)
    file.check_unchanged()
    return result


def _check_versions(worker: str, its: str, ours: str) -> None:
    if its != ours:
        raise DataError(f"worker {worker} has {its}, and this is {ours}", _INSTALL)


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
        self._fingerprints: dict[Input, tuple[int, int]] = {}
        self._starts: dict[tuple[int, int], list[RunStart]] = {}

    def close(self) -> None:
        self._client.close()

    def run_sums(self, jobs: list[Job], progress: Progress) -> Iterator[Any]:
        try:
            if not self._fingerprints:
                self._check_workers()
            runs = [(job, start) for job, starts in zip(jobs, self._run_starts(jobs)) for start in starts]
            submitted = (self._submit(_sum_runs, job, start) for job, start in runs)
            pending = deque(islice(submitted, 4 * self._threads()))
            for done in range(len(runs)):
                yield from self._result(pending.popleft())
                pending.extend(islice(submitted, 1))
                progress("Reading on the cluster", done / len(runs))
        except self._lost as error:
            raise DataError(f"the cluster at {self._address} failed: {error}", "Check its workers' logs") from None
        except ImportError as error:
            raise DataError(f"a worker at {self._address} cannot import what it needs: {error}", _INSTALL) from None

    def _check_workers(self) -> None:
        """Asks by a function of the standard library, which any worker can run."""
        self._threads()
        answers = self._client.run(pkgutil.resolve_name, f"{__name__}:VERSIONS", on_error="return")
        for worker, answer in sorted(answers.items()):
            if isinstance(answer, str):
                _check_versions(worker, answer, VERSIONS)
            elif not isinstance(answer, self._lost):
                raise DataError(f"worker {worker} cannot import lmcli {__version__}: {answer}", _INSTALL)

    def _submit(self, work: Callable[..., Any], job: Job, *more: Any) -> Any:
        from distributed.protocol.pickle import dumps

        if (file := job.reader.file.input) not in self._fingerprints:
            self._fingerprints[file] = file.fingerprint()
        task = _Task((VERSIONS, self._fingerprints[file], work, job, *more))
        return self._client.submit(pickle.loads, dumps(task), key=f"{work.__name__}-{uuid4().hex}")

    def _run_starts(self, jobs: list[Job]) -> list[list[RunStart]]:
        """Only a reader that starts at the top knows what is inside quotes, so a worker finds the cuts."""
        keys = [(number, job.chunk_bytes) for number, job in enumerate(jobs)]
        asked = {key: job for key, job in zip(keys, jobs) if key not in self._starts}
        futures = {key: self._submit(Job.run_starts, job) for key, job in asked.items()}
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
