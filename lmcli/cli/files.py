"""Output files that appear whole, together, or not at all."""

import os
import select
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, ClassVar

from lmcli.errors import OutputError, UsageError
from lmcli.render.escape import visible_lines

STANDARD_OUTPUT = "-"


class Files:
    # Each temporary file and its target. They belong to the process, so that a signal's handler finds them.
    _staged: ClassVar[dict[Path, Path]] = {}

    def __init__(self) -> None:
        self.reader_left = False
        # The files that are there already.
        self.replaced: list[str] = []

    @property
    def are_staged(self) -> bool:
        return bool(self._staged)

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
            self.replaced += [path] * bool(identity)
            if not target.parent.is_dir() or os.path.isdir(target):
                raise OutputError(f"cannot write {path}: there is no such folder, or it is one", "Check the path")

    def write(self, path: str | None, pieces: Iterable[bytes], styled: bool = False) -> None:
        """A reader that closes its pipe has had all it wants, which is no fault."""
        with _writing(path or STANDARD_OUTPUT):
            try:
                self._write(path or STANDARD_OUTPUT, pieces, styled)
            except BrokenPipeError:
                self.reader_left = True

    def commit(self) -> None:
        for temporary, target in list(self._staged.items()):
            with _writing(str(target)):
                temporary.replace(target)
            del self._staged[temporary]

    @classmethod
    def discard(cls) -> None:
        for temporary in cls._staged:
            with suppress(OSError):
                temporary.unlink()
        cls._staged.clear()

    def _write(self, path: str, pieces: Iterable[bytes], styled: bool) -> None:
        if path != STANDARD_OUTPUT and not _is_stream(path):
            self._stage(_resolved(path), pieces)
        elif path != STANDARD_OUTPUT:
            with Path(path).open("ab") as stream:
                send(stream, pieces, styled)
        elif sys.stdout is None:
            raise OutputError("cannot write standard output: it is closed", "Use -o FILE")
        else:
            send(sys.stdout.buffer, pieces, styled)

    def _stage(self, target: Path, pieces: Iterable[bytes]) -> None:
        temporary = target.with_name(f".lmcli-{os.urandom(6).hex()}.tmp")
        self._staged[temporary] = target
        # Whoever opened it before it has the old file's permissions could go on reading it.
        opener = partial(os.open, mode=0o600 if target.exists() else 0o666)
        with open(temporary, "xb", opener=opener) as file:
            with suppress(FileNotFoundError):
                _inherit(temporary, target.stat())
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())


def send(stream: IO[bytes], pieces: Iterable[bytes], styled: bool = False) -> None:
    """Writes every byte. A terminal gets control characters spelled out, unless they are our own styles."""
    for piece in map(visible_lines, pieces) if stream.isatty() and not styled else pieces:
        # Past the buffer, a write takes what there is room for, even on a pipe that was left non-blocking.
        raw, rest = getattr(stream, "raw", stream), memoryview(piece)
        while len(rest):
            if (written := raw.write(rest)) is None:
                select.select([], [raw], [])
            rest = rest[written or 0 :]


def _inherit(file: Path, old: os.stat_result) -> None:
    """Only root may give a file away, but a member of its group may keep that."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(file, owner, group)
    file.chmod(stat.S_IMODE(old.st_mode))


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
