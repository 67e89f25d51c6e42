"""Finding a column in a header."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache

from lmcli.data.cells.looks import clean, is_number_text, is_utf8, not_utf8
from lmcli.errors import DataError, listed, quoted

# What R, readr and pandas call a column of row names.
_EXPRESSION = re.compile(r"\w+(\(\w+\)|(:\w+)+)")
_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")


@lru_cache(maxsize=2**14)
def folded(name: str) -> str:
    return clean(name).casefold()


class Header:
    def __init__(self, names: Sequence[str], file: str, line: str = "") -> None:
        """`line` is such as "line 3", where the names are cells of the file."""
        self.names = list(names)
        self._file = file
        self._line = line
        self._place = f"{file}, {line}" if line else file
        self._alike: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            self._alike[folded(name)].append(position)

    def __contains__(self, name: str) -> bool:
        return folded(name) in self._alike

    def positions(self, name: str) -> list[int]:
        """Of the columns that may be meant."""
        return self._alike.get(folded(name), [])

    def position(self, name: str) -> int:
        """An exact match wins; else case and outer spaces are ignored."""
        alike = self.positions(name)
        found = (
            [position for position in alike if self.names[position] == name]
            or [position for position in alike if clean(self.names[position]) == name]
            or alike
        )
        if not found:
            raise self.unknown(name)
        if len(found) > 1:
            columns = listed(str(position + 1) for position in found)
            raise DataError(
                f"{self._place}: more than one column is named {quoted(name)} (columns {columns})",
                "Rename all but one of them",
            )
        return found[0]

    def named_columns(self) -> dict[int, str]:
        self._check_encoding()
        return {at: clean(name) for at, name in enumerate(self.names) if not _UNNAMED.fullmatch(clean(name))}

    def nearest(self, name: str, cutoff: float = 0.6) -> list[str]:
        close = get_close_matches(folded(name)[:200], [key[:200] for key in self._alike], cutoff=cutoff)
        return [clean(self.names[self._alike[key][0]]) for key in close if key in self._alike]

    def unknown(self, name: str) -> DataError:
        if not name.isascii():
            self._check_encoding()
        problem = f"{self._file} has no column {quoted(name)}"
        numbers = [cell for cell in self.names if is_number_text(clean(cell))]
        if _EXPRESSION.fullmatch(name) and not self.nearest(name, 0.8):
            return DataError(problem, "Only a column's name can stand here, and no function or interaction")
        if near := self.nearest(name):
            return DataError(problem, f"Did you mean {' or '.join(map(quoted, near))}?")
        if self._line and 2 * len(numbers) >= len(self.names):
            return DataError(
                f"{problem}, and seems to have no header: {self._line} holds {listed(numbers, 3)}",
                "Add --no-header and call the columns V1, V2, ...",
            )
        hint = f"Its columns are {listed(map(quoted, self.names), 12)}"
        doubt = ". If those are not its names, see --delimiter, --skip and --no-header" if self._line else ""
        return DataError(problem, hint + doubt)

    def _check_encoding(self) -> None:
        for name in self.names:
            if not is_utf8(name):
                raise not_utf8(self._place, name)
