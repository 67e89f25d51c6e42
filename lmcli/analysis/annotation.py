"""Input rows with computed columns beside them, streamed in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from lmcli import limits
from lmcli.core.factors import Levels
from lmcli.core.types import Floats
from lmcli.data.blocks import Block, Reading
from lmcli.data.dataset import Dataset
from lmcli.data.files import DataFile
from lmcli.data.names import folded
from lmcli.errors import DataError, Notice

T = TypeVar("T")
# An input column as it stands (None where its file lacks it), numbers, or labels.
RowColumn = Any | Floats | Levels


class RowStream(Struct, dict=True):
    data: Dataset
    reading: Reading
    added: list[str]
    annotate: Callable[[Block], list[Floats | Levels]]
    width: int
    large_blocks: bool
    # Filled as the rows go by.
    label_counts: Counter[str] = field(default_factory=Counter)
    notices: dict[str, Notice] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Arrow spends some 9 KB on each column of a block, however few its rows.
        if len(self._inputs) > limits.PASSED_COLUMNS:
            raise DataError(
                f"{self.data.name} has {len(self._inputs):,} columns, and rows are written with at most "
                f"{limits.PASSED_COLUMNS:,}",
                "Give a file with only the model's columns and those that you want beside the results",
            )

    @cached_property
    def _inputs(self) -> dict[tuple[str, int], str]:
        names: dict[tuple[str, int], str] = {}
        for file in self.data.files:
            names |= {key: file.header.names[at] for key, at in _keyed(file).items() if key not in names}
        return names

    @property
    def input_names(self) -> list[str]:
        """An input column gives way to a computed one of the same name."""
        return [f"input_{name}" if name in self.added else name for name in self._inputs.values()]

    def batches(self, encode: Callable[[list[RowColumn], int], T]) -> Iterator[T]:
        """`encode` gets a block's columns and its number of rows, in a worker thread."""
        positions = {id(file): list(map(_keyed(file).get, self._inputs)) for file in self.data.files}

        def work(block: Block) -> tuple[T, Counter[str], tuple[Notice, ...]]:
            added, counts = self.annotate(block), Counter[str]()
            for column in added:
                if isinstance(column, Levels):
                    counts.update(column.counts())
            inputs = [None if at is None else block.texts[at] for at in positions[id(block.file)]]
            return encode([*inputs, *added], len(block.lines)), counts, block.notices

        width = self.width + 2 * (len(self._inputs) + len(self.added))
        for batch, counts, notices in self.data.stream(
            replace(self.reading, texts=None), work, width, self.large_blocks
        ):
            self.label_counts += counts
            self.notices = {notice.code: notice for notice in notices} | self.notices
            yield batch


def _keyed(file: DataFile) -> dict[tuple[str, int], int]:
    """Columns by name and, where a name repeats, by occurrence. A separator that ends the header is none."""
    seen: Counter[str] = Counter()
    keyed = {}
    for at, name in enumerate(file.header.names):
        if name.strip() or not at or any(file.sample(at)):
            keyed[folded(name), seen[folded(name)]] = at
            seen[folded(name)] += 1
    return keyed
