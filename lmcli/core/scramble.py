"""Random numbers that depend on a row's position alone, so that no block size or thread can change them."""

import numpy as np
from numpy.typing import NDArray

from lmcli.core.types import Ints


def scrambled(positions: Ints, seed: int) -> Ints:
    """31 bits for each position. The seed is below 2^32."""
    return (mixed(positions.astype(np.uint64) + np.uint64((seed << 32) + 1)) >> np.uint64(33)).astype(np.intp)


def mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """By SplitMix64. Words that differ give words that differ."""
    words = words * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(multiplier)
    return words
