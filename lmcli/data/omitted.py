"""The lines that --omit-lines leaves out. In a file that is not text, they are its rows."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from sys import maxsize as END
from typing import TYPE_CHECKING, NamedTuple

from lmcli.errors import DataError, UsageError, counted, quoted
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from lmcli.core.types import Bools, Ints


class LineRange(NamedTuple):
    first: int
    last: int
    # None stands for every file.
    path: str | None = None

    def __str__(self) -> str:
        end = "" if self.last == self.first else "-" if self.last == END else f"-{self.last}"
        return f"{self.path}:" * bool(self.path) + f"{self.first}{end}"


def line_ranges(words: Iterable[str], paths: Sequence[str]) -> tuple[LineRange, ...]:
    """From words such as 2, 5-9, 1100- and b.csv:13."""
    ranges = []
    for word in words:
        path, _, numbers = word.rpartition(":")
        for text in numbers.split(","):
            found = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{0,18}))?", text.strip())
            first, last = (int(found[1]), int(found[2] or END) if "-" in text else int(found[1])) if found else (0, 0)
            if not 0 < first <= last or (path and path not in paths):
                raise UsageError(
                    f"--omit-lines: {quoted(word)} is not a line or a range of lines of the data",
                    "Write 13, 5-9, or 1100- for all from there on. For one of several files, write FILE:13",
                )
            ranges.append(LineRange(first, last, path or None))
    return tuple(dict.fromkeys(ranges))


class Omitted(Frozen):
    """Of one file."""

    # In order, and with lines between them.
    ranges: tuple[LineRange, ...] = ()
    # Given where the file is one of several, so that a remedy leaves the others whole.
    path: str | None = None

    @staticmethod
    def of(path: str, paths: Sequence[str], given: Iterable[LineRange]) -> Omitted:
        ranges: list[LineRange] = []
        for first, last in sorted(each[:2] for each in given if each.path in (None, path)):
            if ranges and first <= ranges[-1].last + 1:
                first, last = ranges[-1].first, max(ranges.pop().last, last)
            ranges.append(LineRange(first, last))
        return Omitted(tuple(ranges), path if len(paths) > 1 else None)

    def option(self, first: int, last: int | None = None, others: Iterable[int] = ()) -> str:
        """To paste."""
        ranges = [(first, last or first), *((line, line) for line in others)]
        # A second value that starts with a dash would pass for an option.
        joiner = " --omit-lines " if (self.path or "").startswith("-") else " "
        return "--omit-lines " + joiner.join(shlex.quote(str(LineRange(*each, self.path))) for each in ranges)

    def skipped(self, lines: int) -> int:
        """How many lines at the top are left out, if --skip passes over so many."""
        return next((last for first, last, _ in self.ranges if first - 1 <= lines < last < END), lines)

    def kept(self, lines: Ints) -> Bools:
        import numpy as np  # --help reads this module, and needs no numpy

        bounds = np.array([end for first, last, _ in self.ranges for end in (first - 1, last)], dtype=np.int64)
        return bounds.searchsorted(lines) % 2 == 0

    def check_within(self, name: str, lines: int, noun: str) -> None:
        """A line that is not there was counted in some other file."""
        if beyond := [first for first, last, _ in self.ranges if lines < first and last < END]:
            raise DataError(
                f"--omit-lines names {noun} {beyond[0]}, but {name} has {counted(lines, noun)}",
                "For a line of one file among several, write FILE:LINE" if self.path else "Number them as messages do",
            )

    def blanked(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """Text in which the omitted lines are empty, so that the others keep their numbers."""
        line, ranges, carried = 1, list(reversed(self.ranges)), b""
        for piece in pieces:
            piece, carried = carried + piece, b""
            if not ranges:
                yield piece
                continue
            # A final CR may be half of a CRLF.
            if piece.endswith(b"\r"):
                piece, carried = piece[:-1], b"\r"
            lines = piece.splitlines(keepends=True)
            whole = len(lines) - (bool(lines) and not piece.endswith((b"\n", b"\r")))
            while ranges and (start := max(ranges[-1].first - line, 0)) < len(lines):
                if ranges[-1].last == END:
                    yield b"".join(lines[:start])
                    return
                stop = ranges[-1].last - line + 1
                # The line that a piece ends within gets its line end later.
                lines[start:stop] = [b"\r\n" * (at < whole) for at in range(start, min(stop, len(lines)))]
                if stop > whole:
                    break
                ranges.pop()
            line += whole
            yield b"".join(lines)
        yield carried
