"""Sums by integer code, against the same sums by label."""

from collections import Counter
from functools import reduce
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lmcli.core.factors import Levels
from lmcli.data.dictionary import Dictionary
from lmcli.design.frame import ModelFrame
from lmcli.design.level_sums import LevelAccumulator

LABELS = ["a", "a\0", "ab", "b", "é", "a:b", "12345678", "123456789", "a label of many bytes", "a label of many byte"]
A, B, BOTH = ("a",), ("b",), ("a", "b")


def frame_of(rows):
    """Like a block that has lost rows, it has labels that none of them use."""
    a, b, values = np.array(rows).T
    return ModelFrame(None, a, values[None] * 1.0, None, {"a": Levels(a, LABELS), "b": Levels(b, LABELS)})


def accumulator_of(frame):
    return LevelAccumulator.of(frame, dict.fromkeys([A, B, BOTH], frame.values), {(A, B): frame.values})


@given(st.lists(st.lists(st.tuples(*[st.integers(0, 9)] * 3), min_size=1, max_size=12), min_size=1, max_size=12))
def test_sums_and_codes_agree_with_the_labels(blocks):
    with patch("lmcli.design.level_sums._LEAST_BATCH", 0):
        total = reduce(LevelAccumulator.merge, (accumulator_of(frame_of(rows)) for rows in blocks)).total()
    rows = [row for block in blocks for row in block]
    for grouping in (A, B, BOTH):
        cells = [tuple(LABELS[row[BOTH.index(name)]] for name in grouping) for row in rows]
        expected, levels = Counter(), total.levels[grouping]
        for cell, row in zip(cells, rows):
            expected[cell] += row[2]
        assert sorted(zip(levels.cells, total.sums[grouping][0])) == sorted(expected.items())
        codes = levels.codes_of([frame_of(rows).factors[name] for name in grouping])
        assert levels[codes].cells == cells
    table = total.crossed[A, B][0].toarray()
    for (a,), its_row in zip(total.levels[A].cells, table):
        assert its_row.tolist() == [expected[a, b] for (b,) in total.levels[B].cells]


def test_an_unknown_level_has_no_code():
    known = Dictionary.of_cells([(label,) for label in LABELS[::2]])
    assert known.codes_of([Levels(np.arange(10), LABELS)]).tolist() == [0, -1, 1, -1, 2, -1, 3, -1, 4, -1]


def test_a_label_is_not_taken_for_another_with_its_hash(monkeypatch):
    def by_length(labels, seed):
        return np.array(list(map(len, labels.to_pylist())), dtype=np.uint64)

    monkeypatch.setattr("lmcli.data.dictionary.hashed", by_length)
    known = Dictionary.of_cells([("a",), ("bb",)])
    assert known.find(Dictionary.of_cells([("cc",), ("bb",), ("d",)])).tolist() == [-1, 1, -1]


def test_each_label_is_hashed_a_few_times_however_many_blocks_there_are(monkeypatch):
    monkeypatch.setattr("lmcli.design.level_sums._LEAST_BATCH", 0)

    def block(number):
        levels = Levels(np.arange(10), [f"{number}-{at}" for at in range(10)])
        return LevelAccumulator.of(ModelFrame(None, levels.codes, None, None, {"a": levels}), {A: []})

    with patch.object(Dictionary, "union", side_effect=Dictionary.union) as union:
        assert len(reduce(LevelAccumulator.merge, map(block, range(500))).total().levels[A]) == 5000
    assert sum(len(part) for call in union.call_args_list for part in call.args[0]) < 4 * 5000
