"""A row of totals or averages would pass for an observation, so it is refused.

Arithmetic alone must be far beyond chance. Less will do in a row with a label such as Total, but a label alone never.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from math import comb
from typing import NamedTuple

import numpy as np

from lmcli.core.types import Bools, Floats, Ints
from lmcli.data.files import DataFile
from lmcli.data.screening.excerpt import ROWS_AT_EACH_END, Excerpt, enough_of
from lmcli.data.screening.row_sums import SUMMARY_ROWS, RowSums, Runs
from lmcli.data.screening.total_labels import CHUNK_BYTES, Label, labels_on
from lmcli.errors import DataError, counted, listed, quoted

# The greatest chance of a coincidence at which a row is refused.
_WITH_A_LABEL = 0.05
_OF_THE_WHOLE_FILE = 1e-3
_OTHERWISE = 1e-5
# Reading a label far down a large file takes another pass, which sound data should seldom pay for.
_WORTH_A_PASS = 1e-3
_FEWEST_PARTS = 3
_LARGEST_TRIED = 8
_MOST_SUBTOTALS = 64
_TRIED_OF_A_LABEL = 12
_MOST_LABELS = 100


class Match(NamedTuple):
    row: int
    # Such as "the total of the 6 rows above it".
    claim: str
    columns: Bools
    chance: float


@np.errstate(all="ignore")
def check_totals(excerpt: Excerpt, file: DataFile, names: list[str], by: Collection[int]) -> None:
    """`names` are those of the excerpt's columns, and `by` the places in the file of the columns of --by."""
    if excerpt.rows < 3 or not excerpt.used.any():
        return
    sums, lines = RowSums(excerpt), excerpt.lines
    suspects = _suspects(excerpt)
    is_read = excerpt.positions <= CHUNK_BYTES / file.row_bytes
    matches = [match for row in suspects if (match := _unlabelled(sums, row))] or list(_subtotals(sums))
    is_read[[match.row for match in matches]] = True
    for row in suspects:
        if not is_read[row] and (match := _labelled(sums, row, is_repeated=True)):
            is_read[row] = match.chance < _WORTH_A_PASS
    labels = labels_on(lines[is_read], file)

    rows_with = defaultdict(list)
    for line, label in sorted(labels.items()):
        rows_with[label].append(int(lines.searchsorted(line)))
    # Totals that are a group of their own are fitted apart from their parts.
    apart = {label for label, rows in rows_with.items() if _is_group(label, rows, by)}
    matches = [match for match in matches if labels.get(int(lines[match.row])) not in apart]
    for label in [label for label in rows_with if label not in apart][:_MOST_LABELS]:
        tried = [row for row in rows_with[label] if sums.values[:, row].any()][:_TRIED_OF_A_LABEL]
        found = [match for row in tried if (match := _labelled(sums, row, is_repeated=len(tried) > 1))]
        # Else the label is a level, such as a rating of Average, and some of its rows agree by chance.
        if 2 * len(found) > len(tried):
            matches = [match for match in found if excerpt.used[match.row]] + matches
    if matches:
        first = min(matches, key=lambda match: match.row)
        line = int(lines[first.row])
        others = sorted({int(lines[match.row]) for match in matches} - {line})
        omit_option = file.input.omitted.option(line, others=others)
        raise _refusal(file.place(line), first, names, labels.get(line), omit_option)


def _is_group(label: Label, rows: list[int], by: Collection[int]) -> bool:
    return label.column in by and len(rows) > SUMMARY_ROWS and "sub" not in label.text.casefold()


def _refusal(place: str, match: Match, names: list[str], label: Label | None, omit_option: str) -> DataError:
    called = f" ({quoted(label.text)})" if label else ""
    return DataError(
        f"{place}{called} is {match.claim}, in {listed(np.array(names)[match.columns])}",
        f"Add {omit_option} with any other totals or averages. If it is an observation after all, add --keep-totals",
    )


