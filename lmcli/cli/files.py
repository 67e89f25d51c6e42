"""Output files that appear whole, together, or not at all."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lmcli.errors import OutputError, UsageError

STANDARD_OUTPUT = "-"


class Files:
    def __init__(self) -> None:
        self._staged: dict[Path, Path] = {}
        self.reader_left = False

    def check(self, outputs: Iterable[str | None], inputs: Sequence[str]) -> None:
        """Before any work is done."""
        read = {_identity(0 if path == "-" else path) for path in inputs}
        written = set()
        for path in (each for each in outputs if each is not None and each != STANDARD_OUTPUT):
            target, identity = _resolved(path), _identity(path)
            if identity and identity in read:
                raise UsageError(f"{path} is an input, and would be overwritten", "Write to another file")
            if _is_stream(path):
                continue
            if target in written:
                raise UsageError(f"two outputs are named {path}", "Give each its own file")
            written.add(target)
            if not target.parent.is_dir() or os.path.isdir(target):
                raise OutputError(f"cannot write {path}: there is no such folder, or it is one", "Check the path")

    def write(self, path: str | None, pieces: Iterable[bytes]) -> None:
        """A reader that closes its pipe has had all it wants, which is no fault."""
        with _writing(path or STANDARD_OUTPUT):
            try:
                self._write(path or STANDARD_OUTPUT, pieces)
            except BrokenPipeError:
                self.reader_left = True

    def commit(self) -> None:
        for temporary, target in list(self._staged.items()):
            with _writing(str(target)):
                temporary.replace(target)
            del self._staged[temporary]

    def discard(self) -> None:
        for temporary in self._staged:
            with suppress(OSError):
                temporary.unlink()

    def _write(self, path: str, pieces: Iterable[bytes]) -> None:
        if path != STANDARD_OUTPUT and not _is_stream(path):
            self._stage(_resolved(path), pieces)
        elif path != STANDARD_OUTPUT:
            with Path(path).open("ab") as stream:
                stream.writelines(pieces)
        elif sys.stdout is None:
            raise OutputError("cannot write standard output: it is closed", "Use -o FILE")
        else:
            # Where Python's own stream is unbuffered, one write may take only part of a piece.
            for piece in pieces:
                rest = memoryview(piece)
                while len(rest):
                    rest = rest[sys.stdout.buffer.write(rest) or 0 :]
                sys.stdout.buffer.flush()

    def _stage(self, target: Path, pieces: Iterable[bytes]) -> None:
        temporary = target.with_name(f".lmcli-{os.urandom(6).hex()}.tmp")
        self._staged[temporary] = target
        with temporary.open("xb") as file:
            with suppress(FileNotFoundError):
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())


def _resolved(path: str) -> Path:
    return Path(os.path.realpath(path))


def _identity(path: str | int) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _is_stream(path: str) -> bool:
    """A device or pipe is written to, not replaced."""
    is_special = os.path.exists(path) and _identity(path) is None
    return is_special or path.startswith(("/dev/std", "/dev/fd/"))


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = "standard output" if path == STANDARD_OUTPUT else path
        raise OutputError(f"cannot write {name}: {error.strerror}", "Free some space, or write elsewhere") from None
