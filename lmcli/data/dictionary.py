"""The labels of a grouping that may have millions of levels. They stay in Arrow, and a level's code is its position."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import count

import numpy as np
import pyarrow as pa
from msgspec import Struct
from numpy.typing import NDArray

from lmcli.core.factors import Levels, crossed
from lmcli.core.scramble import mixed
from lmcli.core.types import Cell, Ints
from lmcli.data import arrow
from lmcli.frozen import Frozen

# Joins the labels of an interaction. No UTF-8 text has this byte.
_JOINER = "\udcff"
_MASKS = np.array([2 ** (8 * size) - 1 for size in range(9)], dtype=np.uint64)


class Dictionary(Frozen, eq=False):
    # Distinct labels, as arrow.TEXT.
    array: pa.Array

    @staticmethod
    def of_cells(cells: Sequence[Cell]) -> Dictionary:
        return Dictionary(arrow.text_array([_JOINER.join(cell) for cell in cells]))

    @staticmethod
    def of(factors: Sequence[Levels]) -> tuple[Dictionary, Ints]:
        """The cells that some rows fall in, and each row's code. No row may be missing."""
        arrays = [_labels_of(factor) for factor in factors]
        codes, examples = crossed([factor.codes for factor in factors], list(map(len, arrays)))
        if len(factors) == 1 and len(examples) == len(arrays[0]):
            return Dictionary(arrays[0]), codes
        import pyarrow.compute as pc

        parts = [array.take(arrow.index_array(factor.codes[examples])) for factor, array in zip(factors, arrays)]
        return Dictionary(pc.binary_join_element_wise(*parts, arrow.text_array([_JOINER])[0])), codes

    @staticmethod
    def union(parts: Sequence[Dictionary]) -> tuple[Dictionary, list[Ints]]:
        """All their labels in order of appearance, and each part's new codes. Every label is hashed anew."""
        chunks = [
            pa.DictionaryArray.from_arrays(arrow.index_array(np.arange(len(part))), part.array, safe=False)
            for part in parts
        ]
        chunks = pa.chunked_array(chunks).unify_dictionaries().chunks
        return Dictionary(chunks[0].dictionary), [arrow.values_of(chunk.indices, np.int32) for chunk in chunks]

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, codes: Ints) -> Dictionary:
        return Dictionary(self.array.take(arrow.index_array(codes)))

    @property
    def cells(self) -> list[Cell]:
        return [tuple(label.decode(errors="surrogateescape").split(_JOINER)) for label in self.array.to_pylist()]

    def codes_of(self, factors: Sequence[Levels]) -> Ints:
        """Each row's code here, or -1 for a level that is not. The time does not grow with this dictionary."""
        its_own, codes = Dictionary.of(factors)
        return self.find(its_own)[codes]

    def find(self, other: Dictionary) -> Ints:
        """The code here of each of its labels, or -1."""
        import pyarrow.compute as pc

        seed, hashes, order = self._index
        wanted = hashed(other.array, seed)
        # A search for keys in order stays in the processor's cache.
        ranks, places = wanted.argsort(), np.empty(len(wanted), dtype=np.intp)
        places[ranks] = hashes.searchsorted(wanted[ranks]).clip(max=len(hashes) - 1)
        codes = order[places]
        # The hash only finds a candidate: a label that is not here could share it with one that is.
        return np.where(arrow.is_true(pc.equal(self[codes].array, other.array)), codes, -1)

    @cached_property
    def _index(self) -> tuple[int, NDArray[np.uint64], Ints]:
        """Arrow keeps no hash table between calls. So these are sorted hashes, by a seed under which all differ."""
        seeds = count()
        while True:
            hashes = hashed(self.array, seed := next(seeds))
            hashes = hashes[order := hashes.argsort()]
            if (hashes[1:] != hashes[:-1]).all():
                return seed, hashes, order


class ArrowLabels(Struct):
    """The names of some `Levels`, which become Python's strings only if they are asked for."""

    array: pa.Array
    _strings: list[str] | None = None

    def __call__(self) -> list[str]:
        if self._strings is None:
            self._strings = self.array.view(pa.string()).to_pylist()
        return self._strings


def _labels_of(factor: Levels) -> pa.Array:
    return factor.names.array if isinstance(factor.names, ArrowLabels) else arrow.text_array(factor.labels)


def hashed(labels: pa.Array, seed: int) -> NDArray[np.uint64]:
    """64 bits for each, from eight bytes at a time."""
    characters, offsets = arrow.bytes_of(labels)
    padded = np.concatenate([characters, np.zeros(8, dtype=np.uint8)])
    words = np.ndarray(len(characters) + 1, "<u8", padded, strides=(1,))
    starts, left = offsets[:-1], np.diff(offsets)
    hashes, rows = mixed(left.astype(np.uint64) + np.uint64(seed << 32)), np.arange(len(left))
    while len(rows):
        hashes[rows] = mixed(hashes[rows] ^ (words[starts] & _MASKS[np.minimum(left, 8)]))
        longer = np.flatnonzero(left > 8)
        rows, starts, left = rows[longer], starts[longer] + 8, left[longer] - 8
    return hashes