def _suspects(excerpt: Excerpt) -> list[int]:
    """The rows at either end, and the largest of the top, of the bottom and of all."""
    rows = np.flatnonzero(excerpt.used)
    parts = (rows, rows[:ROWS_AT_EACH_END], rows[-ROWS_AT_EACH_END:])
    largest = [part[np.argsort(-excerpt.sizes[part], kind="stable")[:_LARGEST_TRIED]] for part in parts]
    return sorted(set(np.concatenate([rows[:SUMMARY_ROWS], rows[-SUMMARY_ROWS:], *largest]).tolist()))


def _labelled(sums: RowSums, row: int, is_repeated: bool) -> Match | None:
    runs, cells = sums.runs(row), sums.values[:, row, None]
    total, average = sums.as_total(cells, runs.sums, runs.counts), sums.as_average(cells, runs)
    # One row may total some columns and average others.
    chances = np.minimum(total.chances, average.chances)[sums.independent].prod(axis=0)
    chances *= _comparisons(runs, (total.near | average.near)[sums.independent & sums.varies])
    # Small whole numbers are never beyond chance, but can agree in every column.
    all_agree = total.exact[sums.varies].all(axis=0) & (runs.whole | (sums.varies.sum() > 1))
    if not is_repeated:
        is_likely = runs.whole | (runs.anchored & (runs.lengths >= _FEWEST_PARTS) & (sums.varies.sum() > 1))
        all_agree |= (total.exact | average.exact)[sums.varies].all(axis=0) & is_likely
    run = _best(chances, (chances < _WITH_A_LABEL) | (all_agree & sums.varies.any()), runs)
    if run is None:
        return None
    is_total = total.near[:, run].sum() >= average.near[:, run].sum()
    columns = (total if is_total else average).near[:, run]
    return Match(row, _claim("total" if is_total else "average", runs, run), columns, chances[run])


def _unlabelled(sums: RowSums, row: int) -> Match | None:
    runs, cells = sums.runs(row), sums.values[:, row, None]
    return _plain_total(sums, row, runs, cells) or _plain_average(sums, row, runs, cells)


def _plain_total(sums: RowSums, row: int, runs: Runs, cells: Floats) -> Match | None:
    total = sums.as_total(cells, runs.sums, runs.counts)
    possible = _are_enough(total.near) & (runs.lengths >= _FEWEST_PARTS)
    if not possible.any():
        return None
    chances = np.maximum(total.chances, _commonness(sums, cells))[sums.independent].prod(axis=0)
    as_large = (np.abs(sums.values) >= np.abs(cells) / 2).sum(axis=1, keepdims=True)
    chances *= np.where(total.near, as_large, 4 * _LARGEST_TRIED).min(axis=0)
    chances *= _comparisons(runs, total.near[sums.independent & sums.varies])
    run = _best(chances, possible & (chances < np.where(runs.whole, _OF_THE_WHOLE_FILE, _OTHERWISE)), runs)
    if run is None or _is_in_a_series(sums, row, runs.lengths[run], runs.adjoins[run], total.near[:, run]):
        return None
    return Match(row, _claim("total", runs, run), total.near[:, run], chances[run])


def _is_in_a_series(sums: RowSums, row: int, length: int, adjoins: bool, columns: Bools) -> bool:
    """In a doubling or a Fibonacci series the next row adds up in the same way."""
    for other in {max(row - 1, 0), min(row + 1, sums.values.shape[1] - 1)} - {row}:
        runs = sums.runs(other)
        near = sums.as_total(sums.values[:, other, None], runs.sums, runs.counts).near
        if (near[columns].all(axis=0) & (runs.adjoins | (not adjoins)) & (np.abs(runs.lengths - length) <= 1)).any():
            return True
    return False


def _plain_average(sums: RowSums, row: int, runs: Runs, cells: Floats) -> Match | None:
    """Only at an end of the file: within it, such a row has more likely had its gaps filled with means."""
    if SUMMARY_ROWS <= sums.excerpt.positions[row] < sums.excerpt.rows - SUMMARY_ROWS or sums.varies.sum() < 2:
        return None
    average = sums.as_average(cells, runs)
    possible = runs.whole & (runs.lengths >= _FEWEST_PARTS) & average.near[sums.varies].all(axis=0)
    if not possible.any():
        return None
    # The centre of a symmetric design is its mean, and that of any response which is linear in it.
    lopsided = np.array([len(column) > 0 and not _is_symmetric(column) for column in sums.columns])
    is_alone = (sums.values == cells).sum(axis=1) == 1
    evidence = sums.independent & lopsided & (is_alone | (sums.excerpt.rows > 100))
    chances = average.chances[evidence].prod(axis=0)
    run = _best(chances, possible & (chances < _OTHERWISE) & (evidence.sum() > 1), runs)
    return None if run is None else Match(row, _claim("average", runs, run), average.near[:, run], chances[run])


def _is_symmetric(column: Floats) -> bool:
    return bool(np.ptp(column + column[::-1]) <= 0.01 * np.ptp(column))


def _subtotals(sums: RowSums) -> Iterator[Match]:
    """Subtotals away from their parts, as after sorting: the first, last or largest few rows equal all the rest."""
    excerpt, rows = sums.excerpt, np.arange(sums.values.shape[1])
    most = min(_MOST_SUBTOTALS, excerpt.rows // 3)
    for order in (rows[:most], rows[::-1][:most], np.argsort(-excerpt.sizes, kind="stable")[:most]):
        cells, number = sums.values[:, order].cumsum(axis=1), np.arange(1, most + 1)
        total = sums.as_total(cells, excerpt.overall[0] - cells, excerpt.overall[1])
        # Each further row moves both sums, so some number of rows always comes close.
        chances = np.clip(total.chances * number, _commonness(sums, sums.values[:, order]), 1)
        chances = chances[sums.independent].prod(axis=0) * most
        found = _are_enough(total.near) & (chances < _OTHERWISE) & (number > 1)
        for last in np.flatnonzero(found)[:1]:
            claim = f"one of {last + 1} rows that together are the total of the others"
            members: Ints = order[: last + 1]
            yield from (Match(row, claim, total.near[:, last], chances[last]) for row in members[excerpt.used[members]])


def _commonness(sums: RowSums, cells: Floats) -> Floats:
    """The least chance of a value that other rows have too, or nearly: 0 + 7.31 + 0 is 7.31."""
    reach = 1e-4 * np.abs(cells)
    alike = [
        column.searchsorted(high, "right") - column.searchsorted(low)
        for column, low, high in zip(sums.columns, cells - reach, cells + reach)
    ]
    return np.sqrt(np.maximum(np.array(alike) - 1, 0) / sums.values.shape[1])


def _comparisons(runs: Runs, near: Bools) -> Ints:
    """How many runs are as natural as each, times the ways to choose as many columns as agree with it."""
    choices = np.array([comb(len(near), some) for some in range(len(near) + 1)])
    return np.where(runs.whole, 1, np.where(runs.anchored, 2, 2 * runs.lengths)) * choices[near.sum(axis=0)]


def _are_enough(near: Bools) -> Bools:
    return near.sum(axis=0) >= enough_of(len(near))


def _best(chances: Floats, allowed: Bools, runs: Runs) -> int | None:
    """Of runs that agree equally well, one beside the row is the easiest to recognise."""
    order = np.lexsort((~runs.adjoins, chances.astype(np.float32)))
    return next(map(int, order[allowed[order]]), None)


def _claim(kind: str, runs: Runs, run: int) -> str:
    if runs.sides[run] == "around":
        return f"the {kind} of the other rows"
    return f"the {kind} of {'the ' * int(runs.adjoins[run])}{counted(runs.lengths[run], 'row')} {runs.sides[run]} it"
